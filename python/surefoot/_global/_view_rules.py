"""The rules of ops that only rearrange elements, through which partial sums pass too."""

import math
from collections.abc import Mapping
from typing import Any

from surefoot import errors
from surefoot._C import functions
from surefoot._global._call import Call
from surefoot._global._choice import Choice, Rule, Way
from surefoot._global._layout import PARTIAL
from surefoot._global._rules import dims_of, rule_for


def _moving(call: Call, dims: Mapping[int, int], **options: Any) -> Rule:
    """For an op that makes each dimension of the input among `dims` another of the result."""
    if len(call.operands) > 1:
        return Rule()
    ways = [Way((old,), new) for old, new in dims.items()]
    return Rule([*ways, Way((PARTIAL,), PARTIAL)], takes_empty=True, **options)


@rule_for("data detach real imag view_as_real")
def _same(call: Call) -> Rule:
    return _moving(call, {dim: dim for dim in range(call.input.meta.ndim)})


@rule_for("view_as_complex")
def _paired(call: Call) -> Rule:
    return _moving(call, {dim: dim for dim in range(call.input.meta.ndim - 1)})


@rule_for("t T mT H mH adjoint transpose swapaxes swapdims permute movedim moveaxis")
def _permuting(call: Call) -> Rule:
    # Each size of the probe names its dimension.
    probe = functions.empty((), device="meta").expand(list(range(call.input.meta.ndim)))
    order = call.on([probe] * len(call.operands)).run().shape
    return _moving(call, {old: new for new, old in enumerate(order)})


@rule_for("view reshape flatten unflatten squeeze unsqueeze ravel")
def _reshaping(call: Call) -> Rule:
    """A split stays if it is the outermost of the dimensions that merge, and its cuts align."""
    old, new = call.input.shape, tuple(call.outputs[0].shape)
    if call.outputs[0].dtype != call.input.meta.dtype or 0 in old:
        return Rule()
    # Of dimensions with the same elements before them, all but the last have size 1.
    starts = {math.prod(new[:dim]): dim for dim in range(len(new))}
    heads = {math.prod(old[:dim]): dim for dim in range(len(old))}
    dims = {dim: starts[before] for before, dim in heads.items() if before in starts}

    def allows(choice: Choice) -> bool:
        for rank in call.placement._ranks:
            source, target = choice.operands[0].box(old, rank), choice.result.box(new, rank)
            for a in (code for code in choice.operands[0].axes if code >= 0):
                step, other = math.prod(old[a + 1 :]), math.prod(new[dims[a] + 1 :])
                if [end * step for end in source[a]] != [end * other for end in target[dims[a]]]:
                    return False
        return True

    return _moving(call, dims, allows=allows, sized="reshape")


@rule_for("expand broadcast_to")
def _expanding(call: Call) -> Rule:
    old, new = call.input.shape, call.outputs[0].shape
    added = len(new) - len(old)
    dims = {dim: dim + added for dim, size in enumerate(old) if size == new[dim + added]}
    return _moving(call, dims, sized="expand")


@rule_for("repeat tile")
def _repeating(call: Call) -> Rule:
    return Rule(_expanding(call).ways)


@rule_for("chunk split split_with_sizes tensor_split narrow select unbind repeat_interleave")
def _cutting(call: Call) -> Rule:
    ndim = call.input.meta.ndim
    cut = dims_of(call, ndim)
    if len(cut) != 1 or not call.outputs or call.operands[0].name not in ("input", "tensor"):
        return Rule()
    lost = ndim - call.outputs[0].ndim
    return _moving(call, {dim: dim - lost * (dim > cut[0]) for dim in range(ndim) if dim != cut[0]})


def is_basic(key: Any) -> bool:
    """Whether indexing by `key` gives a view."""
    return all(
        entry is None or entry is ... or type(entry) in (int, slice)
        for entry in (key if isinstance(key, tuple) else (key,))
    )


@rule_for("__getitem__")
def _indexing(call: Call) -> Rule | None:
    key, shape = call.args[1], call.input.shape
    if not is_basic(key):
        return None
    entries = list(key) if isinstance(key, tuple) else [key]
    at = entries.index(...) if ... in entries else len(entries)
    used = sum(entry is not None and entry is not ... for entry in entries)
    entries[at : at + 1] = [slice(None)] * (len(shape) - used)
    dims, old, new = {}, 0, 0
    for entry in entries:
        # Bounds that cover the tensor cover any part of it too.
        if type(entry) is slice and entry.indices(shape[old]) == (0, shape[old], 1):
            dims[old] = new
        old += entry is not None
        new += type(entry) is not int
    return _moving(call, dims)


@rule_for("as_strided")
def _strided(call: Call) -> Rule:
    """A gathered copy has the same strides only if the tensor is all of its storage."""
    meta = call.input.meta
    is_all = meta.is_contiguous() and meta.untyped_storage().nbytes() == meta.nbytes
    if not (is_all or (call.input.layout.is_whole() and call.input.mirror is None)):
        raise errors.ValueError(
            "as_strided: a global input must be broadcast, or contiguous and no part of a larger "
            "tensor; use clone()"
        )
    return Rule()

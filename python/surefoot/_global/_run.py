"""Running an op on the parts, in the layouts that were chosen for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from operator import methodcaller
from typing import Any

from surefoot import _C, errors
from surefoot._C import functions
from surefoot._global import _layout, _random, _repeats, _transport
from surefoot._global._call import Call, on_meta, rebuilt, tensors_in
from surefoot._global._choice import Choice, Rule, choose, is_inexact
from surefoot._global._convert import routed, stand_in
from surefoot._global._layout import BROADCAST, PARTIAL, Layout, sizes_of
from surefoot._global._shard import Shard, ordered_like, shares_memory
from surefoot._global._tensor import GlobalTensor, wrap
from surefoot._tensor import Tensor

# Those with a rule that refuse some contents; and those that do so only for integers.
_CHECK_CONTENTS = frozenset(
    "cross_entropy nll_loss binary_cross_entropy embedding one_hot gather take_along_dim scatter "  # noqa: SIM905
    "scatter_add index_select".split()
)
_CHECK_INTEGERS = frozenset(
    "div divide floor_divide remainder fmod pow __rfloordiv__ __rmod__ __rpow__".split()  # noqa: SIM905
)


def _written(call: Call) -> list[int]:
    """The operands that the op changes."""
    written = [0] if call.is_in_place else []
    names: tuple[str, ...] = ()
    if call.op in ("batch_norm", "instance_norm"):
        if call.get("training") or call.get("use_input_stats"):
            names = ("running_mean", "running_var")
    elif call.op in ("embedding", "embedding_bag") and call.get("max_norm") is not None:
        names = ("weight",)
    return written + [i for i, operand in enumerate(call.operands) if operand.name in names]


def _guard(call: Call, choice: Choice, has_rule: bool) -> AbstractContextManager[None] | None:
    """Where only some ranks see the contents that an op may refuse, they must tell the others."""
    may_refuse = (
        not has_rule
        or call.op in _CHECK_CONTENTS
        or (call.op in _CHECK_INTEGERS and not is_inexact(call.outputs[0]))
    )
    is_whole = all(layout.is_whole() for layout in choice.operands)
    if not may_refuse or (is_whole and _layout.has_everyone(call.placement)):
        return None
    if _transport.in_backward.get():
        return nullcontext()
    return _transport.failing_together(call.name, "on rank" if is_whole else "in the part on rank")


def _prepared(shard: Shard, layout: Layout, choice: Choice, is_shared: bool) -> Shard:
    """An operand in `layout`. It `is_shared` if the op writes it or returns a view of it."""
    part = shard.read()
    if is_shared:
        return shard if layout == shard.layout else shard.mirrored(layout)
    # Where ranks compute different things from one replica, each gets a term of its gradient.
    gradient = layout.summed()
    if BROADCAST in layout.axes and part.requires_grad and functions.is_grad_enabled():
        pairs = zip(layout.axes, choice.result.axes, gradient.axes, strict=True)
        gradient = layout.spread([PARTIAL if a == BROADCAST != b else c for a, b, c in pairs])
    if layout == shard.layout and gradient == layout.summed():
        return shard
    back = gradient, shard.layout.summed()
    return Shard(shard.meta, routed(part, shard.shape, (shard.layout, layout), back), layout)


def run(call: Call, rule: Rule | None) -> Any:
    """For a call that has been run on the meta tensors."""
    written = _written(call)
    choice = choose(call, rule or Rule(), written)
    outputs = call.outputs
    stored = {_C._storage_id(output) for output in outputs}
    shards = [operand.shard for operand in call.operands]
    viewed = [i for i, shard in enumerate(shards) if _C._storage_id(shard.meta) in stored]
    if call.is_in_place:
        viewed = []
    is_here = choice.result.is_here()
    if is_here:
        shards = [
            _prepared(shard, layout, choice, index in written or index in viewed)
            for index, (shard, layout) in enumerate(zip(shards, choice.operands, strict=True))
        ]
    parts = [shard.part for shard in shards]
    guard, instead, compute = _guard(call, choice, rule is not None), None, None
    if is_here and rule and not choice.result.is_whole():
        compute = rule.run
        if rule.sized:
            instead = methodcaller(rule.sized, sizes_of(choice.result.box(outputs[0].shape)))
    with _random.shared(call.generator, call.placement), guard or nullcontext():
        if not is_here:
            result = call.run_on_meta(parts)
        elif compute:
            result = compute(call.on(parts), choice)
        else:
            result = instead(parts[0]) if instead else call.on(parts).run()
    is_simple = isinstance(result, Tensor) and written == [0] * call.is_in_place
    is_usual = is_here and call.is_repeatable and not (guard or compute or call.generator)
    if is_simple and is_usual and viewed in ([], [0]):
        kind = None if call.is_in_place else (outputs[0].shape, outputs[0].dtype)
        _repeats.remember(call, _repeats.Step(choice, kind, bool(viewed), instead))
    for index in written:
        shards[index].after_write(call.is_in_place)
    if call.is_in_place:
        return None if result is None else call.tensor()

    made = iter(tensors_in(result))

    def finished(meta: Tensor) -> Tensor:
        part = next(made)
        for operand in call.operands:
            if meta is operand.shard.meta:
                return operand.tensor
        if viewed:
            for base in (shards[index] for index in viewed):
                if shares_memory(base.meta, meta) and shares_memory(base.part, part):
                    return wrap(base.viewed(meta, part, choice.result))
            for base in (shards[index] for index in viewed):
                if shares_memory(base.meta, meta):  # the parts are empty
                    return wrap(base.viewed(meta, part, choice.result))
        return _fresh(meta, part, parts, choice.result)

    return rebuilt(call.result, finished)


def _fresh(meta: Tensor, part: Tensor, operands: list[Tensor], layout: Layout) -> Tensor:
    """A result that is no view, though its part may be one."""
    for operand in operands:
        if shares_memory(part, operand):
            part = part.clone()
    return wrap(Shard(meta, ordered_like(part, meta), layout))


def repeat(step: _repeats.Step, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """`run`, with its decisions made. `NotImplemented` if they do not hold after all."""
    choice, kind, is_view, instead = step
    meta = None
    if kind is not None:
        metas = [value._shard.meta if isinstance(value, GlobalTensor) else value for value in args]
        meta = on_meta(choice.result.placement, func, metas, kwargs)
        if (meta.shape, meta.dtype) != kind or meta is metas[0]:
            return NotImplemented
    is_shared = is_view or kind is None
    shards: list[Shard] = []
    given = list(args)
    for place, value in enumerate(args):
        if isinstance(value, GlobalTensor):
            layout = choice.operands[len(shards)]
            shards.append(_prepared(value._shard, layout, choice, is_shared and not shards))
            given[place] = shards[-1].part
    part = instead(shards[0].part) if instead else func(*given, **kwargs)
    if meta is None:
        shards[0].after_write()
        return args[0]
    if is_view:
        return wrap(shards[0].viewed(meta, part, choice.result))
    return _fresh(meta, part, [shard.part for shard in shards], choice.result)


def run_with_data(call: Call) -> Any:
    """For an op that needs contents to know its result's shape, or whose result is no tensor."""
    layout, written = _layout.whole(call.placement), _written(call)
    choice = Choice([layout] * len(call.operands), layout)
    shards = [operand.shard for operand in call.operands]
    result = None
    if layout.is_here():
        # As any result may be a view, each operand is mirrored.
        shards = [_prepared(shard, layout, choice, True) for shard in shards]
    guard = _guard(call, choice, False)
    with _random.shared(call.generator, call.placement), guard or nullcontext():
        if layout.is_here():
            result = call.on([shard.part for shard in shards]).run()
    if not _layout.has_everyone(call.placement):
        result = _told(call, result, [shard.part for shard in shards])
    for index in written:
        shards[index].after_write(call.is_in_place)
    if call.is_in_place:
        return None if result is None else call.tensor()

    def finished(part: Tensor) -> Tensor:
        for base in shards:
            if shares_memory(base.part, part) and part.numel():
                meta = functions.empty_strided(
                    part.shape, part.stride(), dtype=part.dtype, device="meta"
                )
                return wrap(base.viewed(meta, part, layout))
        return wrap(Shard.of(part, tuple(part.shape), layout))

    return rebuilt(result, finished)


def _told(call: Call, result: Any, parts: list[Tensor]) -> Any:
    """Give the ranks outside the placement a result like that of the ranks within it."""
    first = call.placement._ranks[0]

    def described(tensor: Tensor) -> Tensor:
        meta = functions.empty(tensor.shape, dtype=tensor.dtype, device="meta")
        return meta.requires_grad_(tensor.requires_grad)

    def imitated(meta: Tensor) -> Tensor:
        return stand_in(meta.detach(), parts) if meta.requires_grad else meta

    told = _transport.from_one(rebuilt(result, described), first)
    if _transport.rank() in call.placement._places:
        return result
    if call.is_in_place and functions.is_grad_enabled():
        parts[0].copy_(stand_in(functions.empty_like(parts[0]), parts))
    return rebuilt(told, imitated)


def needs_data(error: errors.Error) -> bool:
    """Whether an op has failed only because it was given meta tensors."""
    return "'meta' has no data" in str(error)

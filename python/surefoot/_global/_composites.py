"""Ops that are composed of other global ops, as no layout lets them run on the parts alone.

Each returns `NotImplemented` for a call that its op's rule, or broadcast, serves as well.
"""

import math
from collections.abc import Callable
from typing import Any

from surefoot import _types
from surefoot._C import functional, functions, linalg
from surefoot._global._call import Call
from surefoot._global._creation import generated
from surefoot._global._layer_rules import POINTWISE_LOSSES, has_old_options
from surefoot._global._layout import BROADCAST, PARTIAL, Layout
from surefoot._global._rules import dims_of
from surefoot._global._shard import Shard
from surefoot._global._tensor import GlobalTensor, wrap
from surefoot._global._view_rules import is_basic
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad

Composite = Callable[[Call], Any]
#: By the op's full name.
COMPOSITES: dict[str, Composite] = {}


def _composing(names: str) -> Callable[[Composite], Composite]:
    def register(composite: Composite) -> Composite:
        COMPOSITES.update(dict.fromkeys(names.split(), composite))
        return composite

    return register


def relaid(tensor: Tensor, layout: Layout | None = None) -> Tensor:
    """The tensor in `layout`, or by default with its partial sums taken."""
    if not isinstance(tensor, GlobalTensor):
        return tensor
    shard = tensor._shard
    layout = layout or shard.layout.summed()
    if layout == shard.layout:
        return tensor
    return wrap(Shard.of(shard.converted(layout), shard.shape, layout))


def _wide(dtype: _types.dtype) -> _types.dtype:
    wide: _types.dtype = functions.promote_types(dtype, _types.float32)
    return wide


@_composing("__setitem__")
def _assign(call: Call) -> Any:
    target, key, value = call.args
    if not is_basic(key) or not isinstance(value, (Tensor, int, float, complex)):
        return NotImplemented
    view = target[key]
    if isinstance(value, Tensor) and value.ndim > view.ndim:
        value = value.reshape(value.shape[value.ndim - view.ndim :])
    view.copy_(value) if isinstance(value, Tensor) else view.fill_(value)
    return None


@_composing("uniform_ normal_ bernoulli_ exponential_ random_ cauchy_ log_normal_ geometric_")
def _draw(call: Call) -> Any:
    if len(call.operands) > 1:
        return NotImplemented
    meta = call.input.meta

    def make(device: Any) -> Any:
        return call.on([functions.empty(meta.shape, dtype=meta.dtype, device=device)]).run()

    return call.tensor().copy_(wrap(generated(call.input.layout, call.generator, make)))


@_composing("dropout dropout1d dropout2d dropout3d")
def _dropout(call: Call) -> Any:
    tensor, meta, generator = call.tensor(), call.input.meta, call.generator
    if generator is None:
        return tensor

    def make(device: Any) -> Any:
        ones = functions.ones(meta.shape, dtype=_wide(meta.dtype), device=device)
        return call.func(ones, call.get("p"), True)

    mask = wrap(generated(call.input.layout.summed(), generator, make))
    return tensor.mul_(mask) if call.is_in_place else (tensor * mask).to(meta.dtype)


@_composing("scaled_dot_product_attention")
def _attention_with_dropout(call: Call) -> Any:
    """The weights are spelled out, so that a rank can draw its part of the whole mask."""
    query, key, value, mask = map(call.get, ("query", "key", "value", "attn_mask"))
    if not call.get("dropout_p") or call.get("enable_gqa") or call.has_constants:
        return NotImplemented
    scale = call.get("scale")
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.transpose(-2, -1)
    if mask is not None:
        is_additive = mask.is_floating_point()
        scores = scores + mask if is_additive else scores.masked_fill(~mask, -math.inf)
    if call.get("is_causal"):
        whole = scores._shard.layout.spread([BROADCAST] * len(scores.sbp))
        size = scores.shape[-2:]
        ones = generated(whole, None, lambda on: functions.ones(size, device=on).triu(1).bool())
        scores = scores.masked_fill(wrap(ones), -math.inf)
    scores = relaid(scores)
    hidden = scores.isneginf().all(-1, keepdim=True)
    weights = scores.masked_fill(hidden, 0).softmax(-1).masked_fill(hidden, 0)
    return (functional.dropout(weights, call.get("dropout_p")) @ value).to(call.result.dtype)


@_composing("batch_norm")
def _batch_statistics(call: Call) -> Any:
    tensor = call.get("input")
    axes = tensor._shard.layout.axes
    if not call.get("training") or all(code in (BROADCAST, PARTIAL, 1) for code in axes):
        return NotImplemented
    dims = [dim for dim in range(tensor.ndim) if dim != 1]
    count = math.prod(tensor.shape[dim] for dim in dims)
    if count == 0:
        return NotImplemented
    wide = relaid(tensor).to(_wide(tensor.dtype))
    mean = relaid(wide.sum(dims, keepdim=True)) / count
    centred = wide - mean
    variance = relaid(centred.square().sum(dims, keepdim=True)) / count
    result = centred * (variance + call.get("eps")).rsqrt()
    if (weight := call.get("weight")) is not None:
        result = result * weight.reshape(mean.shape)
    if (bias := call.get("bias")) is not None:
        result = result + bias.reshape(mean.shape)
    with no_grad():
        for name, value in ("running_mean", mean), ("running_var", variance * count / (count - 1)):
            if (running := call.get(name)) is not None:
                running.lerp_(value.flatten().to(running.dtype), call.get("momentum"))
    return result.to(call.result.dtype)


@_composing(f"{POINTWISE_LOSSES} cross_entropy nll_loss")
def _reduced_loss(call: Call) -> Any:
    """The result is broadcast, so that one rank alone can read it."""
    reduction, weight = call.get("reduction"), call.get("weight")
    if reduction not in ("mean", "sum", "batchmean") or has_old_options(call) or call.has_constants:
        return NotImplemented
    each = call.run(reduction="none")
    total = relaid(each.sum(dtype=_wide(each.dtype)))
    target, count = call.get("target"), each.numel()
    if reduction == "batchmean":
        count = len(call.get("input")) if call.get("input").ndim else 1
    elif reduction == "sum":
        count = 1
    elif call.op in ("cross_entropy", "nll_loss") and not target.is_floating_point():
        counted = target.long() != call.get("ignore_index")
        if weight is not None:
            rows = functional.embedding(target.long() * counted, weight.detach().unsqueeze(1))
            counted = rows.squeeze(-1).masked_fill(~counted, 0)
        count = relaid(counted.sum(dtype=total.dtype))
    elif call.op in ("mse_loss", "l1_loss") and weight is not None:
        count = relaid(weight.sum(dtype=total.dtype))
    return (total / count).to(call.result.dtype)


def _stage_of(call: Call) -> Callable[..., Tensor] | None:
    """The reduction that gives the op's result when it is applied to its own partial results."""
    if call.op in ("norm", "vector_norm"):
        order = call.get("p" if call.op == "norm" else "ord")
        order = 2 if order in (None, "fro") else order
        if isinstance(order, (int, float)) and order > 0 and call.get("dtype") is None:
            return lambda tensor, dims, keepdim: linalg.vector_norm(tensor, order, dims, keepdim)
        return None
    needs_gradient = call.tensor().requires_grad and functions.is_grad_enabled()
    if needs_gradient or not isinstance(call.result, Tensor):  # ties would share it unevenly
        return None
    stage: Callable[..., Tensor] = getattr(
        functions, {"max": "amax", "min": "amin"}.get(call.op, call.op)
    )
    return None if isinstance(call.get("other"), Tensor) else stage


@_composing("all any amax amin max min logsumexp norm vector_norm")
def _in_two_stages(call: Call) -> Any:
    """Each rank reduces its part, so that only those results are gathered."""
    shard, stage = call.input, _stage_of(call)
    layout, shape = shard.layout, shard.shape
    if stage is None or len(call.operands) > 1:
        return NotImplemented
    dims = dims_of(call, len(shape))
    has_empty = any(size < layout.parts(dim) for dim, size in enumerate(shape))
    if PARTIAL in layout.axes or has_empty or not set(dims) & set(layout.axes):
        return NotImplemented
    sizes = tuple(layout.parts(dim) if dim in dims else size for dim, size in enumerate(shape))
    part = stage(shard.read(), dims, True)
    partial = wrap(Shard.of(part if layout.is_here() else part.expand(sizes), sizes, layout))
    gathered = relaid(partial, layout.spread([BROADCAST if c in dims else c for c in layout.axes]))
    return stage(gathered, dims, call.result.ndim == len(shape)).to(call.result.dtype)

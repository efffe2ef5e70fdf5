"""`to_global` and `to_local`, for tensors and for modules."""

import math
from collections.abc import Callable
from typing import Any

from surefoot import _checks, errors, sbp
from surefoot._C import functions
from surefoot._global import _layout, _transport
from surefoot._global._convert import move, routed, stand_in
from surefoot._global._layout import BROADCAST, FIRST, Box, Layout, Shape
from surefoot._global._shard import Shard
from surefoot._global._tensor import GlobalTensor, make_local, rebind, shard_of, wrap
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import is_lazy


def _spelled(spread: Any) -> str:
    return repr(tuple(spread) if isinstance(spread, (tuple, list)) else (spread,))


def _require_agreement(call: str, terms: dict[str, Any]) -> None:
    everyone = _transport.from_all(call, terms)
    for name in terms:
        _transport.require_same(call, name, {i: each.get(name) for i, each in enumerate(everyone)})


def _joined(call: str, layout: Layout, shapes: dict[int, Shape]) -> tuple[Shape, tuple[Box, ...]]:
    """The logical shape of local tensors that are joined along the splits, and where each lies."""
    places = layout.placement._places
    sizes, bounds = [], []
    for dim in range(len(next(iter(shapes.values())))):
        axes = [axis for axis, code in enumerate(layout.axes) if code == dim]
        stretch_of = {rank: tuple(place[axis] for axis in axes) for rank, place in places.items()}
        stretches, end = {}, 0
        for stretch in sorted(set(stretch_of.values())):
            own = {rank: shapes[rank][dim] for rank in places if stretch_of[rank] == stretch}
            _transport.require_same(call, f"the size of dimension {dim}", own)
            stretches[stretch] = end, (end := end + next(iter(own.values())))
        sizes.append(end)
        bounds.append({rank: stretches[stretch_of[rank]] for rank in places})
    return tuple(sizes), tuple(tuple(bound[rank] for bound in bounds) for rank in places)


def from_local(call: str, tensor: Tensor, layout: Layout, check: bool, copy: bool) -> Shard:
    """The ranks outside the placement may pass any tensor, if the others' are checked."""
    ranks = layout.placement._ranks
    records = tensor.requires_grad and functions.is_grad_enabled()
    own = tensor.is_meta, tensor.ndim, tensor.dtype, records, tuple(tensor.shape)
    kinds = _transport.from_all(call, own) if check else dict.fromkeys(ranks, own)
    for rank in ranks:
        if kinds[rank][0]:
            raise errors.ValueError(
                f"{call}: input must have data, but is on 'meta' on rank {rank}"
            )
    for at, name in enumerate(("the number of dimensions", "the dtype", "requires_grad"), 1):
        _transport.require_same(call, name, {rank: kinds[rank][at] for rank in ranks})
    _, ndim, dtype, records, _ = kinds[ranks[0]]
    _layout.checked(call, layout.placement, [sbp._of(code) for code in layout.axes], ndim)
    shape, boxes = _joined(call, layout, {rank: kinds[rank][4] for rank in ranks})

    if layout.is_here():
        part = tensor.to(layout.device())
    else:
        part = functions.empty(shape, dtype=dtype, device="meta")
        if records:
            part = stand_in(part, [tensor, functions.empty(0, requires_grad=True)])
    is_balanced = boxes == tuple(layout.box(shape, rank) for rank in ranks)
    mesh = zip(layout.placement._mesh, layout.axes, strict=True)
    replicas = math.prod(size for size, code in mesh if code == BROADCAST)
    if is_balanced and replicas == 1 and not copy:
        return Shard.of(part.view_as(part) if records else part.detach(), shape, layout)
    given = layout._replace(boxes=boxes)
    forth = given.replacing(BROADCAST, FIRST), layout
    return Shard.of(routed(part, shape, forth, (layout.summed(), given.summed())), shape, layout)


def to_global(
    call: str, tensor: Tensor, placement: Any, spread: Any, grad_sbp: Any, check: Any, copy: Any
) -> Tensor:
    check, copy = _checks.flag(call, "check_meta", check), _checks.flag(call, "copy", copy)
    if isinstance(tensor, GlobalTensor):
        placement = tensor.placement if placement is None else placement
        spread = tensor.sbp if spread is None else spread
    if check:
        terms = {
            "is_global": tensor.is_global,
            "placement": repr(placement),
            "sbp": _spelled(spread),
        }
        if isinstance(tensor, GlobalTensor):
            terms["the shape"], terms["the dtype"] = tuple(tensor.shape), str(tensor.dtype)
            terms["the layout of input"] = f"{tensor.placement} with {tensor.sbp}"
        _require_agreement(call, terms)
    if not isinstance(tensor, GlobalTensor):
        layout = _layout.checked(call, placement, spread, None)
        if grad_sbp is not None:
            _layout.checked(call, placement, grad_sbp, None, "grad_sbp")
        return wrap(from_local(call, tensor, layout, check, copy))
    shard = tensor._shard
    layout = _layout.checked(call, placement, spread, tensor.ndim)
    if grad_sbp is not None:
        _layout.checked(call, tensor.placement, grad_sbp, tensor.ndim, "grad_sbp")
    if layout == shard.layout:
        return tensor.clone() if copy else tensor
    return wrap(Shard.of(shard.converted(layout), shard.shape, layout))


def to_local(tensor: Tensor, copy: bool) -> Tensor:
    shard = shard_of(tensor, None)
    part, layout, shape = shard.read(), shard.layout.summed(), shard.shape
    if not layout.is_here():
        return stand_in(functions.empty(0, dtype=part.dtype, device=tensor.device), [part])
    if not (part.requires_grad and functions.is_grad_enabled()):
        return part.detach().clone() if copy else part.detach()
    local = part.clone() if copy else part.view_as(part)
    if BROADCAST in layout.axes:
        # Replicas must get one gradient, whatever each rank goes on to do.
        first = layout.replacing(BROADCAST, FIRST)
        local.register_hook(lambda gradient: move(gradient, shape, first, layout))
    return local


def on_every_rank(numbers: list[Tensor]) -> list[Tensor]:
    """Local copies of 0-d tensors, which can meet tensors of any placement, in some order."""
    groups: dict[Any, list[Tensor]] = {}
    for number in numbers:
        groups.setdefault(number.placement if number.is_global else None, []).append(number)
    stacks = (functions.stack(group) for group in groups.values())
    wholes = (each._whole().cpu() if isinstance(each, GlobalTensor) else each for each in stacks)
    return [number for whole in wholes for number in whole]


def _each_tensor(call: str, module: Module, convert: Callable[[Tensor], Tensor]) -> None:
    """Parameters keep their identity, and what was shared stays so. A refusal changes nothing."""
    for name, tensor in (*module.named_parameters(), *module.named_buffers()):
        if is_lazy(tensor):
            raise errors.ValueError(
                f"{call}: {name} must be initialised; call the lazy module on an example first"
            )
    with no_grad():
        parameters = [
            (
                parameter,
                convert(parameter),
                None if parameter.grad is None else convert(parameter.grad),
            )
            for parameter in module.parameters()
        ]
        buffers = {id(buffer): convert(buffer) for buffer in module.buffers()}
    for parameter, value, gradient in parameters:
        if value is not parameter:
            parameter.grad = None
            set_data(parameter, value)
            parameter.grad = gradient
    # Holding the former buffers keeps their identities apart.
    for owner, held in [(owner, dict(owner._buffers)) for owner in module.modules()]:
        for name, buffer in held.items():
            if buffer is not None:
                owner._buffers[name] = buffers[id(buffer)]


def set_data(tensor: Tensor, value: Tensor) -> None:
    """`tensor.data = value`, where either is global."""
    _checks.instance("data", "data", value, Tensor)
    old = tensor._shard if isinstance(tensor, GlobalTensor) else None
    new = value._shard if isinstance(value, GlobalTensor) else None
    if old is not None and new is not None and (old.layout, old.shape) == (new.layout, new.shape):
        old.part.data = new.read()
        rebind(tensor, new.viewed(new.meta.detach(), old.part))
        return
    if not tensor.is_leaf:
        raise errors.AutogradError("data: a tensor with a history must keep its shape and layout")
    if tensor.requires_grad and not (value.is_floating_point() or value.is_complex()):
        raise errors.TypeError(
            "data: a tensor that requires a gradient must have a floating-point or complex dtype, "
            f"got {value.dtype._name}"
        )
    if new is not None:
        part = new.read().detach().requires_grad_(tensor.requires_grad)
        rebind(tensor, new.viewed(new.meta.detach(), part))
    else:
        assert isinstance(tensor, GlobalTensor)
        make_local(tensor, value)


def module_to_global(module: Any, placement: Any, spread: Any) -> None:
    call = f"{module._get_name()}.to_global"
    tensors = [*module.named_parameters(), *module.named_buffers()]
    _require_agreement(
        call,
        {
            "placement": repr(placement),
            "sbp": _spelled(spread),
            "the number of parameters and buffers": len(tensors),
            "the number of gradients": sum(p.grad is not None for p in module.parameters()),
        },
    )

    def convert(tensor: Tensor) -> Tensor:
        target, wanted = placement, spread
        if isinstance(tensor, GlobalTensor):
            target = tensor.placement if target is None else target
            wanted = tensor.sbp if wanted is None else wanted
        layout = _layout.checked(call, target, wanted, None).fitted(tensor.ndim)
        fitted = [sbp._of(code) for code in layout.axes]
        return to_global(call, tensor, target, fitted, None, True, False)

    _each_tensor(call, module, convert)


def module_to_local(module: Any) -> None:
    _each_tensor(f"{module._get_name()}.to_local", module, lambda tensor: tensor.to_local())

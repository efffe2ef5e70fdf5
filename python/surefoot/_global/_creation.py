"""Factories with `placement=` and `sbp=`, and those that take both from a global tensor."""

from collections.abc import Callable
from typing import Any

from surefoot import _checks, _types, errors
from surefoot._C import functions
from surefoot._global import _casts, _layout, _random
from surefoot._global._call import Arguments, rebuilt
from surefoot._global._convert import move
from surefoot._global._layout import Layout
from surefoot._global._shard import Shard, ordered_like
from surefoot._global._tensor import GlobalTensor, wrap
from surefoot._tensor import Tensor

_FROM_DATA = ("tensor", "as_tensor", "new_tensor")


def is_factory(name: str) -> bool:
    """Whether it is one that takes a tensor as its model."""
    return name.startswith("new_") or (name.endswith("_like") and name != "broadcast_like")


def generated(layout: Layout, generator: Any, make: Callable[[_types.device], Tensor]) -> Shard:
    """This rank's part of what `make` gives on a device.

    So the values do not depend on the layout. The rest of a deferred tensor is never computed.
    """
    with _random.shared(generator, layout.placement):
        made = make(layout.device())
    meta = functions.empty_like(made, device="meta")
    layout = layout.fitted(made.ndim)
    part = move(made, tuple(made.shape), _layout.whole(layout.placement), layout)
    return Shard(meta, ordered_like(part, meta), layout)


def create(
    func: Callable[..., Any], args: Any, kwargs: dict[str, Any], fits: bool = False
) -> Tensor:
    """If it `fits`, a split of a dimension that the result lacks means broadcast."""
    name, kwargs = func.__name__, dict(kwargs)
    placement, spread = kwargs.pop("placement", None), kwargs.pop("sbp", None)
    options = Arguments(func, args, kwargs)._signature.defaults
    if "device" not in options or name in ("to", "cuda"):
        raise errors.TypeError(
            f"{name}: only a factory takes a placement or an sbp, by keyword; use to_global()"
        )
    if kwargs.get("out") is not None:
        raise errors.ValueError(f"{name}: out must be None when the result is global")
    model = Arguments(func, args, kwargs).get("input") if is_factory(name) else None
    device = kwargs.pop("device", None)
    if device is not None and placement is not None:
        raise errors.ValueError(f"{name}: device must be None with a placement, got {device!r}")
    is_inherited = isinstance(model, GlobalTensor) and spread is None
    if isinstance(model, GlobalTensor):
        with _checks.speaking_as(name):
            kind = model.placement.type if device is None else _types.device(device).type
            if kind == "meta":
                return func(*rebuilt(list(args), _meta), device=device, **kwargs)  # type: ignore[no-any-return]
            placement = model.placement._on(kind) if placement is None else placement
        spread = model.sbp if spread is None else spread
    layout = _layout.checked(name, placement, spread, None)
    if is_inherited and name.startswith("new_"):
        layout = layout.summed()
    requires_grad = kwargs.pop("requires_grad", False)

    def local(tensor: Tensor) -> Tensor:
        if not isinstance(tensor, GlobalTensor):
            return tensor
        return _meta(tensor) if tensor is model else tensor._whole()

    args = rebuilt(list(args), local)
    call = Arguments(func, args, {key: rebuilt(value, local) for key, value in kwargs.items()})

    def make(device: Any) -> Tensor:
        made: Tensor = call.run(device=device)
        if not (is_inherited or fits):
            _layout.checked(name, placement, spread, made.ndim)
        return made

    if name in _FROM_DATA:
        # The ranks may well have been given different data.
        given = _casts.from_local(name, make("cpu"), _layout.whole(placement), True, False)
        layout = layout.fitted(len(given.shape))
        shard = Shard(given.meta, given.converted(layout), layout)
    else:
        shard = generated(layout, _random.generator_of(call), make)
    with _checks.speaking_as(name):
        return wrap(shard).requires_grad_(requires_grad) if requires_grad else wrap(shard)


def _meta(tensor: Tensor) -> Tensor:
    return tensor._shard.meta if isinstance(tensor, GlobalTensor) else tensor

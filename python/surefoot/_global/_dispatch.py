"""The way of an op that has a global tensor, a placement or an sbp among its arguments."""

import inspect
from collections.abc import Callable
from typing import Any

from surefoot import _C, _checks, _types, errors, linalg
from surefoot._C import functions
from surefoot._global import _casts, _creation, _layout, _random, _repeats, _run
from surefoot._global._call import Arguments, Call, rebuilt, tensors_in
from surefoot._global._composites import COMPOSITES, relaid
from surefoot._global._placement import Option
from surefoot._global._rules import RULES
from surefoot._global._shard import Shard
from surefoot._global._tensor import GlobalTensor, rebind, wrap
from surefoot._tensor import Tensor

# The meta tensors can answer these.
_QUESTIONS = frozenset(
    "size dim ndimension numel nelement stride storage_offset element_size is_floating_point "  # noqa: SIM905
    "is_complex is_contiguous is_signed is_conj is_neg is_same_size is_shared result_type".split()
)
# What these do rests on a float, or on the size of a storage.
_UNREPEATABLE = ("alpha_dropout", "feature_alpha_dropout", "as_strided")
_INDEX_DTYPES = (_types.int8, _types.int16, _types.int32, _types.int64)
_RESHAPE_IN_PLACE = ("squeeze_", "unsqueeze_", "t_", "transpose_", "swapaxes_", "swapdims_")


def dispatch(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    name = func.__name__
    if name in _QUESTIONS:
        return func(*map(_meta, args), **{key: _meta(value) for key, value in kwargs.items()})
    if _C._is_recording():
        raise errors.NotImplementedError(
            f"{name}: a graph cannot record global tensors; pass them to it, or hold them in its "
            "modules, and it runs build eagerly"
        )
    if step := _repeats.recall(func, args, kwargs):
        result = _run.repeat(step, func, args, kwargs)
        if result is not NotImplemented:
            return result
    has_option = any(isinstance(value, Option) for value in (*args, *kwargs.values()))
    if has_option or _creation.is_factory(name):
        return _creation.create(func, args, kwargs)
    if name in _SPECIAL:
        result = _SPECIAL[name](Arguments(func, args, kwargs))
        if result is not NotImplemented:
            return result
    if kwargs.get("out") is not None:
        rest = {key: value for key, value in kwargs.items() if key != "out"}
        result = func(*args, **rest)
        with _checks.speaking_as(name):
            write_out(tensors_in(kwargs["out"]), tensors_in(result))
        written = iter(tensors_in(kwargs["out"]))
        return rebuilt(result, lambda _: next(written))
    return _compute(Call(func, args, kwargs))


def _compute(call: Call) -> Any:
    metas = [operand.shard.meta for operand in call.operands]
    call.generator = _random.generator_of(call)
    try:
        with _random.undrawn(call.generator):
            call.result = call.run_on_meta(metas)
    except errors.Error as error:
        if "one device" in str(error) and "'meta'" in str(error):  # as from a NumPy array
            raise errors.ValueError(
                f"{call.name}: the operands must be all global or all local; use to_global()"
            ) from None
        if not _run.needs_data(error):
            raise
    else:
        if inspect.isfunction(call.func):
            return _in_python(call)
        if call.result is metas[0] and not call.is_in_place:
            return call.operands[0].tensor
        composite = COMPOSITES.get(call.name)
        if composite and not all(operand.shard.layout.is_whole() for operand in call.operands):
            with _checks.speaking_as("index" if call.name == "__setitem__" else call.name):
                if (result := composite(call)) is not NotImplemented:
                    return result
        maker = RULES.get(call.op)
        call.is_repeatable = composite is None and call.op not in _UNREPEATABLE
        return _run.run(call, maker(call) if maker else None)
    return _run.run_with_data(call)


def _in_python(call: Call) -> Any:
    """Another spelling of an op runs as that op. Any other such op may make local tensors."""
    if call.func.__module__ == "surefoot._spellings" or call.func is linalg.norm:
        with _checks.speaking_as(call.name):
            return inspect.unwrap(call.func)(*call.args, **call.kwargs)
    return _run.run(call, None)


def _meta(value: Any) -> Any:
    return value._shard.meta if isinstance(value, GlobalTensor) else value


def write_out(targets: list[Tensor], results: list[Tensor]) -> None:
    """What `out=` does."""
    if not all(tensor.is_global for tensor in (*targets, *results)):
        raise errors.ValueError("out: out and the operands must be all global or all local")
    metas = [functions.empty_like(_meta(target)) for target in targets]
    for meta, tensor in zip(metas, targets, strict=True):
        meta.requires_grad_(tensor.requires_grad)
    _C._write_out(metas, [_meta(r).detach().requires_grad_(r.requires_grad) for r in results])
    for target, result in zip(targets, results, strict=True):
        if target.shape == result.shape:
            target.copy_(result)
        else:
            _casts.set_data(target, result.to(target.dtype, copy=True))


def _copy(call: Arguments) -> Any:
    """Unlike other ops, it takes a source from anywhere; a local one from the first rank."""
    target, source = call.get("input"), call.get("src")
    if not (isinstance(target, GlobalTensor) and isinstance(source, Tensor)):
        return NotImplemented
    layout = target._shard.layout
    if not isinstance(source, GlobalTensor):
        whole = _layout.whole(layout.placement)
        return call.run(src=wrap(_casts.from_local("copy_", source, whole, True, False)))
    if source.placement == layout.placement:
        return NotImplemented
    wanted = layout if source.shape == target.shape else _layout.whole(layout.placement)
    return call.run(src=relaid(source, wanted))


def _to(call: Arguments) -> Any:
    """A change of device is one of placement."""
    tensor, name = call.args[0], call.func.__name__

    def sample(value: Any) -> Any:
        if isinstance(value, Tensor):
            return functions.empty(0, dtype=value.dtype, device=value.device)
        return value

    options = {key: sample(value) for key, value in call.kwargs.items()}
    memory_format = options.pop("memory_format", None)
    if not isinstance(tensor, GlobalTensor):
        return call.func(tensor, *map(sample, call.args[1:]), **{**call.kwargs, **options})
    before = sample(tensor)
    after = call.func(before, *map(sample, call.args[1:]), **options)
    if after.is_meta:
        return tensor._shard.meta.to(after.dtype, copy=True)
    if after.device.type != tensor.placement.type:
        placement = tensor.placement._on(after.device.type)
        tensor = relaid(tensor, tensor._shard.layout._replace(placement=placement))
    keywords = {"copy": after is not before and after.device == before.device}
    with _checks.speaking_as(name):
        plain = Call(Tensor.to, (tensor, after.dtype), {**keywords, "memory_format": memory_format})
        return _compute(plain)


def _shaped_as(call: Arguments) -> Any:
    """The other tensor only lends its shape."""
    name = call.func.__name__
    other = _checks.instance(name, "other", call.get("other"), Tensor)
    with _checks.speaking_as(name):
        return getattr(call.args[0], name.removesuffix("_as"))(other.shape)


def _reshape_in_place(call: Arguments) -> Any:
    tensor, name = call.args[0], call.func.__name__
    if not isinstance(tensor, GlobalTensor):
        return NotImplemented
    with _checks.speaking_as(name):
        if tensor.requires_grad and tensor.is_leaf:
            call.func(_meta(tensor).clone().requires_grad_(), *call.args[1:], **call.kwargs)
            _casts.set_data(tensor, getattr(tensor, name[:-1])(*call.args[1:], **call.kwargs))
        else:
            view: Shard = getattr(tensor, name[:-1])(*call.args[1:], **call.kwargs)._shard
            rebind(tensor, view)
    return tensor


def _from_data(call: Arguments) -> Any:
    data, name = call.get("data"), call.func.__name__
    if not isinstance(data, GlobalTensor):
        return NotImplemented
    with _checks.speaking_as(name):
        if name == "as_tensor":
            return data.to(call.get("device"), call.get("dtype"))
        made = data.detach().to(call.get("device"), call.get("dtype"), copy=True)
        return made.requires_grad_(call.get("requires_grad"))


def _index(call: Arguments) -> Any:
    """A 0-d integer tensor selects a view, as an int does, but it cannot on the meta device."""
    tensor, key = call.args
    entries = key if isinstance(key, tuple) else (key,)
    are_numbers = [
        isinstance(entry, Tensor) and not entry.ndim and entry.dtype in _INDEX_DTYPES
        for entry in entries
    ]
    if not (tensor.is_global and any(are_numbers)):
        return NotImplemented
    pairs = zip(entries, are_numbers, strict=True)
    return tensor[tuple(int(entry) if is_number else entry for entry, is_number in pairs)]


def _read(call: Arguments) -> Any:
    tensor = call.args[0]
    whole = tensor._number() if call.func.__name__ == "item" else tensor._whole()
    return call.func(whole, *call.args[1:], **call.kwargs)


_SPECIAL: dict[str, Callable[[Arguments], Any]] = {
    "copy_": _copy,
    "__getitem__": _index,
    **dict.fromkeys(("to", "cpu", "cuda", "type_as"), _to),
    **dict.fromkeys(("view_as", "reshape_as", "expand_as"), _shaped_as),
    **dict.fromkeys(_RESHAPE_IN_PLACE, _reshape_in_place),
    **dict.fromkeys(("tensor", "as_tensor"), _from_data),
    **dict.fromkeys(("item", "tolist"), _read),
}

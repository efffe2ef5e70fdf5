"""Running products in half precision and losses in float32. The mode belongs to the thread."""

import functools
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from surefoot import _C, _checks, _types, errors
from surefoot._tensor import Tensor

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Setting = tuple[bool, _types.dtype]
_DEVICE_TYPES = ("cpu", "cuda", "hpu", "ipu", "maia", "mps", "mtia", "privateuseone", "xla", "xpu")


class _State(threading.local):
    def __init__(self) -> None:
        # No tensor is on these devices, so they are only reported. The extension holds the rest.
        self.elsewhere: dict[str, _Setting] = {}
        self.cache_enabled = True
        self.outer: list[tuple[_Setting, bool]] = []


_state = _State()


def _type_of(call: str, device_type: str) -> str:
    with _checks.speaking_as(call):
        return _types.device(_checks.instance(call, "device_type", device_type, str)).type


def _supported(call: str, device_type: str) -> str:
    return _checks.choice(call, "device_type", _type_of(call, device_type), _DEVICE_TYPES)


def _floating(call: str, name: str, dtype: _types.dtype) -> _types.dtype:
    if not _checks.instance(call, name, dtype, _types.dtype).is_floating_point:
        raise errors.TypeError(f"{call}: {name} must be a floating-point dtype, got {dtype._name}")
    return dtype


def _get(device_type: str) -> _Setting:
    if device_type in ("cpu", "cuda"):
        on_gpu = device_type == "cuda"
        return _C._is_autocast_enabled(on_gpu), _C._autocast_dtype(on_gpu)
    return _state.elsewhere.get(device_type, (False, _types.float16))


def _set(device_type: str, setting: _Setting) -> None:
    if device_type in ("cpu", "cuda"):
        _C._set_autocast(*setting, device_type == "cuda")
    else:
        _state.elsewhere[device_type] = setting


def _is_present(device_type: str) -> bool:
    return device_type == "cpu" or (device_type == "cuda" and _C._cuda_device_count() > 0)


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` accepts this kind of device."""
    return _type_of("is_autocast_available", device_type) in _DEVICE_TYPES


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether autocast is on for this kind of device, on this thread."""
    return _get(_supported("is_autocast_enabled", device_type))[0]


def set_autocast_enabled(device_type: str | bool, enabled: bool | None = None) -> None:
    """Turn autocast on or off for a kind of device; given only a bool, for "cuda"."""
    call = "set_autocast_enabled"
    if enabled is None and isinstance(device_type, bool):
        return set_autocast_enabled("cuda", device_type)
    kind = _supported(call, cast(str, device_type))
    _set(kind, (_checks.instance(call, "enabled", enabled, bool), _get(kind)[1]))


def get_autocast_dtype(device_type: str) -> _types.dtype:
    """The dtype in which autocast runs products on this kind of device."""
    return _get(_supported("get_autocast_dtype", device_type))[1]


def set_autocast_dtype(device_type: str, dtype: _types.dtype) -> None:
    """Set the dtype in which autocast runs products on this kind of device."""
    kind = _supported("set_autocast_dtype", device_type)
    _set(kind, (_get(kind)[0], _floating("set_autocast_dtype", "dtype", dtype)))


def is_autocast_cpu_enabled() -> bool:
    """`is_autocast_enabled("cpu")`."""
    return _get("cpu")[0]


def get_autocast_cpu_dtype() -> _types.dtype:
    """`get_autocast_dtype("cpu")`."""
    return _get("cpu")[1]


def get_autocast_gpu_dtype() -> _types.dtype:
    """`get_autocast_dtype("cuda")`."""
    return _get("cuda")[1]


def is_autocast_cache_enabled() -> bool:
    """The `cache_enabled` hint of the innermost `autocast`."""
    return _state.cache_enabled


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Set the `cache_enabled` hint, which changes no result."""
    _state.cache_enabled = _checks.flag("set_autocast_cache_enabled", "enabled", enabled)


def clear_autocast_cache() -> None:
    """Does nothing: no cast of a weight outlives its op, so none can be stale."""


class autocast:
    """A context manager and decorator, inside which ops choose their own precision.

    Matmuls, convolutions and attention run in `dtype`, by default bfloat16 on the CPU and float16
    on a GPU, and losses in float32; on a GPU so do sums, softmax and norms. float64 operands,
    in-place forms and calls with `out=` are left alone. For a device that is not available it warns
    and turns itself off. `cache_enabled` is a hint that changes no result.
    """

    def __init__(
        self,
        device_type: str,
        dtype: _types.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self.device = _supported("autocast", device_type)
        self.fast_dtype = _get(self.device)[1]
        if dtype is not None:
            self.fast_dtype = _floating("autocast", "dtype", dtype)
        self._enabled = _checks.flag("autocast", "enabled", enabled)
        self._cache_enabled = _state.cache_enabled
        if cache_enabled is not None:
            self._cache_enabled = _checks.flag("autocast", "cache_enabled", cache_enabled)
        obstacle = None
        if self._enabled and not _is_present(self.device):
            obstacle = f"{self.device.upper()} is not available"
        elif self.fast_dtype.itemsize != 2 and self.device == "cpu":
            obstacle = f"The dtype must be bfloat16 or float16, got {self.fast_dtype._name}"
        if self._enabled and obstacle:
            warnings.warn(f"{obstacle}. Disabling autocast.", stacklevel=2)
            self._enabled = False

    def __enter__(self) -> "autocast":
        _state.outer.append((_get(self.device), _state.cache_enabled))
        _set(self.device, (self._enabled, self.fast_dtype))
        _state.cache_enabled = self._cache_enabled
        return self

    def __exit__(self, *exception: object) -> None:
        setting, _state.cache_enabled = _state.outer.pop()
        _set(self.device, setting)

    def __call__(self, func: _Function) -> _Function:
        if not callable(func):
            raise _checks.wrong_type("autocast", "func", "a function", func)

        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return func(*args, **kwargs)

        return cast(_Function, call)


def _cast(value: Any, device_type: str, dtype: _types.dtype) -> Any:
    """`value`, with those tensors in it that autocast would touch converted to `dtype`."""
    if isinstance(value, Tensor):
        eligible = value.is_floating_point() and value.dtype is not _types.float64
        return value.to(dtype) if eligible and value.device.type == device_type else value
    if isinstance(value, Mapping):
        return {key: _cast(item, device_type, dtype) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_cast(item, device_type, dtype) for item in value)
    return value


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: _types.dtype | None = None,
) -> Any:
    """Decorate `forward` of a `Function`, so that `custom_bwd` can restore its autocast state.

    With `cast_inputs`, autocast converts the inputs to that dtype and is off inside.
    """
    kind = _supported("custom_fwd", device_type)
    if cast_inputs is not None:
        _floating("custom_fwd", "cast_inputs", cast_inputs)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=kind, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled, ctx._dtype = _get(kind)
        ctx._fwd_used_autocast = enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(kind, enabled=False):
            return fwd(ctx, *_cast(args, kind, cast_inputs), **_cast(kwargs, kind, cast_inputs))

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorate `backward` of a `Function`, to run it under the autocast state of `forward`."""
    kind = _supported("custom_bwd", device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=kind)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(ctx, "_fwd_used_autocast"):
            raise errors.AutogradError("custom_bwd: forward must be decorated with custom_fwd")
        with autocast(kind, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward

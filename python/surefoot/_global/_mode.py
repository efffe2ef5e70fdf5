"""`global_mode`: factories make global tensors without being told where."""

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from surefoot import _checks, _overrides, _types, errors
from surefoot._global import _api, _layout
from surefoot._global._call import Arguments
from surefoot._tensor import Tensor

# These parts of Surefoot make tensors for a model. The others make buffers, counters and indices
# for their own use, often on some ranks only.
_FOR_MODELS = ("surefoot.distributions.", "surefoot.nn.modules.", "surefoot.nn.functional")
_RELAYS = tuple(
    f"surefoot.{name}" for name in ("_overrides", "_spellings", "_tensor", "_tensor_types")
)


class _State(threading.local):
    def __init__(self) -> None:
        #: Each mode, and whether it has put `_Factories` in the way of ops.
        self.entered: list[tuple[global_mode, bool]] = []


_state = _State()


class global_mode:
    """Within it, this thread's factories make global tensors that have `placement` and `sbp`.

    So a model may call `arange(n, device=x.device)`. A tensor that lacks the split dimension is
    broadcast. An inner `global_mode(False)` makes local tensors again.
    """

    __module__ = "surefoot"

    def __init__(self, enabled: bool, placement: Any = None, sbp: Any = None) -> None:
        self.is_enabled = _checks.flag("global_mode", "enabled", enabled)
        self.placement: Any = None
        self.sbp: Any = None
        if enabled:
            _layout.checked("global_mode", placement, sbp, None)
            self.placement = placement
            self.sbp = tuple(sbp) if isinstance(sbp, (list, tuple)) else (sbp,)

    def __enter__(self) -> None:
        # A second would see the tensors that an op makes for its parts.
        if is_outermost := _Factories not in _overrides._state.modes:
            _overrides.push_mode(_Factories)
        _state.entered.append((self, is_outermost))

    def __exit__(self, *exception: object) -> None:
        if current_global_mode() is not self:
            raise errors.ValueError("global_mode: only the innermost one can be left")
        if _state.entered.pop()[1]:
            _overrides.pop_mode()


def current_global_mode() -> global_mode:
    """The innermost mode, which has `is_enabled`, `placement` and `sbp`."""
    return _state.entered[-1][0] if _state.entered else global_mode(False)


class _Factories:
    @staticmethod
    def __torch_function__(
        func: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        mode = current_global_mode()
        if mode.is_enabled and not types and _is_source(func, args, kwargs):
            with _checks.speaking_as(func.__name__):
                device = kwargs.get("device")
                kind = mode.placement.type if device is None else _types.device(device).type
            if kind != "meta" and _is_for_a_model(sys._getframe()):
                where = {"device": None, "placement": mode.placement._on(kind), "sbp": mode.sbp}
                return _api.create(func, args, kwargs | where, fits=True)
        return func(*args, **kwargs)


def _is_source(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether it makes a tensor from no other."""
    if not hasattr(func, "_stub"):
        return False
    has_tensor = any(isinstance(value, Tensor) for value in (*args, *kwargs.values()))
    return not has_tensor and "device" in Arguments(func, args, kwargs)._signature.defaults


def _is_for_a_model(frame: FrameType | None) -> bool:
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module not in _RELAYS and frame.f_code.co_name != "__torch_function__":
            return module.partition(".")[0] != "surefoot" or module.startswith(_FOR_MODELS)
        frame = frame.f_back
    return False

"""Scaling the loss, so that small float16 gradients do not vanish."""

import dataclasses
import math
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from surefoot import _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.amp.autocast_mode import _is_present
from surefoot.autograd.grad_mode import no_grad

if TYPE_CHECKING:
    from surefoot.optim import Optimizer

__all__ = ["GradScaler"]

_LARGEST_FLOAT32 = math.ldexp(2 - 2**-23, 127)


@dataclasses.dataclass
class _Progress:
    """How far an optimizer has come since the last `update`, once its gradients are unscaled."""

    overflowed: bool
    stepped: bool = False


def _single(value: float) -> Tensor:
    return functions.tensor(value, dtype=_types.float32, device="cpu")


def _scale(call: str, name: str, value: Any) -> float:
    result: float = _single(_checks.number(call, name, value, 0, _LARGEST_FLOAT32)).item()
    return result


def _growth(call: str, name: str, value: Any) -> float:
    factor = _checks.number(call, name, value, -math.inf)
    if factor <= 1:
        raise errors.ValueError(f"{call}: {name} must be greater than 1, got {factor}")
    return factor


def _backoff(call: str, name: str, value: Any) -> float:
    factor = _checks.number(call, name, value, -math.inf)
    if not 0 < factor < 1:
        raise errors.ValueError(f"{call}: {name} must be in (0, 1), got {factor}")
    return factor


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before each step.

    A step whose gradients are not finite is skipped, and the scale shrinks by `backoff_factor`.
    After `growth_interval` good steps in a row it grows by `growth_factor`. For a device that
    is not available it warns and turns itself off, and then only passes calls through.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        call = "GradScaler"
        with _checks.speaking_as(call):
            kind = _types.device(device).type
        self._scale = _scale(call, "init_scale", init_scale)
        self._growth_factor = _growth(call, "growth_factor", growth_factor)
        self._backoff_factor = _backoff(call, "backoff_factor", backoff_factor)
        self._growth_interval = _checks.integer(call, "growth_interval", growth_interval, 1)
        self._growth_tracker = 0
        self._enabled = _checks.flag(call, "enabled", enabled)
        self._has_scaled = False
        self._progress: dict[int, _Progress] = {}
        if self._enabled and not _is_present(kind):
            warnings.warn(
                f"GradScaler is enabled, but {kind.upper()} is not available.  Disabling.",
                stacklevel=2,
            )
            self._enabled = False

    def scale(self, outputs: Any) -> Any:
        """A tensor, or each of several, multiplied by the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            self._has_scaled = True
            return outputs * _single(self._scale)
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise _checks.wrong_type("scale", "outputs", "a tensor or tensors", outputs)
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if type(outputs) in (list, tuple) else scaled  # type: ignore[call-arg]

    def unscale_(self, optimizer: "Optimizer") -> None:
        """Divide the optimizer's gradients by the scale, as is needed before clipping them."""
        if not self._enabled:
            return
        if progress := self._progress.get(id(optimizer)):
            earlier = "step()" if progress.stepped else "unscale_()"
            raise errors.Error(
                f"unscale_: {earlier} has already been called on this optimizer since the last "
                "update()"
            )
        self._unscale("unscale_", optimizer)

    def _unscale(self, call: str, optimizer: "Optimizer") -> _Progress:
        if not hasattr(optimizer, "param_groups"):
            raise _checks.wrong_type(call, "optimizer", "an Optimizer", optimizer)
        if not self._has_scaled:
            raise errors.Error(f"{call}: the loss must go through scale() before backward()")
        parameters = (p for group in optimizer.param_groups for p in group["params"])
        grads = [grad for p in parameters if (grad := p.grad) is not None]
        if any(grad.dtype is _types.float16 for grad in grads):
            raise errors.ValueError(
                f"{call}: gradients must not be float16, which unscaling would flush to zero; "
                "keep the parameters in float32 and use autocast"
            )
        inverse = 1 / self._scale if self._scale else math.inf
        with no_grad(), _checks.speaking_as(call):
            finite = [grad.mul_(inverse).isfinite().all() for grad in grads]
            # One read for each device, as a read waits for a GPU.
            places: dict[object, list[Tensor]] = {}
            for each in finite:
                place = each.placement if each.is_global else each.device
                places.setdefault(place, []).append(each)
            overflowed = not all(functions.stack(group).all() for group in places.values())
            progress = self._progress[id(optimizer)] = _Progress(overflowed)
        return progress

    def step(self, optimizer: "Optimizer", *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients if that is not done, and step unless one is infinite or NaN."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise errors.NotImplementedError("step: closure must not be given while scaling")
        progress = self._progress.get(id(optimizer)) or self._unscale("step", optimizer)
        if progress.stepped:
            raise errors.Error("step: step() has already been called since the last update()")
        result = None if progress.overflowed else optimizer.step(*args, **kwargs)
        progress.stepped = True
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adjust the scale to how the steps went, or set it. Call it once in each iteration."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = _scale("update", "new_scale", new_scale)
        elif not self._progress:
            raise errors.Error("update: step() or unscale_() must be called first")
        elif any(progress.overflowed for progress in self._progress.values()):
            self._scale = _single(self._scale * self._backoff_factor).item()
            self._growth_tracker = 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker >= self._growth_interval:
                self._growth_tracker = 0
                if (grown := self._scale * self._growth_factor) <= _LARGEST_FLOAT32:
                    self._scale = _single(grown).item()
        self._progress = {}

    def is_enabled(self) -> bool:
        """Whether it scales at all."""
        return self._enabled

    def get_scale(self) -> float:
        """The current scale, or 1 if scaling is off."""
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """What the scale is multiplied by when it grows."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by when it grows."""
        self._growth_factor = _growth("set_growth_factor", "new_factor", new_factor)

    def get_backoff_factor(self) -> float:
        """What the scale is multiplied by after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by after a skipped step."""
        self._backoff_factor = _backoff("set_backoff_factor", "new_factor", new_factor)

    def get_growth_interval(self) -> int:
        """The number of good steps in a row after which the scale grows."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Set the number of good steps in a row after which the scale grows."""
        call = "set_growth_interval"
        self._growth_interval = _checks.integer(call, "new_interval", new_interval, 1)

    def state_dict(self) -> dict[str, Any]:
        """The scale and its schedule; empty if scaling is off."""
        if not self._enabled:
            return {}
        return {
            "scale": self._scale,
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._growth_tracker,
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from `state_dict()`, unless scaling is off."""
        call = "load_state_dict"
        if not self._enabled:
            return
        if not isinstance(state_dict, Mapping):
            raise _checks.wrong_type(call, "state_dict", "a dict", state_dict)
        if missing := [key for key in self.state_dict() if key not in state_dict]:
            raise errors.ValueError(
                f"{call}: state_dict must be that of an enabled GradScaler, but lacks {missing}"
            )
        vars(self).update(
            _scale=_scale(call, "scale", state_dict["scale"]),
            _growth_factor=_growth(call, "growth_factor", state_dict["growth_factor"]),
            _backoff_factor=_backoff(call, "backoff_factor", state_dict["backoff_factor"]),
            **{
                f"_{key.lstrip('_')}": _checks.integer(call, key, state_dict[key], lowest)
                for key, lowest in (("growth_interval", 1), ("_growth_tracker", 0))
            },
        )

"""Adafactor."""

import math
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.optim import _options
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["Adafactor"]


class Adafactor(ElementwiseOptimizer):
    """Keeps the running mean square of a matrix's gradient as one row and one column.

    Steps are in proportion to the parameter's RMS, and are clipped to an RMS of `d` times that.
    """

    _buffers = _optional = ("variance", "row_var", "col_var")
    _has_plain_buffers = False
    _takes_complex = False

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "beta2_decay": beta2_decay,
            "eps": eps,
            "d": d,
            "weight_decay": weight_decay,
            "foreach": foreach,
            "maximize": maximize,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        call = type(self).__name__
        _checks.number(call, "beta2_decay", group["beta2_decay"], -math.inf, 0)
        _checks.number(call, "d", group["d"], 1)
        first, second = _options.several(call, "eps", group["eps"])
        _checks.number(call, "eps[0]", 0 if first is None else first)
        _checks.number(call, "eps[1]", second)

    def _buffer_shape(self, name: str, parameter: Tensor) -> Sequence[int]:
        shape = list(parameter.shape)
        if name != "variance" and len(shape) > 1:
            shape[-1 if name == "row_var" else -2] = 1
        return tuple(shape)

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        super()._check_state(parameter, state)
        for name in _variances(parameter) if "step" in state else ():
            self._check_buffer(name, state.get(name), parameter)

    def _start(self, group: dict[str, Any], parameter: Tensor, state: dict[str, Any]) -> None:
        super()._start(group, parameter, state)
        for name in _variances(parameter):
            state[name] = parameter.new_zeros(self._buffer_shape(name, parameter))

    def _update(self, group: dict[str, Any], work: Work) -> None:
        lr, decay, limit = float(group["lr"]), float(group["weight_decay"]), float(group["d"])
        given_floor, least_scale = group["eps"]
        for parameter, gradient in work:
            state, step = self._advance(group, parameter)
            if not parameter.numel():
                continue
            floor = float(sf.finfo(parameter.dtype).eps if given_floor is None else given_floor)
            share, square = step ** float(group["beta2_decay"]), gradient * gradient
            if parameter.dim() > 1:
                rows = state["row_var"].lerp_(square.mean(-1, keepdim=True), share)
                columns = state["col_var"].lerp_(square.mean(-2, keepdim=True), share)
                variance = rows * columns / rows.mean(-2, keepdim=True).clamp(min=floor)
            else:
                variance = state["variance"].lerp_(square, share)
            update = variance.clamp(min=floor * floor).rsqrt() * gradient
            size = max(float(least_scale), _rms(parameter)) * min(lr, 1 / math.sqrt(step))
            size /= max(1.0, _rms(update) / limit)
            if decay:
                parameter.mul_(1 - lr * decay)
            parameter.add_(update, alpha=size if group["maximize"] else -size)


def _variances(parameter: Tensor) -> tuple[str, ...]:
    return ("row_var", "col_var") if parameter.dim() > 1 else ("variance",)


def _rms(tensor: Tensor) -> float:
    return float(tensor.norm()) / math.sqrt(tensor.numel())

"""Rprop."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.optim import _options
from surefoot.optim._elementwise import (
    ElementwiseOptimizer,
    Work,
    as_real,
)
from surefoot.optim.optimizer import ParamsT

__all__ = ["Rprop"]


class Rprop(ElementwiseOptimizer):
    """Steps against the gradient's sign, by a size that grows while the sign stays the same."""

    _buffers = ("prev", "step_size")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        defaults = {
            "lr": lr,
            "etas": etas,
            "step_sizes": step_sizes,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
            "capturable": capturable,
        }
        super().__init__(params, defaults)

    def _check_group(self, group: dict[str, Any]) -> None:
        super()._check_group(group)
        call, etas, sizes = type(self).__name__, group["etas"], group["step_sizes"]
        shrink, grow = (
            _checks.number(call, "etas", x) for x in _options.several(call, "etas", etas)
        )
        if not 0 < shrink < 1 < grow:
            raise errors.ValueError(
                f"{call}: etas must be one in (0, 1) and one above 1, got {etas}"
            )
        least, most = _options.several(call, "step_sizes", sizes)
        least = _checks.number(call, "step_sizes[0]", least)
        if not (isinstance(most, float) and most == math.inf):
            _checks.number(call, "step_sizes[1]", most, least)

    def _start(self, group: dict[str, Any], parameter: Tensor, state: dict[str, Any]) -> None:
        super()._start(group, parameter, state)
        as_real(state["step_size"])[0].fill_(float(group["lr"]))

    def _update(self, group: dict[str, Any], work: Work) -> None:
        shrink, grow = map(float, group["etas"])
        least, most = map(float, group["step_sizes"])
        for parameter, gradient in work:
            state, _ = self._advance(group, parameter)
            gradient = -gradient if group["maximize"] else gradient
            weights, gradient, last, size = as_real(
                parameter, gradient, state["prev"], state["step_size"]
            )
            agreement = gradient * last
            flipped = agreement < 0
            size.copy_(sf.where(flipped, size * shrink, sf.where(agreement > 0, size * grow, size)))
            size.clamp_(least, most)
            last.copy_(gradient.masked_fill(flipped, 0))
            weights.addcmul_(last.sign(), size, value=-1)

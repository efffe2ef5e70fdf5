"""Making and initialising the parameters of layers."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.nn import init
from surefoot.nn.parameter import Parameter


def new_parameter(shape: tuple[int, ...], device: Any, dtype: Any) -> Parameter:
    """Return an uninitialised parameter."""
    return Parameter(sf.empty(shape, device=device, dtype=dtype))


def reset_uniform(weight: Tensor, bias: Tensor | None) -> None:
    """Draw both uniformly from within 1 / sqrt(fan-in) of zero."""
    fan_in = math.prod(weight.shape[1:])
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    init.uniform_(weight, -bound, bound)
    if bias is not None:
        init.uniform_(bias, -bound, bound)


def reset_identity(weight: Tensor | None, bias: Tensor | None) -> None:
    """Make a scale and a shift that change nothing."""
    if weight is not None:
        init.ones_(weight)
    if bias is not None:
        init.zeros_(bias)

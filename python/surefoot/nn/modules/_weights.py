"""Making and initialising the parameters of layers."""

import math
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import init
from surefoot.nn.parameter import Parameter


def new_parameter(
    shape: tuple[int, ...], device: Any, dtype: Any, layer: object = None
) -> Parameter:
    """Return an uninitialised parameter. Errors name the class of `layer`, if it is given."""
    call = "Parameter" if layer is None else type(layer).__name__
    with _checks.speaking_as(call):
        data = sf.empty(shape, device=device, dtype=dtype)
    if not (data.is_floating_point() or data.is_complex()):
        raise errors.TypeError(f"{call}: dtype must be floating point or complex, got {dtype}")
    return Parameter(data)


def add_parameters(layer: Any, device: Any, dtype: Any, **shapes: tuple[int, ...] | None) -> None:
    """Register an uninitialised parameter of each shape, or None in its place."""
    for name, shape in shapes.items():
        parameter = None if shape is None else new_parameter(shape, device, dtype, layer)
        layer.register_parameter(name, parameter)


def reset_uniform(weight: Tensor, bias: Tensor | None, fan_in: int | None = None) -> None:
    """Draw both uniformly from within 1 / sqrt(fan-in) of zero."""
    fan_in = math.prod(weight.shape[1:]) if fan_in is None else fan_in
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

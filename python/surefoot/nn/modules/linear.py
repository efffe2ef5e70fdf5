"""Fully connected layers."""

from typing import Any

from surefoot import Tensor, _checks
from surefoot.nn import functional as F
from surefoot.nn.modules._weights import new_parameter, reset_uniform
from surefoot.nn.modules.module import Module

__all__ = ["Identity", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer class."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """Computes `input @ weight.T + bias`, with `weight` of shape (out_features, in_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_features = _checks.integer("Linear", "in_features", in_features, 0)
        self.out_features = _checks.integer("Linear", "out_features", out_features, 0)
        shape = (self.out_features, self.in_features)
        self.weight = new_parameter(shape, device, dtype)
        self.register_parameter("bias", new_parameter(shape[:1], device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from within 1 / sqrt(in_features) of zero."""
        reset_uniform(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}"
        )


class NonDynamicallyQuantizableLinear(Linear):
    """A `Linear` under the name that PyTorch gives the output projection of attention."""

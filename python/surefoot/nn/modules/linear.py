"""Fully connected layers."""

from typing import Any

from surefoot import Tensor, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules._weights import add_parameters, reset_uniform
from surefoot.nn.modules.lazy import LazyModuleMixin
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter, is_lazy

__all__ = ["Bilinear", "Identity", "LazyLinear", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer class."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """Computes `input @ weight.T + bias`, with `weight` of shape (out_features, in_features)."""

    weight: Parameter

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.in_features = check.integer("in_features", in_features, 0)
        self.out_features = check.integer("out_features", out_features, 0)
        shape = (self.out_features, self.in_features)
        bias = check.flag("bias", bias)
        add_parameters(self, device, dtype, weight=shape, bias=shape[:1] if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from within 1 / sqrt(in_features) of zero."""
        if not is_lazy(self.weight):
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


class LazyLinear(LazyModuleMixin, Linear):
    """A `Linear` that takes `in_features` from the last dimension of its first input."""

    cls_to_become = Linear

    def __init__(
        self, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(0, out_features, bias, device, dtype)
        self._defer("weight", "bias")

    def initialize_parameters(self, input: Tensor) -> None:
        """Shape and draw the parameters to suit `input`, unless they have been loaded."""
        if Check(self).tensor("input", input).dim() == 0:
            raise errors.ValueError(
                "LazyLinear: input must have at least 1 dimension, got shape ()"
            )
        self._materialize(weight=(self.out_features, input.shape[-1]), bias=(self.out_features,))
        self.in_features = self.weight.shape[1]


class Bilinear(Module):
    """Computes `input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`."""

    _shown = ("in1_features", "in2_features", "out_features")

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.in1_features = check.integer("in1_features", in1_features, 1)
        self.in2_features = check.integer("in2_features", in2_features, 0)
        self.out_features = check.integer("out_features", out_features, 0)
        shape = (self.out_features, self.in1_features, self.in2_features)
        bias = check.flag("bias", bias)
        add_parameters(self, device, dtype, weight=shape, bias=shape[:1] if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from within 1 / sqrt(in1_features) of zero."""
        reset_uniform(self.weight, self.bias, self.in1_features)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"

"""Normalisation within each sample."""

from collections.abc import Sequence
from typing import Any

from surefoot import Tensor, _checks
from surefoot.nn import functional as F
from surefoot.nn.modules._weights import new_parameter, reset_identity
from surefoot.nn.modules.module import Module
from surefoot.nn.modules.utils import _single

__all__ = ["LayerNorm"]


class LayerNorm(Module):
    """Normalises over the last dimensions, of sizes `normalized_shape`, then scales and shifts."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        shape = tuple(
            _checks.integer("LayerNorm", "normalized_shape", size, 0)
            for size in _single(normalized_shape)
        )
        self.normalized_shape = shape
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        for name, wanted in (("weight", elementwise_affine), ("bias", elementwise_affine and bias)):
            self.register_parameter(name, new_parameter(shape, device, dtype) if wanted else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        reset_identity(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, "
            f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        )

"""Normalisation within each sample."""

from collections.abc import Sequence
from typing import Any

from surefoot import Tensor, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules._weights import add_parameters, reset_identity
from surefoot.nn.modules.module import Module

__all__ = ["GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"]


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
        check = Check(self)
        self.normalized_shape = check.shape("normalized_shape", normalized_shape)
        self.eps = check.number("eps", eps)
        self.elementwise_affine = check.flag("elementwise_affine", elementwise_affine)
        scale = self.normalized_shape if elementwise_affine else None
        shift = scale if check.flag("bias", bias) else None
        add_parameters(self, device, dtype, weight=scale, bias=shift)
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


class RMSNorm(Module):
    """Divides by the root mean square over the last dimensions, then scales."""

    _shown = ("eps", "elementwise_affine")

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.normalized_shape = check.shape("normalized_shape", normalized_shape)
        self.eps = None if eps is None else check.number("eps", eps)
        self.elementwise_affine = check.flag("elementwise_affine", elementwise_affine)
        scale = self.normalized_shape if elementwise_affine else None
        add_parameters(self, device, dtype, weight=scale)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1."""
        reset_identity(self.weight, None)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {super().extra_repr()}"


class GroupNorm(Module):
    """Normalises each group of channels of each sample, then scales and shifts each channel."""

    _shown = ("eps", "affine")

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.num_groups = check.integer("num_groups", num_groups, 1)
        self.num_channels = check.integer("num_channels", num_channels, 0)
        if self.num_channels % self.num_groups:
            raise errors.ValueError(
                f"{check.call}: num_channels must be divisible by num_groups ({num_groups}), "
                f"got {num_channels}"
            )
        self.eps = check.number("eps", eps)
        self.affine = check.flag("affine", affine)
        scale = (self.num_channels,) if affine else None
        shift = scale if check.flag("bias", bias) else None
        add_parameters(self, device, dtype, weight=scale, bias=shift)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Set the weight to 1 and the bias to 0."""
        reset_identity(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        sizes = f"{self.num_groups}, {self.num_channels}"
        return f"{sizes}, {super().extra_repr()}, bias={self.bias is not None}"


class LocalResponseNorm(Module):
    """Divides by `(k + alpha * m) ** beta`, where `m` is the mean square of `size` channels."""

    _shown = ("alpha", "beta", "k")

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        check = Check(self)
        self.size = check.integer("size", size, 1)
        self.alpha = check.real("alpha", alpha)
        self.beta = check.real("beta", beta)
        self.k = check.real("k", k)

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, {super().extra_repr()}"

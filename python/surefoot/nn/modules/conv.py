"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._weights import new_parameter, reset_uniform
from surefoot.nn.modules.module import Module

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_Sizes = int | Sequence[int]


class _ConvNd(Module):
    """The settings and parameters that all convolutions share."""

    transposed: ClassVar[bool] = False
    _dims: ClassVar[int]
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes | str = 0,
        dilation: _Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        call = self._get_name()
        self.groups = _checks.integer(call, "groups", groups, 1)
        self.in_channels = self._channels("in_channels", in_channels)
        self.out_channels = self._channels("out_channels", out_channels)
        self.kernel_size = _checks.sizes(call, "kernel_size", kernel_size, self._dims, 1)
        self.stride = _checks.sizes(call, "stride", stride, self._dims, 1)
        self.dilation = _checks.sizes(call, "dilation", dilation, self._dims, 1)
        self.padding = self._padding(padding)
        self.output_padding = (0,) * self._dims
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        self.padding_mode = _checks.choice(call, "padding_mode", padding_mode, modes)

        channels = (self.out_channels, self.in_channels)
        whole, grouped = reversed(channels) if self.transposed else channels
        shape = (whole, grouped // self.groups, *self.kernel_size)
        self.weight = new_parameter(shape, device, dtype)
        self.register_parameter(
            "bias", new_parameter(channels[:1], device, dtype) if bias else None
        )
        self.reset_parameters()

    def _channels(self, name: str, value: int) -> int:
        channels = _checks.integer(self._get_name(), name, value, 0)
        if channels % self.groups:
            raise errors.ValueError(
                f"{self._get_name()}: {name} must be divisible by groups ({self.groups}), "
                f"got {channels}"
            )
        return channels

    def _padding(self, padding: _Sizes | str) -> Any:
        call = self._get_name()
        if self.transposed or not isinstance(padding, str):
            return _checks.sizes(call, "padding", padding, self._dims, 0)
        if padding == "same" and max(self.stride) > 1:
            raise errors.ValueError(
                f"{call}: stride must be 1 when padding is 'same', got {self.stride}"
            )
        return _checks.choice(call, "padding", padding, ("same", "valid"))

    def _spans(self) -> list[int]:
        """Return the distance from the kernel's first element to its last, in each dimension."""
        return [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=True)]

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from within 1 / sqrt(fan-in) of zero."""
        reset_uniform(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        settings = [
            ("kernel_size", self.kernel_size, None),
            ("stride", self.stride, None),
            ("padding", self.padding, zeros),
            ("dilation", self.dilation, ones),
            ("output_padding", self.output_padding, zeros),
            ("groups", self.groups, 1),
            ("bias", self.bias is not None, True),
            ("padding_mode", self.padding_mode, "zeros"),
        ]
        shown = (f"{name}={value}" for name, value, default in settings if value != default)
        return f"{self.in_channels}, {self.out_channels}, {', '.join(shown)}"


class _ForwardConvNd(_ConvNd):
    @property
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """The padding as `pad` takes it: before and after, from the last dimension back."""
        if self.padding == "same":
            totals = self._spans()
        else:
            totals = [0] * self._dims if self.padding == "valid" else [2 * p for p in self.padding]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, mode=self.padding_mode)
            padding = 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes = 1,
        padding: _Sizes = 0,
        output_padding: _Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: _Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        extra = _checks.sizes(self._get_name(), "output_padding", output_padding, self._dims, 0)
        geometry = (kernel_size, stride, padding, dilation)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = extra

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        call, dims = self._get_name(), self._dims
        if _checks.instance(call, "input", input, Tensor).dim() not in (dims + 1, dims + 2):
            raise errors.ValueError(
                f"{call}: input must have {dims + 1} or {dims + 2} dimensions, "
                f"got shape {tuple(input.shape)}"
            )
        if len(output_size) not in (dims, input.dim()):
            raise errors.ValueError(
                f"{call}: output_size must have {dims} or {input.dim()} entries, got {output_size}"
            )
        wanted = tuple(output_size)[-dims:]
        geometry = zip(input.shape[-dims:], self.stride, self.padding, self._spans(), strict=True)
        least = tuple((size - 1) * step - 2 * pad + span + 1 for size, step, pad, span in geometry)
        most = tuple(size + step - 1 for size, step in zip(least, self.stride, strict=True))
        if not all(a <= size <= b for a, size, b in zip(least, wanted, most, strict=True)):
            raise errors.ValueError(
                f"{call}: output_size must be between {least} and {most}, got {wanted}"
            )
        return tuple(size - smallest for size, smallest in zip(wanted, least, strict=True))

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding
        if output_size is not None:
            extra = self._padding_to_reach(input, output_size)
        settings = (self.stride, self.padding, extra, self.groups, self.dilation)
        return self._function(input, self.weight, self.bias, *settings)


class Conv1d(_ForwardConvNd):
    """A convolution over input of shape (N, C, L) or (C, L)."""

    _dims = 1
    _function = staticmethod(F.conv1d)


class Conv2d(_ForwardConvNd):
    """A convolution over input of shape (N, C, H, W) or (C, H, W)."""

    _dims = 2
    _function = staticmethod(F.conv2d)


class Conv3d(_ForwardConvNd):
    """A convolution over input of shape (N, C, D, H, W) or (C, D, H, W)."""

    _dims = 3
    _function = staticmethod(F.conv3d)


class ConvTranspose1d(_ConvTransposeNd):
    """The adjoint of `Conv1d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 1
    _function = staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    """The adjoint of `Conv2d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 2
    _function = staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    """The adjoint of `Conv3d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 3
    _function = staticmethod(F.conv_transpose3d)

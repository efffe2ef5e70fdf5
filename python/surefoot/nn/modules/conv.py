"""Convolution layers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules._weights import add_parameters, reset_uniform
from surefoot.nn.modules.lazy import LazyModuleMixin
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter, is_lazy

__all__ = [
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
]

_Sizes = int | Sequence[int]


def _spans(kernel_size: Sequence[int], dilation: Sequence[int]) -> list[int]:
    """Return the distance from the kernel's first element to its last, in each dimension."""
    return [d * (k - 1) for d, k in zip(dilation, kernel_size, strict=True)]


class _ConvNd(Module):
    """The settings and parameters that all convolutions share."""

    weight: Parameter
    _dims: ClassVar[int] = 0
    _function: Callable[..., Tensor]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Sizes,
        stride: _Sizes,
        padding: _Sizes | str,
        dilation: _Sizes,
        transposed: bool,
        output_padding: _Sizes,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        call, dims = check.call, self._dims or len(check.shape("kernel_size", kernel_size))
        self.transposed = transposed
        self.groups = check.integer("groups", groups, 1)
        self.in_channels = self._checked_channels("in_channels", in_channels)
        self.out_channels = self._checked_channels("out_channels", out_channels)
        self.kernel_size = _checks.sizes(call, "kernel_size", kernel_size, dims, 1)
        self.stride = _checks.sizes(call, "stride", stride, dims, 1)
        self.dilation = _checks.sizes(call, "dilation", dilation, dims, 1)
        self.padding = self._checked_padding(padding)
        self.output_padding = _checks.sizes(call, "output_padding", output_padding, dims, 0)
        modes = ["zeros"] if transposed else ["zeros", "reflect", "replicate", "circular"]
        self.padding_mode = check.choice("padding_mode", padding_mode, *modes)

        if self.padding == "same":
            totals = _spans(self.kernel_size, self.dilation)
        else:
            totals = [0] * dims if self.padding == "valid" else [2 * p for p in self.padding]
        # The padding as `pad` takes it: before and after, from the last dimension back.
        self._reversed_padding_repeated_twice = [
            side for total in reversed(totals) for side in (total // 2, total - total // 2)
        ]

        shift = (self.out_channels,) if check.flag("bias", bias) else None
        add_parameters(self, device, dtype, weight=self._weight_shape(), bias=shift)
        self.reset_parameters()

    def _weight_shape(self) -> tuple[int, ...]:
        channels = (self.out_channels, self.in_channels)
        whole, grouped = reversed(channels) if self.transposed else channels
        return (whole, grouped // self.groups, *self.kernel_size)

    def _checked_channels(self, name: str, value: int) -> int:
        channels = _checks.integer(self._get_name(), name, value, 0)
        if channels % self.groups:
            raise errors.ValueError(
                f"{self._get_name()}: {name} must be divisible by groups ({self.groups}), "
                f"got {channels}"
            )
        return channels

    def _checked_padding(self, padding: _Sizes | str) -> Any:
        call = self._get_name()
        if self.transposed or not isinstance(padding, str):
            return _checks.sizes(call, "padding", padding, len(self.kernel_size), 0)
        if padding == "same" and max(self.stride) > 1:
            raise errors.ValueError(
                f"{call}: stride must be 1 when padding is 'same', got {self.stride}"
            )
        return _checks.choice(call, "padding", padding, ("same", "valid"))

    def reset_parameters(self) -> None:
        """Draw the weight and the bias uniformly from within 1 / sqrt(fan-in) of zero."""
        if not is_lazy(self.weight):
            reset_uniform(self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * len(self.kernel_size), (1,) * len(self.kernel_size)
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
        geometry = (kernel_size, stride, padding, dilation, False, 0)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._reversed_padding_repeated_twice, mode=self.padding_mode)
            padding = 0
        return self._function(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTransposeNd(_ConvNd):
    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> tuple[int, ...]:
        """Return the output padding that gives `output_size`, or else the layer's own."""
        if output_size is None:
            return self.output_padding
        check, dims = Check(self), num_spatial_dims
        check.rank(input, dims + 1, dims + 2)
        sizes = check.shape("output_size", output_size)
        if len(sizes) not in (dims, input.dim()):
            raise errors.ValueError(
                f"{check.call}: output_size must have {dims} or {input.dim()} entries, got {sizes}"
            )
        wanted, spans = sizes[-dims:], _spans(kernel_size, dilation or (1,) * dims)
        geometry = zip(input.shape[-dims:], stride, padding, spans, strict=True)
        least = tuple((size - 1) * step - 2 * pad + span + 1 for size, step, pad, span in geometry)
        most = tuple(size + step - 1 for size, step in zip(least, stride, strict=True))
        if not all(a <= size <= b for a, size, b in zip(least, wanted, most, strict=True)):
            raise errors.ValueError(
                f"{check.call}: output_size must be between {least} and {most}, got {wanted}"
            )
        return tuple(size - smallest for size, smallest in zip(wanted, least, strict=True))


class _AdjointConvNd(_ConvTransposeNd):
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
        geometry = (kernel_size, stride, padding, dilation, True, output_padding)
        super().__init__(
            in_channels, out_channels, *geometry, groups, bias, padding_mode, device, dtype
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        geometry = (self.stride, self.padding, self.kernel_size, self._dims, self.dilation)
        extra = self._output_padding(input, output_size, *geometry)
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


class ConvTranspose1d(_AdjointConvNd):
    """The adjoint of `Conv1d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 1
    _function = staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_AdjointConvNd):
    """The adjoint of `Conv2d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 2
    _function = staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_AdjointConvNd):
    """The adjoint of `Conv3d`; `output_size` picks among the sizes that a stride allows."""

    _dims = 3
    _function = staticmethod(F.conv_transpose3d)


class _LazyConvXdMixin(LazyModuleMixin, _ConvNd):
    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        """Shape and draw the parameters to suit `input`, unless they have been loaded."""
        if is_lazy(self.weight):
            channels = (
                Check(self).rank(input, self._dims + 1, self._dims + 2).shape[-self._dims - 1]
            )
        else:
            channels = len(self.weight) if self.transposed else self.weight.shape[1] * self.groups
        self.in_channels = self._checked_channels("the channels of input", channels)
        self._materialize(weight=self._weight_shape(), bias=(self.out_channels,))


class _LazyForwardConvNd(_LazyConvXdMixin, _ForwardConvNd):
    def __init__(
        self,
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
        geometry = (kernel_size, stride, padding, dilation)
        super().__init__(0, out_channels, *geometry, groups, bias, padding_mode, device, dtype)
        self._defer("weight", "bias")


class _LazyAdjointConvNd(_LazyConvXdMixin, _AdjointConvNd):
    def __init__(
        self,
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
        settings = (kernel_size, stride, padding, output_padding, groups, bias, dilation)
        super().__init__(0, out_channels, *settings, padding_mode, device, dtype)
        self._defer("weight", "bias")


class LazyConv1d(_LazyForwardConvNd, Conv1d):
    """A `Conv1d` that takes `in_channels` from its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyForwardConvNd, Conv2d):
    """A `Conv2d` that takes `in_channels` from its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyForwardConvNd, Conv3d):
    """A `Conv3d` that takes `in_channels` from its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyAdjointConvNd, ConvTranspose1d):
    """A `ConvTranspose1d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyAdjointConvNd, ConvTranspose2d):
    """A `ConvTranspose2d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyAdjointConvNd, ConvTranspose3d):
    """A `ConvTranspose3d` that takes `in_channels` from its first input."""

    cls_to_become = ConvTranspose3d

"""Pooling and unpooling layers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check, Sizes
from surefoot.nn.modules.module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "LPPool1d",
    "LPPool2d",
    "LPPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
]


class _WindowNd(Module):
    """A layer that slides a window, by default in steps of its own size."""

    _shown: ClassVar[tuple[str, ...]] = ("kernel_size", "stride", "padding")
    _dims: ClassVar[int] = 0
    _function: Callable[..., Any]

    def __init__(self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes) -> None:
        super().__init__()
        self.kernel_size = self._checked_sizes("kernel_size", kernel_size, 1)
        is_default = stride is None or (isinstance(stride, (tuple, list)) and not stride)
        self.stride = kernel_size if is_default else self._checked_sizes("stride", stride, 1)
        self.padding = self._checked_sizes("padding", padding, 0)

    def _checked_sizes(self, name: str, value: Any, minimum: int) -> Any:
        # A user's subclass of a private base does not say how many dimensions it has.
        return Check(self).sizes(name, value, self._dims, minimum) if self._dims else value


class _MaxPoolNd(_WindowNd):
    _shown = (*_WindowNd._shown, "dilation", "ceil_mode")

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation = self._checked_sizes("dilation", dilation, 1)
        self.return_indices = Check(self).flag("return_indices", return_indices)
        self.ceil_mode = Check(self).flag("ceil_mode", ceil_mode)

    def forward(self, input: Tensor) -> Any:
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.dilation,
            self.ceil_mode,
            self.return_indices,
        )


class _MaxUnpoolNd(_WindowNd):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        call, dims = self._get_name(), self._dims
        super().__init__(
            _checks.sizes(call, "kernel_size", kernel_size, dims, 1),
            None if stride is None else _checks.sizes(call, "stride", stride, dims, 1),
            _checks.sizes(call, "padding", padding, dims, 0),
        )

    def forward(
        self, input: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Any:
        return self._function(
            input, indices, self.kernel_size, self.stride, self.padding, output_size
        )


class _AvgPoolNd(_WindowNd):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode = Check(self).flag("ceil_mode", ceil_mode)
        self.count_include_pad = Check(self).flag("count_include_pad", count_include_pad)
        if divisor_override is not None and not Check(self).integer(
            "divisor_override", divisor_override
        ):
            raise errors.ValueError(f"{self._get_name()}: divisor_override must not be 0")
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Any:
        return self._function(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class _LPPoolNd(_WindowNd):
    _shown = ("norm_type", "kernel_size", "stride", "ceil_mode")

    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, 0)
        self.stride = stride
        self.norm_type = Check(self).real("norm_type", norm_type)
        self.ceil_mode = Check(self).flag("ceil_mode", ceil_mode)

    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.norm_type, self.kernel_size, self.stride, self.ceil_mode)


class _AdaptivePoolNd(Module):
    _shown = ("output_size",)
    _dims: ClassVar[int] = 0
    _function: Callable[..., Any]

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        sizes = output_size if isinstance(output_size, (tuple, list)) else [output_size]
        if self._dims:
            given = [1 if size is None else size for size in sizes]
            Check(self).sizes("output_size", given, self._dims, 0)
        self.output_size = output_size


class _AdaptiveAvgPoolNd(_AdaptivePoolNd):
    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.output_size)


class _AdaptiveMaxPoolNd(_AdaptivePoolNd):
    def __init__(
        self, output_size: int | Sequence[int | None], return_indices: bool = False
    ) -> None:
        super().__init__(output_size)
        self.return_indices = Check(self).flag("return_indices", return_indices)

    def forward(self, input: Tensor) -> Any:
        return self._function(input, self.output_size, self.return_indices)


class MaxPool1d(_MaxPoolNd):
    """The maximum of each window of (N, C, L), and its index if `return_indices`."""

    _dims = 1
    _function = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPoolNd):
    """The maximum of each window of (N, C, H, W), and its index if `return_indices`."""

    _dims = 2
    _function = staticmethod(F.max_pool2d)


class MaxPool3d(_MaxPoolNd):
    """The maximum of each window of (N, C, D, H, W), and its index if `return_indices`."""

    _dims = 3
    _function = staticmethod(F.max_pool3d)


class MaxUnpool1d(_MaxUnpoolNd):
    """Puts values back at the indices that `MaxPool1d` gave, with zeros elsewhere."""

    _dims = 1
    _function = staticmethod(F.max_unpool1d)


class MaxUnpool2d(_MaxUnpoolNd):
    """Puts values back at the indices that `MaxPool2d` gave, with zeros elsewhere."""

    _dims = 2
    _function = staticmethod(F.max_unpool2d)


class MaxUnpool3d(_MaxUnpoolNd):
    """Puts values back at the indices that `MaxPool3d` gave, with zeros elsewhere."""

    _dims = 3
    _function = staticmethod(F.max_unpool3d)


class AvgPool1d(_AvgPoolNd):
    """The mean of each window of (N, C, L)."""

    _dims = 1

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.kernel_size, self.stride, self.padding = (
            Check(self).shape(name, getattr(self, name)) for name in self._shown
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool1d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
        )


class AvgPool2d(_AvgPoolNd):
    """The mean of each window of (N, C, H, W)."""

    _dims = 2
    _function = staticmethod(F.avg_pool2d)


class AvgPool3d(_AvgPoolNd):
    """The mean of each window of (N, C, D, H, W)."""

    _dims = 3
    _function = staticmethod(F.avg_pool3d)


class AdaptiveAvgPool1d(_AdaptiveAvgPoolNd):
    """Averages (N, C, L) over windows chosen to give `output_size`."""

    _dims = 1
    _function = staticmethod(F.adaptive_avg_pool1d)


class AdaptiveAvgPool2d(_AdaptiveAvgPoolNd):
    """Averages (N, C, H, W) over windows chosen to give `output_size`."""

    _dims = 2
    _function = staticmethod(F.adaptive_avg_pool2d)


class AdaptiveAvgPool3d(_AdaptiveAvgPoolNd):
    """Averages (N, C, D, H, W) over windows chosen to give `output_size`."""

    _dims = 3
    _function = staticmethod(F.adaptive_avg_pool3d)


class AdaptiveMaxPool1d(_AdaptiveMaxPoolNd):
    """The maxima of (N, C, L) over windows chosen to give `output_size`."""

    _dims = 1
    _function = staticmethod(F.adaptive_max_pool1d)


class AdaptiveMaxPool2d(_AdaptiveMaxPoolNd):
    """The maxima of (N, C, H, W) over windows chosen to give `output_size`."""

    _dims = 2
    _function = staticmethod(F.adaptive_max_pool2d)


class AdaptiveMaxPool3d(_AdaptiveMaxPoolNd):
    """The maxima of (N, C, D, H, W) over windows chosen to give `output_size`."""

    _dims = 3
    _function = staticmethod(F.adaptive_max_pool3d)


class LPPool1d(_LPPoolNd):
    """The root of the sum of powers `norm_type` in each window of (N, C, L)."""

    _dims = 1
    _function = staticmethod(F.lp_pool1d)


class LPPool2d(_LPPoolNd):
    """The root of the sum of powers `norm_type` in each window of (N, C, H, W)."""

    _dims = 2
    _function = staticmethod(F.lp_pool2d)


class LPPool3d(_LPPoolNd):
    """The root of the sum of powers `norm_type` in each window of (N, C, D, H, W)."""

    _dims = 3
    _function = staticmethod(F.lp_pool3d)

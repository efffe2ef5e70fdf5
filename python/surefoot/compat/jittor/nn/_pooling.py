"""Pooling, as modules and as functions."""

import math
from typing import Any, ClassVar

from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._module import Module
from surefoot.compat.jittor._var import Var, op
from surefoot.nn import functional as F

__all__ = [
    *("AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool2d", "AdaptiveMaxPool3d"),
    *("AvgPool2d", "AvgPool3d", "MaxPool2d", "MaxPool3d", "Pool", "Pool3d", "avg_pool2d"),
    *("avg_pool3d", "max_pool2d", "max_pool3d", "pool", "pool2d", "pool3d"),
    *("MaxUnpool2d", "MaxUnpool3d"),
]


class Pool(Module):
    """The 'maximum', 'minimum' or 'mean' of each window of an image."""

    _rank: ClassVar[int] = 2

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = None,
        return_indices: bool | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        op: str = "maximum",
    ) -> None:
        call, rank = type(self).__name__, self._rank
        self.kernel_size = _checks.sizes(call, "kernel_size", kernel_size, rank, 1)
        self.stride = _checks.sizes(call, "stride", stride or kernel_size, rank, 1)
        self.padding = _checks.sizes(call, "padding", padding, rank, 0)
        self.op = _checks.choice(call, "op", op, ["maximum", "minimum", "mean"])
        if op == "mean":
            _checks.choice(call, "dilation", dilation, [None, 1])
            _checks.choice(call, "return_indices", return_indices, [None, False])
        self.dilation = _checks.sizes(
            call, "dilation", 1 if dilation is None else dilation, rank, 1
        )
        self.return_indices, self.ceil_mode = bool(return_indices), ceil_mode
        self.count_include_pad = count_include_pad

    def _pool(self, x: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding
        if self.op == "mean":
            average = getattr(F, f"avg_pool{self._rank}d")
            return average(x, *window, self.ceil_mode, self.count_include_pad)
        largest = getattr(F, f"max_pool{self._rank}d")
        options = *window, self.dilation, self.ceil_mode, self.return_indices
        if self.op == "maximum":
            return largest(x, *options)
        found = largest(-x, *options)
        return (-found[0], found[1]) if self.return_indices else -found

    def execute(self, x: Var) -> Any:
        """Pool `x`."""
        return op(self._pool, type(self).__name__)(x)


class Pool3d(Pool):
    """`Pool` for volumes."""

    _rank = 3


class MaxPool2d(Pool):
    """The largest element of each window."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        dilation: Any = None,
        return_indices: bool | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)


class MaxPool3d(MaxPool2d):
    """`MaxPool2d` for volumes."""

    _rank = 3


class AvgPool2d(Pool):
    """The mean of each window."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, None, None, ceil_mode, count_include_pad, "mean"
        )


class AvgPool3d(AvgPool2d):
    """`AvgPool2d` for volumes."""

    _rank = 3


class MaxUnpool2d(Module):
    """Puts pooled values back where their indices say, among zeros."""

    _rank: ClassVar[int] = 2

    def __init__(self, kernel_size: Any, stride: Any = None) -> None:
        call, rank = type(self).__name__, self._rank
        self.kernel_size = _checks.sizes(call, "kernel_size", kernel_size, rank, 1)
        self.stride = _checks.sizes(
            call, "stride", kernel_size if stride is None else stride, rank, 1
        )

    def _unpool(self, x: Tensor, id: Tensor, output_size: Any) -> Tensor:
        rank = self._rank
        if x.ndim != rank + 2:
            raise errors.ValueError(f": x must have {rank + 2} dimensions, got {tuple(x.shape)}")
        if id.shape != x.shape:
            raise errors.ValueError(f": id must have shape {tuple(x.shape)}, got {tuple(id.shape)}")
        if id.is_floating_point():
            raise errors.TypeError(f": id must have an integer dtype, got {id.dtype._name}")
        if output_size is None:
            output_size = [n * step for n, step in zip(x.shape[2:], self.stride, strict=True)]
        elif isinstance(output_size, (list, tuple)):
            output_size = output_size[-rank:]
        sizes = _checks.sizes("", "output_size", output_size, rank, 0)
        planes = x.new_zeros([*x.shape[:2], math.prod(sizes)])
        return planes.scatter_add(2, id.flatten(2).long(), x.flatten(2)).unflatten(2, sizes)

    def execute(self, x: Var, id: Var, output_size: Any = None) -> Any:
        """The result is `stride` times as large by default. Values with one index are added."""
        return op(self._unpool, type(self).__name__)(x, id, output_size)


class MaxUnpool3d(MaxUnpool2d):
    """`MaxUnpool2d` for volumes."""

    _rank = 3


def _function(name: str, layer: type[Pool]) -> Any:
    def call(x: Var, *args: Any, **kwargs: Any) -> Any:
        with _checks.speaking_as(name):
            return layer(*args, **kwargs)(x)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"`{layer.__name__}(...)(x)`."
    return call


avg_pool2d, avg_pool3d = _function("avg_pool2d", AvgPool2d), _function("avg_pool3d", AvgPool3d)
max_pool2d, max_pool3d = _function("max_pool2d", MaxPool2d), _function("max_pool3d", MaxPool3d)


def pool(x: Var, kernel_size: Any, op: str, padding: Any = 0, stride: Any = None) -> Any:
    """`Pool(...)(x)`."""
    return _function("pool", Pool)(x, kernel_size, stride, padding, op=op)


pool2d = pool


def pool3d(x: Var, kernel_size: Any, op: str, padding: Any = 0, stride: Any = None) -> Any:
    """`Pool3d(...)(x)`."""
    return _function("pool3d", Pool3d)(x, kernel_size, stride, padding, op=op)


class _AdaptivePool(Module):
    """Jittor's windows have one size and a whole stride, and the last ends at the edge."""

    _rank: ClassVar[int]
    _function: ClassVar[str]

    def __init__(self, output_size: Any) -> None:
        self.output_size = output_size

    def _pool(self, x: Tensor, **options: Any) -> Any:
        sizes = [x.size(dim) for dim in range(-self._rank, 0)]
        wanted = self.output_size
        if isinstance(wanted, (list, tuple)) and len(wanted) == self._rank:
            wanted = [size if n is None else n for size, n in zip(sizes, wanted, strict=True)]
        counts = _checks.sizes("", "output_size", wanted, self._rank, 1)
        name = f"{self._function}_pool{self._rank}d"
        strides = [size // count for size, count in zip(sizes, counts, strict=True)]
        if 0 in strides or max(counts) == 1:
            return getattr(F, f"adaptive_{name}")(x, counts, **options)
        windows = [s - (n - 1) * step for s, n, step in zip(sizes, counts, strides, strict=True)]
        return getattr(F, name)(x, windows, strides, **options)

    def execute(self, x: Var) -> Any:
        """Pool `x`."""
        return op(self._pool, type(self).__name__)(x)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Means of equal windows, as many as `output_size` says."""

    _rank, _function = 2, "avg"


class AdaptiveAvgPool3d(AdaptiveAvgPool2d):
    """`AdaptiveAvgPool2d` for volumes."""

    _rank = 3


class AdaptiveMaxPool2d(_AdaptivePool):
    """Maxima of equal windows, as many as `output_size` says."""

    _rank, _function = 2, "max"

    def __init__(self, output_size: Any, return_indices: bool = False) -> None:
        self.output_size, self.return_indices = output_size, return_indices

    def _pool(self, x: Tensor, **options: Any) -> Any:
        return super()._pool(x, return_indices=self.return_indices)


class AdaptiveMaxPool3d(AdaptiveMaxPool2d):
    """`AdaptiveMaxPool2d` for volumes."""

    _rank = 3

"""The layers that have parameters."""

import math
from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor import _mpi, init
from surefoot.compat.jittor._module import Module
from surefoot.compat.jittor._var import Var, op
from surefoot.compat.jittor.nn import _functional
from surefoot.nn import functional as F
from surefoot.nn.modules import _sync_norm

__all__ = [
    *("BatchNorm", "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "Conv", "Conv1d", "Conv2d"),
    *("Conv3d", "ConvTranspose", "ConvTranspose2d", "ConvTranspose3d", "Embedding", "GroupNorm"),
    *("InstanceNorm", "InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d", "LayerNorm", "Linear"),
    "PReLU",
]


def _weights(call: str, shape: tuple[int, ...], outputs: int, bias: bool) -> tuple[Any, Any]:
    bound = math.prod(shape[1:]) ** -0.5
    with _checks.speaking_as(call):
        weight = init.uniform(shape, "float32", -bound, bound)
        return weight, init.uniform([outputs], "float32", -bound, bound) if bias else None


def _promoting(function: Any, name: str) -> Any:
    """Jittor converts an input of another dtype, such as images of bytes."""

    def call(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
        if x.dtype is not weight.dtype:
            dtype = sf.promote_types(x.dtype, weight.dtype)
            x, weight, bias = (
                x.to(dtype),
                weight.to(dtype),
                None if bias is None else bias.to(dtype),
            )
        return function(x, weight, bias, *options)

    return op(call, name)


_linear = _promoting(F.linear, "Linear")


class Linear(Module):
    """`x @ weight.T + bias`."""

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        self.in_features = _checks.integer("Linear", "in_features", in_features, 1)
        self.out_features = _checks.integer("Linear", "out_features", out_features, 1)
        self.weight, self.bias = _weights("Linear", (out_features, in_features), out_features, bias)

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _linear(x, self.weight, self.bias)


class Conv(Module):
    """A convolution of images."""

    _rank: ClassVar[int] = 2
    _function = staticmethod(_promoting(F.conv2d, "Conv"))

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        _set_window(self, in_channels, out_channels, kernel_size, stride, padding, dilation, groups)
        shape = (out_channels, in_channels // groups, *self.kernel_size)
        self.weight, self.bias = _weights(type(self).__name__, shape, out_channels, bias)

    kernel_size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        options = self.stride, self.padding, self.dilation, self.groups
        return self._function(x, self.weight, self.bias, *options)


def _set_window(layer: Any, in_channels: int, out_channels: int, *window: Any) -> None:
    call, (*sizes, groups) = type(layer).__name__, window
    layer.groups = _checks.integer(call, "groups", groups, 1)
    for name, count in (("in_channels", in_channels), ("out_channels", out_channels)):
        setattr(layer, name, _checks.integer(call, name, count, 1))
        if count % groups:
            raise errors.ValueError(f"{call}: {name} must be a multiple of groups, got {count}")
    for name, value in zip(("kernel_size", "stride", "padding", "dilation"), sizes, strict=True):
        setattr(layer, name, _checks.sizes(call, name, value, layer._rank, int(name != "padding")))


class Conv1d(Conv):
    """A convolution of sequences."""

    _rank, _function = 1, staticmethod(_promoting(F.conv1d, "Conv1d"))


class Conv3d(Conv):
    """A convolution of volumes."""

    _rank, _function = 3, staticmethod(_promoting(F.conv3d, "Conv3d"))


class ConvTranspose(Module):
    """The adjoint of a convolution of images."""

    _rank: ClassVar[int] = 2
    _function = staticmethod(_promoting(F.conv_transpose2d, "ConvTranspose"))

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
    ) -> None:
        call = type(self).__name__
        _set_window(self, in_channels, out_channels, kernel_size, stride, padding, dilation, groups)
        self.output_padding = _checks.sizes(call, "output_padding", output_padding, self._rank, 0)
        shape = (in_channels, out_channels // groups, *self.kernel_size)
        self.weight, self.bias = _weights(call, shape, out_channels, bias)

    kernel_size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        options = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return self._function(x, self.weight, self.bias, *options)


class ConvTranspose3d(ConvTranspose):
    """The adjoint of a convolution of volumes."""

    _rank, _function = 3, staticmethod(_promoting(F.conv_transpose3d, "ConvTranspose3d"))


class Embedding(Module):
    """A table of vectors. The row `padding_idx` starts at zero, but trains as the others do."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        dtype: Any = "float32",
    ) -> None:
        self.num_embeddings = _checks.integer("Embedding", "num_embeddings", num_embeddings, 0)
        self.embedding_dim = _checks.integer("Embedding", "embedding_dim", embedding_dim, 0)
        self.padding_idx = padding_idx
        self.weight = init.gauss([num_embeddings, embedding_dim], dtype)
        if padding_idx is not None:
            self.weight[
                _checks.position("Embedding", "padding_idx", padding_idx, num_embeddings)
            ] = 0
            self.weight.update(self.weight)

    def execute(self, x: Var) -> Any:
        """Look up the rows that `x` lists."""
        return _functional.embedding(x, self.weight)


class PReLU(Module):
    """A leaky ReLU with a trained slope, or one for each channel."""

    def __init__(self, num_parameters: int = 1, init_: float = 0.25) -> None:
        self.num_parameters = _checks.integer("PReLU", "num_parameters", num_parameters, 1)
        self.weight = init.constant([num_parameters], "float32", init_)

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return op(F.prelu, "PReLU")(x, self.weight)


def _affine(shape: Any, wanted: bool) -> tuple[Any, Any]:
    return (init.one(shape), init.zero(shape)) if wanted else (1.0, 0.0)


class InstanceNorm(Module):
    """Normalises each channel of each sample. Its other arguments are those of `BatchNorm`."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        is_train: bool = True,
        sync: bool = True,
    ) -> None:
        call = type(self).__name__
        self.num_features = _checks.integer(call, "num_features", num_features, 1)
        self.eps = _checks.number(call, "eps", eps)
        self.momentum = _checks.number(call, "momentum", momentum, 0, 1)
        self.affine, self.is_train, self.sync = affine, is_train, sync
        self.weight, self.bias = _affine([num_features], affine)

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _functional.instance_norm(x, weight=self.weight, bias=self.bias, eps=self.eps)


def _normalise_batch(
    x: Tensor, weight: Any, bias: Any, eps: float, sync: bool
) -> tuple[Tensor, ...]:
    """Return the output, and the batch's mean and biased variance."""
    channels = x.size(1)
    count = x.numel() // max(channels, 1)
    if not isinstance(weight, Tensor):
        weight, bias = x.new_full([channels], weight), x.new_full([channels], bias)
    if sync and (group := _mpi.group()) is not None:
        _sync_norm.require_channels("", x, weight, bias)
        y, mean, variance, _ = _sync_norm.normalise("", x, weight, bias, eps, group)
        return y, mean, variance
    mean, variance = weight.new_zeros(channels), weight.new_zeros(channels)
    # Twice the batch has the same statistics, and PyTorch's norm refuses a single value.
    batch = sf.cat([x, x]) if count == 1 else x
    y = F.batch_norm(batch, mean, variance, weight, bias, True, 1.0, eps)
    return y[:1] if count == 1 else y, mean, variance * (1 - 1 / max(count, 1))


class BatchNorm(Module):
    """Normalises each channel over a batch of any shape. The running variance is the biased one.

    With `sync`, the batch is that of all ranks together.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        is_train: bool = True,
        sync: bool = True,
    ) -> None:
        self.num_features = _checks.integer("BatchNorm", "num_features", num_features, 1)
        self.eps = _checks.number("BatchNorm", "eps", eps)
        self.momentum = _checks.number("BatchNorm", "momentum", momentum, 0, 1)
        self.affine, self.is_train, self.sync = affine, is_train, sync
        self.weight, self.bias = _affine([num_features], affine)
        self.running_mean = init.zero([num_features]).stop_grad()
        self.running_var = init.one([num_features]).stop_grad()

    def execute(self, x: Var) -> Any:
        """Apply the layer, and in training move the running statistics."""
        running = self.running_mean, self.running_var
        if not self.is_train:
            return _functional.batch_norm(x, *running, self.weight, self.bias, eps=self.eps)
        normalise = op(_normalise_batch, "BatchNorm")
        y, *statistics = normalise(x, self.weight, self.bias, self.eps, self.sync)
        with sf.no_grad(), _checks.speaking_as("BatchNorm"):
            for old, new in zip(running, statistics, strict=True):
                old._hold(old._tensor.lerp(new._tensor.to(old._tensor.dtype), self.momentum))
        return y


class LayerNorm(Module):
    """Normalises over the last dimensions."""

    def __init__(
        self, normalized_shape: Any, eps: float = 1e-5, elementwise_affine: bool = True
    ) -> None:
        is_shape = isinstance(normalized_shape, (list, tuple))
        self.normalized_shape = tuple(
            _checks.integer("LayerNorm", "normalized_shape", size, 0)
            for size in (normalized_shape if is_shape else [normalized_shape])
        )
        self.eps = _checks.number("LayerNorm", "eps", eps)
        self.elementwise_affine = elementwise_affine
        self.weight, self.bias = _affine(self.normalized_shape, elementwise_affine)

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _functional.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(Module):
    """Normalises each group of channels of each sample."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        is_train: bool = True,
    ) -> None:
        self.num_groups = _checks.integer("GroupNorm", "num_groups", num_groups, 1)
        self.num_channels = _checks.integer("GroupNorm", "num_channels", num_channels, 1)
        self.eps = _checks.number("GroupNorm", "eps", eps)
        self.affine, self.is_train = affine, is_train
        self.weight, self.bias = _affine([num_channels], affine)

    def execute(self, x: Var) -> Any:
        """Apply the layer."""
        return _functional.group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


Conv2d, ConvTranspose2d = Conv, ConvTranspose
BatchNorm1d = BatchNorm2d = BatchNorm3d = BatchNorm
InstanceNorm1d = InstanceNorm2d = InstanceNorm3d = InstanceNorm

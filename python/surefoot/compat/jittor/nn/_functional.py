"""The functions of `jittor.nn`, but for pooling and losses."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.compat.jittor._types import unsupported
from surefoot.compat.jittor._var import AnyFunction, method, op
from surefoot.nn import functional as F

__all__ = [
    *("batch_norm", "bmm_transpose", "conv", "conv1d", "conv2d", "conv3d", "conv_transpose"),
    *("conv_transpose2d", "conv_transpose3d", "dropout", "dropout2d", "droppath", "elu"),
    *("embedding", "fold", "gelu", "grid_sample", "group_norm", "hardtanh", "instance_norm"),
    *("interpolate", "layer_norm", "leaky_relu", "linear", "log_sigmoid", "log_softmax"),
    *("matmul_transpose", "mish", "one_hot", "pad", "relu", "relu6", "resize", "silu", "softmax"),
    *("softplus", "unfold", "upsample"),
]


def _same(name: str) -> AnyFunction:
    """A function whose first argument is `x`, and whose others are as in PyTorch."""

    def call(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        return getattr(F, name)(x, *args, **kwargs)

    call.__doc__ = f"`surefoot.nn.functional.{name}`, on Vars."
    return op(call, name)


gelu, softplus, linear = map(_same, ("gelu", "softplus", "linear"))
conv1d, conv2d, conv3d, unfold, fold = map(_same, ("conv1d", "conv2d", "conv3d", "unfold", "fold"))
conv_transpose2d, conv_transpose3d = map(_same, ("conv_transpose2d", "conv_transpose3d"))
one_hot, conv, conv_transpose = _same("one_hot"), conv2d, conv_transpose2d


@op
def relu(x: Tensor) -> Tensor:
    """`max(x, 0)`."""
    return F.relu(x)


@op
def silu(x: Tensor) -> Tensor:
    """`x * sigmoid(x)`."""
    return F.silu(x)


@op
def mish(x: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`. As in Jittor, `x` keeps its value whatever `inplace` is."""
    return F.mish(x)


@op
def relu6(x: Tensor) -> Tensor:
    """`x` moved into [0, 6]."""
    return F.relu6(x)


@op
def leaky_relu(x: Tensor, scale: float = 0.01) -> Tensor:
    """`x` where it is positive, else `x * scale`."""
    return F.leaky_relu(x, scale)


@op
def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x` where it is positive, else `alpha * (exp(x) - 1)`."""
    return F.elu(x, alpha)


@op
def hardtanh(x: Tensor, min_val: float = -1, max_val: float = 1) -> Tensor:
    """`x` moved into [min_val, max_val]."""
    return F.hardtanh(x, min_val, max_val)


@method
def log_sigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`."""
    return F.logsigmoid(x)


def _softmax(x: Tensor, dim: Any, log: bool) -> Tensor:
    if dim is not None and not isinstance(dim, (list, tuple)):
        return F.log_softmax(x, dim) if log else F.softmax(x, dim)
    logs = x - x.logsumexp(dim or range(x.ndim), True)
    return logs if log else logs.exp()


@method
def softmax(x: Tensor, dim: Any = None, log: bool = False) -> Tensor:
    """Exponentials that add up to 1 over `dim`, which is by default all dimensions."""
    return _softmax(x, dim, log)


@method
def log_softmax(x: Tensor, dim: Any = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _softmax(x, dim, True)


@op
def matmul_transpose(a: Tensor, b: Tensor) -> Tensor:
    """`a` times `b` with its last two dimensions swapped."""
    return sf.matmul(a, sf.transpose(b, -1, -2))


bmm_transpose = matmul_transpose


@op
def embedding(input: Tensor, weight: Tensor) -> Tensor:
    """The rows of `weight` that `input` lists."""
    return F.embedding(input, weight)


@op
def dropout(x: Tensor, p: float = 0.5, is_train: bool = False) -> Tensor:
    """If `is_train`, zero each element with chance `p` and scale the rest up."""
    return F.dropout(x, p, is_train)


@op
def dropout2d(x: Tensor, p: float = 0.5, is_train: bool = False) -> Tensor:
    """`dropout` of whole planes."""
    return x * F.dropout(x.new_ones((*x.shape[:-2], 1, 1)), p, is_train)


@op
def droppath(x: Tensor, p: float = 0.5, is_train: bool = False) -> Tensor:
    """`dropout` of whole samples."""
    return x * F.dropout(x.new_ones((len(x), *[1] * (x.ndim - 1))), p, is_train)


@op
def pad(x: Tensor, padding: Any, mode: str = "constant", value: float = 0) -> Tensor:
    """Pad the last dimensions, last first, by 'constant', 'replicate', 'reflect' or 'circular'."""
    return F.pad(x, padding, mode, value if mode == "constant" else None)


def _per_channel(x: Tensor, value: Any, shape: Any = None) -> Any:
    """A norm's weight or bias may also be a number."""
    if value is None or isinstance(value, Tensor):
        return value
    return x.new_full([x.size(1)] if shape is None else shape, value)


@op
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Any = 1,
    bias: Any = 0,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Each channel normalised by given statistics. As in Jittor, only the module can train."""
    if training:
        raise unsupported("", "training", False, training)
    statistics = sf.detach(running_mean), sf.detach(running_var)
    affine = _per_channel(x, weight), _per_channel(x, bias)
    return F.batch_norm(x, *statistics, *affine, False, momentum, eps)


@op
def instance_norm(
    x: Tensor,
    running_mean: None = None,
    running_var: None = None,
    weight: Any = 1,
    bias: Any = 0,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Each channel of each sample normalised. There are no running statistics."""
    if running_mean is not None or running_var is not None:
        raise unsupported("", "the running statistics", None, "a Var")
    return F.group_norm(x, x.size(1), _per_channel(x, weight), _per_channel(x, bias), eps)


@op
def group_norm(
    x: Tensor, num_groups: int, weight: Any = 1, bias: Any = 0, eps: float = 1e-5
) -> Tensor:
    """Each group of channels of each sample normalised."""
    return F.group_norm(x, num_groups, _per_channel(x, weight), _per_channel(x, bias), eps)


@op
def layer_norm(
    x: Tensor, normalized_shape: Any, weight: Any = 1, bias: Any = 0, eps: float = 1e-5
) -> Tensor:
    """Normalised over the last dimensions."""
    affine = (_per_channel(x, each, normalized_shape) for each in (weight, bias))
    return F.layer_norm(x, normalized_shape, *affine, eps=eps)  # type: ignore[misc]


def _resize(
    img: Tensor,
    size: Any,
    mode: str = "nearest",
    align_corners: bool = False,
    tf_mode: bool = False,
) -> Tensor:
    """Images of another size, by 'nearest', 'bilinear', 'bicubic' or 'area'."""
    if tf_mode:
        raise unsupported("", "tf_mode", False, tf_mode)
    return F.interpolate(img, size, None, mode, align_corners or None)


resize = upsample = op(_resize, "resize")


@op
def interpolate(
    X: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "bilinear",
    align_corners: bool = False,
    tf_mode: bool = False,
) -> Tensor:
    """`resize` to a size or by a factor; by default it is bilinear."""
    if scale_factor is not None:
        factors = scale_factor if isinstance(scale_factor, (list, tuple)) else [scale_factor] * 2
        factors = [_checks.number("", "scale_factor", each) for each in factors]
        size = [int(X.size(dim - len(factors)) * each) for dim, each in enumerate(factors)]
    return _resize(X, size, mode, align_corners, tf_mode)


@op
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """`input` read at the places in `grid`, which run from -1 to 1."""
    return F.grid_sample(input, grid, mode, padding_mode, align_corners)

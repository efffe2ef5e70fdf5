"""Ways to fill parameters. Each writes in place, outside autograd, and returns its tensor."""

import math

import surefoot as sf
from surefoot import Generator, Tensor, _checks, errors

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ["linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = {
    **dict.fromkeys(_LINEAR, 1.0),
    "sigmoid": 1.0,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def _values(call: str, tensor: Tensor) -> Tensor:
    """Return an alias of `tensor` that autograd does not watch."""
    return _checks.instance(call, "tensor", tensor, Tensor).detach()


def _shape(call: str, tensor: Tensor, least: int, most: float = math.inf) -> tuple[int, ...]:
    shape = tuple(_values(call, tensor).shape)
    if not least <= len(shape) <= most:
        allowed = f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise errors.ValueError(
            f"{call}: tensor must have {least if least == most else allowed} dimensions, "
            f"got shape {shape}"
        )
    return shape


def _calculate_fan_in_and_fan_out(tensor: Tensor, call: str = "init") -> tuple[int, int]:
    outputs, inputs, *window = _shape(call, tensor, 2)
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str, call: str = "init") -> int:
    mode = _checks.choice(call, "mode", str(mode).lower(), ("fan_in", "fan_out"))
    return _calculate_fan_in_and_fan_out(tensor, call)[mode == "fan_out"]


def _gain(call: str, nonlinearity: str, name: str, slope: float | None) -> float:
    if _checks.choice(call, "nonlinearity", nonlinearity, [*_GAINS, "leaky_relu"]) in _GAINS:
        return _GAINS[nonlinearity]
    slope = 0.01 if slope is None else _checks.number(call, name, slope, -math.inf)
    return math.sqrt(2 / (1 + slope * slope))


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that makes up for `nonlinearity`; `param` is the slope of 'leaky_relu'."""
    return _gain("calculate_gain", nonlinearity, "param", param)


@_checks.speaking_as("constant_")
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    _values("constant_", tensor).fill_(val)
    return tensor


@_checks.speaking_as("ones_")
def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    _values("ones_", tensor).fill_(1)
    return tensor


@_checks.speaking_as("zeros_")
def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    _values("zeros_", tensor).zero_()
    return tensor


@_checks.speaking_as("uniform_")
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly from [a, b)."""
    _values("uniform_", tensor).uniform_(a, b, generator=generator)
    return tensor


@_checks.speaking_as("normal_")
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from a normal distribution."""
    _values("normal_", tensor).normal_(mean, std, generator=generator)
    return tensor


def _bound(name: str, value: float) -> float:
    if isinstance(value, float) and math.isinf(value):
        return value
    return _checks.number("trunc_normal_", name, value, -math.inf)


@_checks.speaking_as("trunc_normal_")
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    values = _values("trunc_normal_", tensor)
    scale = _checks.number("trunc_normal_", "std", std) * math.sqrt(2)
    mean = _checks.number("trunc_normal_", "mean", mean, -math.inf)
    a, b = _bound("a", a), _bound("b", b)
    if not a <= b:
        raise errors.ValueError(f"trunc_normal_: a must be at most b ({b}), got {a}")
    # Inverts the distribution function, in float64 and short of its ends, where it is infinite.
    edge = 1 - 2**-53
    low, high = (math.erf((limit - mean) / scale) if scale else 0.0 for limit in (a, b))
    draws = sf.empty_like(values, dtype=sf.float64).uniform_(low, high, generator=generator)
    values.copy_((draws.clamp(-edge, edge).erfinv() * scale + mean).clamp(a, b))
    return tensor


@_checks.speaking_as("eye_")
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity."""
    rows, columns = _shape("eye_", tensor, 2, 2)
    tensor.detach().copy_(sf.eye(rows, columns, dtype=tensor.dtype, device=tensor.device))
    return tensor


@_checks.speaking_as("dirac_")
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass on as many of each group's input channels as it can."""
    outputs, inputs, *window = _shape("dirac_", tensor, 3, 5)
    per_group, rest = divmod(outputs, _checks.integer("dirac_", "groups", groups, 1))
    if rest:
        raise errors.ValueError(
            f"dirac_: groups must divide the {outputs} output channels, got {groups}"
        )
    values = tensor.detach().zero_()
    if values.numel() == 0:
        return tensor
    centre = [size // 2 for size in window]
    for output in range(outputs):
        if output % per_group < inputs:
            values[(output, output % per_group, *centre)] = 1
    return tensor


@_checks.speaking_as("sparse_")
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draw a matrix from a normal distribution and zero the fraction `sparsity` of each column."""
    rows, columns = _shape("sparse_", tensor, 2, 2)
    zeros = math.ceil(rows * _checks.number("sparse_", "sparsity", sparsity, 0, 1))
    values = normal_(tensor, 0.0, std, generator).detach()
    dropped = sf.zeros(rows, columns, dtype=sf.bool)
    for column in range(columns):
        dropped[sf.randperm(rows, generator=generator)[:zeros], column] = True
    values.masked_fill_(sf.empty_like(values, dtype=sf.bool).copy_(dropped), 0)
    return tensor


def _xavier_std(call: str, tensor: Tensor, gain: float) -> float:
    fans = sum(_calculate_fan_in_and_fan_out(tensor, call))
    return _checks.number(call, "gain", gain) * math.sqrt(2 / max(fans, 1))


def _kaiming_std(call: str, tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fan = _calculate_correct_fan(tensor, mode, call)
    return _gain(call, nonlinearity, "a", a) / math.sqrt(max(fan, 1))


@_checks.speaking_as("xavier_uniform_")
def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw uniformly, with standard deviation `gain * sqrt(2 / (fan_in + fan_out))`."""
    bound = math.sqrt(3) * _xavier_std("xavier_uniform_", tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


@_checks.speaking_as("xavier_normal_")
def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with standard deviation `gain * sqrt(2 / (fan_in + fan_out))`."""
    return normal_(tensor, 0.0, _xavier_std("xavier_normal_", tensor, gain), generator)


@_checks.speaking_as("kaiming_uniform_")
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with standard deviation `calculate_gain(nonlinearity, a) / sqrt(fan)`."""
    bound = math.sqrt(3) * _kaiming_std("kaiming_uniform_", tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


@_checks.speaking_as("kaiming_normal_")
def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with standard deviation `calculate_gain(nonlinearity, a) / sqrt(fan)`."""
    std = _kaiming_std("kaiming_normal_", tensor, a, mode, nonlinearity)
    return normal_(tensor, 0.0, std, generator)


@_checks.speaking_as("orthogonal_")
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw `gain` times a matrix with orthonormal rows or columns; later dimensions are merged."""
    rows, *rest = _shape("orthogonal_", tensor, 2)
    columns, gain = math.prod(rest), _checks.number("orthogonal_", "gain", gain, -math.inf)
    if not (tensor.is_floating_point() or tensor.is_complex()):
        raise errors.TypeError(
            f"orthogonal_: tensor must be floating point or complex, got {tensor.dtype}"
        )
    if rows * columns == 0 or tensor.is_meta:
        return tensor
    dtype = sf.promote_types(tensor.dtype, sf.float32)
    draws = tensor.new_empty((rows, columns), dtype=dtype).normal_(generator=generator)
    q, r = sf.linalg.qr(draws.T if rows < columns else draws)
    # With R's diagonal made positive, every orthogonal matrix is as likely as any other.
    q = q * gain * (1 - 2 * (r.diagonal().real < 0).to(dtype))
    tensor.detach().copy_((q.T if rows < columns else q).reshape(tensor.shape))
    return tensor


# The older names, and the private ones that model libraries import.
uniform, normal, constant, eye, dirac = uniform_, normal_, constant_, eye_, dirac_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
orthogonal, sparse = orthogonal_, sparse_
_no_grad_uniform_, _no_grad_normal_, _no_grad_trunc_normal_ = uniform_, normal_, trunc_normal_
_no_grad_fill_, _no_grad_zero_ = constant_, zeros_

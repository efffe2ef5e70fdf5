"""Batch normalisation by the statistics of every rank's batch together."""

from typing import Any, NamedTuple

import surefoot as sf
from surefoot import _C, Tensor, errors
from surefoot.distributed._calls import speaking_as
from surefoot.distributed.nn.functional import all_gather, all_reduce
from surefoot.nn import functional as F


class Normalised(NamedTuple):
    output: Tensor
    # These three have no history, and are float64. The variance is the biased one.
    mean: Tensor
    variance: Tensor
    total: Tensor  # of values for each channel


def require_channels(call: str, input: Tensor, *per_channel: Tensor | None) -> None:
    """Raise unless `input` is floating and (N, C, ...), and the others are (C,) on its device."""
    if not input.is_floating_point():
        raise errors.TypeError(
            f"{call}: input must have a floating-point dtype, got {input.dtype._name}"
        )
    for tensor in per_channel:
        if tensor is not None and tensor.shape != input.shape[1:2]:
            raise errors.ValueError(
                f"{call}: input must have {tensor.numel()} channels, got shape {tuple(input.shape)}"
            )
        if tensor is not None and tensor.device != input.device:
            raise errors.ValueError(
                f"{call}: input must be on the layer's device '{tensor.device}', "
                f"got '{input.device}'"
            )


def _channel_sums(values: Tensor) -> Tensor:
    """Summing the rows first keeps the work in the cache."""
    return (values.sum([*range(2, values.dim())]) if values.dim() > 2 else values).sum(0)


def _widened(input: Tensor) -> Tensor:
    return input if input.dtype is sf.float64 else input.float()


def _own_moments(input: Tensor) -> Tensor:
    """This rank's mean, biased variance and count for each channel, as rows."""
    channels = input.size(1)
    count = input.numel() // max(channels, 1)
    if count == 0:  # zeros that keep a history, so that this rank takes part in their gradient
        variance = mean = _channel_sums(input)
    elif count == 1 or sf.is_grad_enabled():
        variance, mean = sf.var_mean(input, [0, *range(2, input.dim())], correction=0)
    else:  # the tuned kernel; its output is not needed
        mean, variance = input.new_zeros(channels), input.new_zeros(channels)
        F.batch_norm(input, mean, variance, None, None, True, 1.0)
        variance = variance.double() * (1 - 1 / count)
    counts = sf.full_like(mean, count, dtype=sf.float64)
    return sf.stack([mean.double(), variance.double(), counts])


def _statistics(call: str, input: Tensor, group: Any) -> tuple[Tensor, Tensor, Tensor]:
    with speaking_as(call):
        parts = all_gather(_own_moments(_widened(input)), group)
    means, variances, counts = sf.stack(list(parts)).unbind(1)
    count = counts.detach().sum(0)
    shares = counts.detach() / count.clamp(min=1)
    mean = (means * shares).sum(0)
    # Pooled from deviations, as a mean of squares would cancel.
    return mean, ((variances + (means - mean).square()) * shares).sum(0), count


class _Normalise(sf.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: Tensor, weight: Any, bias: Any, statistics: Any, settings: Any
    ) -> Tensor:
        ctx.save_for_backward(input, weight)
        ctx.statistics, ctx.settings = statistics, settings
        mean, variance = (each.to(_widened(input).dtype) for each in statistics[:2])
        return F.batch_norm(input, mean, variance, weight, bias, False, 0.0, settings[1])

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        (input, weight), (call, eps, group) = ctx.saved_tensors, ctx.settings
        # A gradient of this gradient needs the statistics as functions of the input.
        is_recorded = sf.is_grad_enabled() and input.requires_grad
        mean, variance, count = _statistics(call, input, group) if is_recorded else ctx.statistics
        x, grad = _widened(input), _widened(grads[0])

        def column(values: Tensor) -> Tensor:
            return values.to(x.dtype).view(len(values), *[1] * (x.dim() - 2))

        inverse = (variance + eps).rsqrt()
        of_bias = _channel_sums(grad)
        of_weight = _channel_sums(grad * (x - column(mean))) * inverse
        of_input = None
        if ctx.needs_input_grad[0]:
            with speaking_as(call):
                totals = all_reduce(sf.stack([of_bias.double(), of_weight]), group=group)
            shift, slope = totals / count.clamp(min=1)
            centred = grad - column(shift) - (x - column(mean)) * column(slope * inverse)
            of_input = centred * column(inverse if weight is None else inverse * weight)
        needed = ctx.needs_input_grad
        return (
            of_input,
            of_weight if needed[1] else None,
            of_bias if needed[2] else None,
            None,
            None,
        )


def normalise(
    call: str, input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, group: Any
) -> Normalised:
    """The ranks' batches may differ in size, and be empty. It takes one exchange each way."""
    if _C._is_recording():
        raise errors.NotImplementedError(
            f"{call}: a graph cannot exchange statistics between ranks; train eagerly"
        )
    with sf.no_grad():
        statistics = _statistics(call, input, group)
    output = _Normalise.apply(input, weight, bias, statistics, (call, eps, group))
    return Normalised(output, *statistics)

"""Batch normalisation."""

from collections.abc import Mapping
from typing import Any, ClassVar

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules._weights import add_parameters, reset_identity
from surefoot.nn.modules.lazy import LazyModuleMixin
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import is_lazy

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "SyncBatchNorm",
]

_PER_CHANNEL = ("weight", "bias", "running_mean", "running_var")


class _NormBase(Module):
    """A scale, a shift and running statistics for each channel."""

    _version = 2
    _saved_since_version: ClassVar[Mapping[str, int]] = {"num_batches_tracked": 2}
    _ranks: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.num_features = check.integer("num_features", num_features, 0)
        self.eps = check.number("eps", eps)
        self.momentum = None if momentum is None else check.real("momentum", momentum)
        self.affine = check.flag("affine", affine)
        self.track_running_stats = check.flag("track_running_stats", track_running_stats)
        shape = (self.num_features,)
        scale = shape if affine else None
        shift = scale if check.flag("bias", bias) else None
        add_parameters(self, device, dtype, weight=scale, bias=shift)
        with _checks.speaking_as(check.call):
            statistics = {
                "running_mean": sf.zeros(shape, device=device, dtype=dtype),
                "running_var": sf.ones(shape, device=device, dtype=dtype),
                "num_batches_tracked": sf.zeros((), device=device, dtype=sf.int64),
            }
        for name, tensor in statistics.items():
            self.register_buffer(name, tensor if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget every batch seen so far."""
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Forget the running statistics, and set the weight to 1 and the bias to 0."""
        self.reset_running_stats()
        reset_identity(self.weight, self.bias)

    def _check_input_dim(self, input: Tensor) -> None:
        if not isinstance(input, Tensor) or input.dim() not in self._ranks:
            Check(self).rank(input, *self._ranks)

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    """Normalises each channel: by the batch in training, by running statistics in evaluation.

    A `momentum` of None makes the running statistics a plain mean over all batches.
    """

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, count = self.running_mean, self.running_var, None
        if self.training and self.track_running_stats:
            count = self.num_batches_tracked
        elif self.training:
            mean = variance = None
        momentum = self.momentum
        if momentum is None and count is not None and mean is not None and _C._is_recording():
            return self._average_in_graph(input, count)
        if momentum is None:
            momentum = 0.0 if count is None or count.is_meta else 1 / (count.item() + 1)
        output = self._normalise(input, mean, variance, momentum)
        # Counted last, so that a refused batch leaves no trace.
        if count is not None:
            count.add_(1)
        return output

    def _average_in_graph(self, input: Tensor, count: Tensor) -> Tensor:
        """A graph cannot read the count, so the batch's share is a tensor."""
        running = self.running_mean, self.running_var
        mean, variance = (each.clone() for each in running)
        output = self._normalise(input, mean, variance, 1.0)
        share = count.add_(1).to(sf.promote_types(mean.dtype, sf.float32)).reciprocal()
        for each, fresh in zip(running, (mean, variance), strict=True):
            each.add_((fresh - each) * share)
        return output

    def _normalise(
        self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor:
        use_batch = self.training or mean is None
        return F.batch_norm(
            input, mean, variance, self.weight, self.bias, use_batch, momentum, self.eps
        )


class _LazyNormBase(LazyModuleMixin, _NormBase):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self._defer(*_PER_CHANNEL)

    def _channel_dim(self) -> int:
        return 1

    def initialize_parameters(self, input: Tensor) -> None:
        """Shape and fill the tensors to suit `input`, unless they have been loaded."""
        self._check_input_dim(input)
        tensors = (getattr(self, name) for name in _PER_CHANNEL)
        loaded = (len(t) for t in tensors if t is not None and not is_lazy(t))
        self.num_features = next(loaded, input.shape[self._channel_dim()])
        self._materialize(**dict.fromkeys(_PER_CHANNEL, (self.num_features,)))


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of each channel of (N, C) or (N, C, L)."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of each channel of (N, C, H, W)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Batch normalisation of each channel of (N, C, D, H, W)."""

    _ranks = (5,)


class LazyBatchNorm1d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm1d` that takes `num_features` from its first input."""

    cls_to_become, _ranks = BatchNorm1d, BatchNorm1d._ranks


class LazyBatchNorm2d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm2d` that takes `num_features` from its first input."""

    cls_to_become, _ranks = BatchNorm2d, BatchNorm2d._ranks


class LazyBatchNorm3d(_LazyNormBase, _BatchNorm):
    """A `BatchNorm3d` that takes `num_features` from its first input."""

    cls_to_become, _ranks = BatchNorm3d, BatchNorm3d._ranks


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation of (N, C, ...) that trains on the batches of all ranks as one.

    They may differ in size, and be empty. Without a process group it is a plain batch norm.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )
        self.process_group = _checked_group(self._get_name(), process_group)

    def _normalise(
        self, input: Tensor, mean: Tensor | None, variance: Tensor | None, momentum: float
    ) -> Tensor:
        call, group, dist = self._get_name(), self.process_group, sf.distributed
        if not (self.training and dist.is_initialized()) or input.is_meta or input.is_global:
            return super()._normalise(input, mean, variance, momentum)
        if (size := dist.get_world_size(group)) == 1:
            return super()._normalise(input, mean, variance, momentum)
        if size < 1:
            raise errors.ValueError(f"{call}: process_group must include this rank")
        from surefoot.nn.modules import _sync_norm

        _sync_norm.require_channels(call, input, self.weight, self.bias, mean, variance)
        found = _sync_norm.normalise(call, input, self.weight, self.bias, self.eps, group)
        # Only a rank with so few values need wait for the count.
        if input.numel() <= input.size(1) and (found.total == 1).any():
            raise errors.ValueError(
                f"{call}: the ranks together must have more than 1 value per channel when "
                f"training, got 1, with shape {tuple(input.shape)} here"
            )
        if mean is not None and variance is not None:
            with sf.no_grad():
                weight = (found.total > 0) * sf.full_like(found.mean, momentum)
                unbiased = found.variance * found.total / (found.total - 1)
                mean.copy_(mean.double().lerp(found.mean, weight))
                variance.copy_(variance.double().lerp(unbiased, weight))
        return found.output

    def _check_input_dim(self, input: Tensor) -> None:
        if Check(self).tensor("input", input).dim() < 2:
            raise errors.ValueError(
                f"{self._get_name()}: input must have at least 2 dimensions, "
                f"got shape {tuple(input.shape)}"
            )

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Return `module` with each batch norm replaced by one of these that shares its tensors."""
        _checks.instance("convert_sync_batchnorm", "module", module, Module)
        _checked_group("convert_sync_batchnorm", process_group)
        result = module
        if isinstance(module, _BatchNorm):
            settings = (module.eps, module.momentum, module.affine, module.track_running_stats)
            result = SyncBatchNorm(module.num_features, *settings, process_group).train(
                module.training
            )
            for name in (*_PER_CHANNEL, "num_batches_tracked"):
                setattr(result, name, getattr(module, name))
        for name, child in list(module._modules.items()):
            if child is not None:
                result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


def _checked_group(call: str, group: Any) -> Any:
    if group is None or (
        type(group) is int and group == sf.distributed.GroupMember.NON_GROUP_MEMBER
    ):
        return group
    return _checks.instance(call, "process_group", group, sf.distributed.ProcessGroup)

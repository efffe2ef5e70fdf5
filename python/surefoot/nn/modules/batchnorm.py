"""Batch normalisation."""

from collections.abc import Mapping
from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules._weights import new_parameter, reset_identity
from surefoot.nn.modules.module import Module

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d"]


class _BatchNorm(Module):
    """Normalises each channel: by the batch in training, by running statistics in evaluation.

    A `momentum` of None makes the running statistics a plain mean over all batches.
    """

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
        self.num_features = _checks.integer(self._get_name(), "num_features", num_features, 0)
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        shape = (self.num_features,)
        for name, wanted in (("weight", affine), ("bias", affine and bias)):
            self.register_parameter(name, new_parameter(shape, device, dtype) if wanted else None)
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
        if not isinstance(input, Tensor):
            raise _checks.wrong_type(self._get_name(), "input", "a Tensor", input)
        if input.dim() not in self._ranks:
            raise errors.ValueError(
                f"{self._get_name()}: input must have {' or '.join(map(str, self._ranks))} "
                f"dimensions, got shape {tuple(input.shape)}"
            )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, variance, count = self.running_mean, self.running_var, None
        if self.training and self.track_running_stats:
            count = self.num_batches_tracked
        elif self.training:
            mean = variance = None
        momentum = self.momentum
        if momentum is None:
            momentum = 0.0 if count is None else 1 / (count.item() + 1)
        use_batch = self.training or mean is None
        output = F.batch_norm(
            input, mean, variance, self.weight, self.bias, use_batch, momentum, self.eps
        )
        # Counted last, so that a refused batch leaves no trace.
        if count is not None:
            count.add_(1)
        return output

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class BatchNorm1d(_BatchNorm):
    """Batch normalisation of each channel of (N, C) or (N, C, L)."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Batch normalisation of each channel of (N, C, H, W)."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Batch normalisation of each channel of (N, C, D, H, W)."""

    _ranks = (5,)

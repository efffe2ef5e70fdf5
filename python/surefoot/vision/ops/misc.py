"""Small layers that image models share."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, nn

__all__ = ["FrozenBatchNorm2d", "StochasticDepth", "stochastic_depth"]


class FrozenBatchNorm2d(nn.Module):
    """Batch normalisation whose statistics, scale and shift are all fixed buffers."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        size = _checks.integer("FrozenBatchNorm2d", "num_features", num_features, 0)
        self.eps = _checks.number("FrozenBatchNorm2d", "eps", eps)
        fills = {"weight": 1.0, "bias": 0.0, "running_mean": 0.0, "running_var": 1.0}
        for name, fill in fills.items():
            self.register_buffer(name, sf.full((size,), fill))

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        state_dict.pop(f"{prefix}num_batches_tracked", None)  # so a BatchNorm2d's state loads
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def forward(self, x: Tensor) -> Tensor:
        with _checks.speaking_as("FrozenBatchNorm2d"):
            return nn.functional.batch_norm(
                x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.weight)}, eps={self.eps})"


def stochastic_depth(input: Tensor, p: float, mode: str, training: bool = True) -> Tensor:
    """Zero each `"row"`, or the whole `"batch"`, with probability `p`, and scale up the rest."""
    _checks.instance("stochastic_depth", "input", input, Tensor)
    kept = 1 - _checks.number("stochastic_depth", "p", p, 0, 1)
    by_row = _checks.choice("stochastic_depth", "mode", mode, ("batch", "row")) == "row"
    if kept == 1 or not _checks.flag("stochastic_depth", "training", training):
        return input
    shape = [size if by_row and dim == 0 else 1 for dim, size in enumerate(input.shape)]
    return input * (input.new_empty(shape).bernoulli_(kept) / (kept or 1))


class StochasticDepth(nn.Module):
    """`stochastic_depth` while training."""

    def __init__(self, p: float, mode: str) -> None:
        super().__init__()
        self.p = _checks.number("StochasticDepth", "p", p, 0, 1)
        self.mode = _checks.choice("StochasticDepth", "mode", mode, ("batch", "row"))

    def forward(self, input: Tensor) -> Tensor:
        return stochastic_depth(input, self.p, self.mode, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}, mode={self.mode}"

"""Losses, as functions and as modules."""

from typing import Any

import surefoot as sf
from surefoot import Tensor
from surefoot.compat.jittor._module import layer_of
from surefoot.compat.jittor._var import op
from surefoot.nn import functional as F

__all__ = [
    *("BCELoss", "BCEWithLogitsLoss", "CrossEntropyLoss", "KLDivLoss", "L1Loss", "MSELoss"),
    *("bce_loss", "binary_cross_entropy_with_logits", "cross_entropy_loss", "l1_loss", "mse_loss"),
    *("nll_loss", "smooth_l1_loss"),
]


def _pair(output: Tensor, target: Any) -> tuple[Tensor, ...]:
    """Both in one shape and float dtype."""
    target = sf.as_tensor(target)
    dtype = sf.result_type(output, target)
    dtype = dtype if dtype.is_floating_point else sf.float32
    return sf.broadcast_tensors(output.to(dtype), target.to(dtype))


def _constant(weight: Any, like: Tensor) -> Tensor | None:
    return None if weight is None else sf.as_tensor(weight).detach().to(like.dtype)


@op
def cross_entropy_loss(
    output: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of logits, with classes along dimension 1, against labels of any dtype."""
    labels = sf.detach(target).long()
    if labels.numel() * output.size(1) == output.numel():
        labels = labels.reshape(len(output), *output.shape[2:])
    ignored = -100 if ignore_index is None else ignore_index
    loss = F.cross_entropy(
        output, labels, _constant(weight, output), ignore_index=ignored, reduction=reduction
    )
    return loss.reshape(target.shape) if reduction == "none" else loss


@op
def nll_loss(
    output: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each label."""
    weight = _constant(weight, output)
    rows = output[None] if output.ndim == 1 else output
    return F.nll_loss(rows, target, weight, ignore_index=ignore_index, reduction=reduction)


@op
def mse_loss(output: Tensor, target: Any, reduction: str = "mean") -> Tensor:
    """The squared difference."""
    output, target = _pair(output, target)
    return F.mse_loss(output, target, reduction=reduction)


@op
def l1_loss(output: Tensor, target: Any) -> Tensor:
    """The mean absolute difference."""
    output, target = _pair(output, target)
    return F.l1_loss(output, target)


@op
def smooth_l1_loss(y_true: Tensor, y_pred: Tensor, reduction: str = "mean") -> Tensor:
    """Half the squared difference up to 1, and linear beyond."""
    y_true, y_pred = _pair(y_true, y_pred)
    return F.smooth_l1_loss(y_pred, y_true, reduction=reduction)


@op
def bce_loss(output: Tensor, target: Any, weight: Any = None, size_average: bool = True) -> Any:
    """The mean or summed binary cross-entropy of probabilities, each taken as at least 1e-20."""
    output, target = _pair(output, target)
    yes, no = (each.clamp(min=1e-20).log() for each in (output, 1 - output))
    loss = -(target * yes + (1 - target) * no) * (1 if weight is None else weight)
    return loss.mean() if size_average else loss.sum()


@op
def binary_cross_entropy_with_logits(
    output: Tensor,
    target: Tensor,
    weight: Any = None,
    pos_weight: Any = None,
    size_average: bool = True,
) -> Tensor:
    """The mean or summed binary cross-entropy of logits."""
    return F.binary_cross_entropy_with_logits(
        output,
        sf.as_tensor(target).to(output.dtype),
        _constant(weight, output),
        reduction="mean" if size_average else "sum",
        pos_weight=_constant(pos_weight, output),
    )


@op
def kl_div(input: Tensor, target: Tensor, reduction: str = "mean", log_target: bool = False) -> Any:
    """The divergence of `target` from the log-probabilities `input`."""
    if reduction == "mean":
        return F.kl_div(input, target, reduction="none", log_target=log_target).mean()
    return F.kl_div(input, target, reduction=reduction, log_target=log_target)


CrossEntropyLoss = layer_of(cross_entropy_loss, "CrossEntropyLoss", __name__)
MSELoss = layer_of(mse_loss, "MSELoss", __name__)
L1Loss = layer_of(l1_loss, "L1Loss", __name__)
BCELoss = layer_of(bce_loss, "BCELoss", __name__)
BCEWithLogitsLoss = layer_of(binary_cross_entropy_with_logits, "BCEWithLogitsLoss", __name__)
KLDivLoss = layer_of(kl_div, "KLDivLoss", __name__)

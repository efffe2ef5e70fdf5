"""Averages of a model's weights over training: stochastic weight averaging and moving averages."""

import copy
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.batchnorm import _BatchNorm
from surefoot.nn.modules.module import Module
from surefoot.optim.lr_scheduler import LRScheduler
from surefoot.optim.optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

_Average = Callable[[Tensor, Tensor, Any], Tensor]
_MultiAverage = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def _moving_mean(decay: float, mean: Tensor, new: Tensor, count: Any) -> Tensor:
    return decay * mean + (1 - decay) * new


def _plain_mean(mean: Tensor, new: Tensor, count: Tensor | int) -> Tensor:
    return mean + (new - mean) / (count + 1)


def _update_all(
    average: _Average, means: Sequence[Tensor], news: Sequence[Tensor], count: Any
) -> None:
    with sf.no_grad():
        for mean, new in zip(means, news, strict=True):
            mean.copy_(average(mean, new, count))


def get_ema_avg_fn(decay: float = 0.999) -> _Average:
    """Return an `avg_fn` for the exponential moving average."""
    return functools.partial(_moving_mean, _checks.number("get_ema_avg_fn", "decay", decay, 0, 1))


def get_swa_avg_fn() -> _Average:
    """Return an `avg_fn` that weighs all models equally."""
    return _plain_mean


def get_ema_multi_avg_fn(decay: float = 0.999) -> _MultiAverage:
    """Return a `multi_avg_fn` for the exponential moving average."""
    decay = _checks.number("get_ema_multi_avg_fn", "decay", decay, 0, 1)
    return functools.partial(_update_all, get_ema_avg_fn(decay))


def get_swa_multi_avg_fn() -> _MultiAverage:
    """Return a `multi_avg_fn` that weighs all models equally."""
    return functools.partial(_update_all, _plain_mean)


class AveragedModel(Module):
    """A copy of `model`, in `module`, whose parameters average those given to `update_parameters`.

    `avg_fn(mean, new, count)` returns one new mean; `multi_avg_fn(means, news, count)` updates all
    in place. Buffers are averaged under `use_buffers`, and otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: _Average | None = None,
        multi_avg_fn: _MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        call = "AveragedModel"
        _checks.instance(call, "model", model, Module)
        if avg_fn is not None and multi_avg_fn is not None:
            raise errors.ValueError(f"{call}: give only one of avg_fn and multi_avg_fn")
        for name, function in (("avg_fn", avg_fn), ("multi_avg_fn", multi_avg_fn)):
            if function is not None and not callable(function):
                raise _checks.wrong_type(call, name, "callable", function)
        self.avg_fn, self.multi_avg_fn = avg_fn, multi_avg_fn
        self.use_buffers = _checks.flag(call, "use_buffers", use_buffers)
        with _checks.speaking_as(call):
            self.register_buffer("n_averaged", sf.tensor(0, device=device))
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the averaged model."""
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Add the current weights of `model` to the average."""
        call = "AveragedModel.update_parameters"
        _checks.instance(call, "model", model, Module)
        ours, theirs = (
            [t.detach() for t in (*m.parameters(), *m.buffers())] for m in (self.module, model)
        )
        wanted, got = ([tuple(tensor.shape) for tensor in side] for side in (ours, theirs))
        if wanted != got:
            raise errors.ValueError(
                f"{call}: model must have tensors of shapes {wanted}, got {got}"
            )
        theirs = [new.to(mean.device) for mean, new in zip(ours, theirs, strict=True)]
        # The tensors before this place are averaged, and the rest are copied.
        split = len(ours) if self.use_buffers else len(list(self.module.parameters()))
        split = split if self.n_averaged else 0
        with sf.no_grad():
            if split:
                update = self.multi_avg_fn or functools.partial(
                    _update_all, self.avg_fn or _plain_mean
                )
                update(ours[:split], theirs[:split], self.n_averaged)
            for mean, new in zip(ours[split:], theirs[split:], strict=True):
                mean.copy_(new)
            self.n_averaged.add_(1)


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Compute the statistics of each batch norm afresh, from one pass over `loader`.

    A batch that is a list or a tuple has the model's input first.
    """
    _checks.instance("update_bn", "model", model, Module)
    if not isinstance(loader, Iterable):
        raise _checks.wrong_type("update_bn", "loader", "an iterable of batches", loader)
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    if not momenta:
        return
    modes = {module: module.training for module in model.modules()}
    saved = [(buffer, buffer.clone()) for norm in momenta for buffer in norm.buffers()]
    with sf.no_grad():
        try:
            model.train()
            for norm in momenta:
                norm.reset_running_stats()
                norm.momentum = None
            for batch in loader:
                batch = batch[0] if isinstance(batch, (list, tuple)) else batch
                model(batch if device is None else batch.to(device))
        except BaseException:
            for buffer, before in saved:
                buffer.copy_(before)
            raise
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum
            for module, mode in modes.items():
                module.training = mode


class SWALR(LRScheduler):
    """Moves the rate to `swa_lr` over `anneal_epochs` steps, by "cos" or "linear", and holds it."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        call = self._attach(optimizer, last_epoch)
        targets = self._numbers("swa_lr", swa_lr)
        self._anneal_strategy = _checks.choice(
            call, "anneal_strategy", anneal_strategy, ("cos", "linear")
        )
        self.anneal_epochs = _checks.integer(call, "anneal_epochs", anneal_epochs, 0)
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        super().__init__(optimizer, last_epoch)

    def _left(self, step: int) -> float:
        done = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return (1 + math.cos(math.pi * done)) / 2 if self._anneal_strategy == "cos" else 1 - done

    def get_lr(self) -> list[Any]:
        now, before = self._left(self._step_count - 1), self._left(self._step_count - 2)
        ratio = now / before if before else 0.0
        return [g["swa_lr"] + (g["lr"] - g["swa_lr"]) * ratio for g in self.optimizer.param_groups]

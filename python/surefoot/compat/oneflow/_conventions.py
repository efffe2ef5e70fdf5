"""The names that OneFlow adds to modules that Surefoot has."""

import functools

import surefoot
from surefoot import Tensor, amp, nn, optim
from surefoot.compat.oneflow import _amp, _optim, _parallel, _stages, _warmup
from surefoot.nn.graph._training import clip_groups


def adopt() -> None:
    """Add them, and let `numpy()` read a tensor that requires a gradient, as in `loss.numpy()`."""
    Tensor.numpy = functools.partialmethod(Tensor.numpy, force=True)  # type: ignore[assignment, method-assign]
    optim.Optimizer.clip_grad = clip_groups  # type: ignore[attr-defined]
    for name in "to_global", "local_to_global", "global_to_global", "to_local":
        setattr(surefoot, name, getattr(Tensor, name))
    vars(optim).update(LAMB=_optim.LAMB)
    vars(optim.lr_scheduler).update(CosineDecayLR=_optim.CosineDecayLR)
    vars(optim.lr_scheduler).update(WarmupLR=_warmup.WarmupLR, WarmUpLR=_warmup.WarmupLR)
    vars(amp).update(GradScaler=_amp.GradScaler, StaticGradScaler=_amp.StaticGradScaler)
    vars(nn.parallel).update(DistributedDataParallel=_parallel.DistributedDataParallel)
    vars(nn.graph).update(GraphModule=_stages.GraphModule)
    nn.Module.to = _stages.also_to_settings(nn.Module.to)  # type: ignore[method-assign]

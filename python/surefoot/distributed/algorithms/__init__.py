"""Ways to train that build on the collectives."""

from surefoot.distributed.algorithms import ddp_comm_hooks as ddp_comm_hooks
from surefoot.distributed.algorithms.join import Join, Joinable, JoinHook

__all__ = ["Join", "JoinHook", "Joinable"]

"""Keeping one rank's copy of a module in step with the others."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, errors
from surefoot import distributed as dist
from surefoot.distributed._buckets import broadcast_all
from surefoot.distributed._calls import speaking_as
from surefoot.distributed.algorithms.join import JoinHook
from surefoot.nn.modules.batchnorm import SyncBatchNorm
from surefoot.nn.modules.module import Module
from surefoot.nn.parallel._reducer import CALL, Reducer, Settings
from surefoot.nn.parameter import Parameter, is_lazy

_Named = list[tuple[str, Tensor]]
# What a rank that has not joined says of its next step.
_ACTIVE, _BUFFERS, _GRADIENTS = 1, 2, 4
_numbers = itertools.count(1)


class Replica:
    """All the communication of a `DistributedDataParallel`. Making one communicates nothing."""

    def __init__(self, module: Module, ignored: Collection[str], settings: Settings) -> None:
        self.module, self.ignored, self.settings = module, ignored, settings
        self.group = settings.group
        self.rank, self.size = dist.get_rank(self.group), dist.get_world_size(self.group)
        for name, tensor in self._parameters() + self._buffers():
            if is_lazy(tensor) or tensor.is_meta:
                remedy = "call the module once" if is_lazy(tensor) else "move it off 'meta'"
                raise errors.ValueError(
                    f"{CALL}: module must have data, but {name!r} has none; {remedy} first"
                )
        # Buckets that leave at different moments on different ranks would cross its collectives.
        if settings.finds_unused and any(isinstance(m, SyncBatchNorm) for m in module.modules()):
            settings.holds_buckets = True
        self._known = {id(p): p for _, p in self._parameters()}
        self.reducer = Reducer([p for p in self._known.values() if p.requires_grad], settings)

    def _parameters(self) -> _Named:
        return [entry for entry in self.module.named_parameters() if entry[0] not in self.ignored]

    def _buffers(self) -> _Named:
        return [entry for entry in self.module.named_buffers() if entry[0] not in self.ignored]

    def has_buffers(self) -> bool:
        return bool(self._buffers())

    def copy_state(self, source: int, with_buffers: bool) -> None:
        """Check that the ranks' tensors are alike, and give them the values of rank `source`."""
        parameters, buffers = self._parameters(), self._buffers() if with_buffers else []
        with speaking_as(CALL):
            self._require_alike(parameters, buffers)
            broadcast_all([tensor for _, tensor in parameters + buffers], source, self.group)

    def copy_buffers(self, source: int) -> None:
        with speaking_as(CALL):
            broadcast_all([buffer for _, buffer in self._buffers()], source, self.group)

    def _require_alike(self, parameters: _Named, buffers: _Named) -> None:
        own = (
            [(name, _kind(p) + ", frozen" * (not p.requires_grad)) for name, p in parameters],
            [(name, _kind(buffer)) for name, buffer in buffers],
        )
        everyone: list[Any] = [None] * self.size
        dist.all_gather_object(everyone, own, group=self.group)
        ranks = dist.get_process_group_ranks(self.group)
        for rank, theirs in zip(ranks, everyone, strict=True):
            for role, *lists in zip(("parameter", "buffer"), theirs, everyone[0], strict=True):
                for pair in itertools.zip_longest(*lists):
                    if None in pair or pair[0][1] != pair[1][1]:
                        got, wanted = (f"{e[0]!r} ({e[1]})" if e else "no more" for e in pair)
                        raise errors.ValueError(
                            f"{CALL}: module must have the same {role}s on every rank, but rank "
                            f"{rank} has {got} where rank {ranks[0]} has {wanted}"
                        )

    def follow_module(self, copies_new: bool) -> None:
        """Take in the parameters that have been added, thawed or converted since the last step."""
        kinds = self.reducer.kinds
        # `functional_call` lends a module plain tensors for a while.
        present = [entry for entry in self._parameters() if isinstance(entry[1], Parameter)]
        if all(
            kinds.get(id(p)) == (p.dtype, p.shape, p.device)
            for _, p in present
            if p.requires_grad or id(p) in kinds
        ):
            return
        with speaking_as(CALL):
            self._require_alike(present, [])
            if copies_new:
                broadcast_all([p for _, p in present if id(p) not in self._known], 0, self.group)
        self._known = {id(p): p for _, p in present}
        self.reducer.release()
        trained = [p for _, p in present if p.requires_grad or id(p) in kinds]
        self.reducer = Reducer(trained, self.settings)

    def _gather(self, own: int) -> list[int]:
        numbers = sf.tensor([own * (rank == self.rank) for rank in range(self.size)], device="cpu")
        with speaking_as(CALL):
            dist.all_reduce(numbers, group=self.group)
        return list(numbers.tolist())

    def draw_number(self) -> int:
        """Take a number that is the same on every rank, and new in the group."""
        self.settings.number = self._gather(next(_numbers))[0]
        return self.settings.number

    def announce(self, buffers: bool, gradients: bool, divides_by_all: bool) -> int:
        """Tell the ranks that have joined what this step sends. Return the last that has not."""
        plans = self._gather(_ACTIVE | _BUFFERS * buffers | _GRADIENTS * gradients)
        return self._count_in(plans, divides_by_all)

    def _count_in(self, plans: Sequence[int], divides_by_all: bool) -> int:
        active = [rank for rank, plan in enumerate(plans) if plan]
        self.reducer.divisor = self.size if divides_by_all else len(active)
        return active[-1]

    def stand_in(self, divides_by_all: bool) -> None:
        """Match one step of the ranks that have not joined."""
        plans = self._gather(0)
        source = self._count_in(plans, divides_by_all)
        if plans[source] & _BUFFERS:
            self.copy_buffers(source)
        if plans[source] & _GRADIENTS:
            self.reducer.stand_in()

    def last_of(self, is_among: bool) -> int:
        """The highest rank that says so."""
        return max(rank for rank, said in enumerate(self._gather(is_among)) if said)


class ReplicaJoinHook(JoinHook):
    """Adds zeros to the averages of the other ranks, and at the end takes the last one's model."""

    def __init__(self, wrapper: Any) -> None:
        self._wrapper = wrapper
        self._own_gradients: list[tuple[Tensor, Tensor | None]] | None = None

    def main_hook(self) -> None:
        replica = self._wrapper._connect()
        if self._own_gradients is None:
            self._own_gradients = [(p, p.grad) for p in replica.reducer.parameters]
        replica.stand_in(self._wrapper._divides_by_all)

    def post_hook(self, is_last_joiner: bool) -> None:
        # The averages served a sharded optimizer, and must not add to the next epoch's first step.
        for parameter, gradient in self._own_gradients or ():
            parameter.grad = gradient
        self._own_gradients = None
        replica = self._wrapper._connect()
        replica.copy_state(replica.last_of(is_last_joiner), self._wrapper.forward_sync_buffers)
        self._wrapper.require_forward_param_sync = True


def _kind(tensor: Tensor) -> str:
    return f"{tensor.dtype._name}, shape {tuple(tensor.shape)}"

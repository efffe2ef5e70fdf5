"""Training loops that some ranks leave before others."""

import abc
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import _checks, errors
from surefoot import distributed as dist
from surefoot.distributed._calls import speaking_as
from surefoot.nn.parallel.distributed import DistributedDataParallel

__all__ = ["Join", "JoinHook", "Joinable"]


class JoinHook:
    """What a rank does for one `Joinable` once it has left the loop."""

    def main_hook(self) -> None:
        """Match the collectives of one iteration of the ranks that are still in it."""

    def post_hook(self, is_last_joiner: bool) -> None:
        """Finish, once all have left. `is_last_joiner` says that no rank left after this one."""


class Joinable(abc.ABC):
    """Something that calls collectives in each iteration, after `Join.notify_join_context`."""

    _join: "Join | None" = None

    @abc.abstractmethod
    def join_hook(self, **kwargs: Any) -> JoinHook:
        """Return its hook, given the keyword arguments of `Join`."""

    @property
    @abc.abstractmethod
    def join_device(self) -> sf.device:
        """The device of its tensors."""

    @property
    @abc.abstractmethod
    def join_process_group(self) -> Any:
        """The group of its collectives."""


Joinable.register(DistributedDataParallel)


class Join:
    """A context whose end a rank waits at, matching the collectives of those that have more input.

    `joinables` are in the order in which an iteration uses them. With `throw_on_early_termination`,
    all ranks raise as soon as one has left, as they must if the loop has other collectives too.
    """

    def __init__(
        self,
        joinables: Sequence[Joinable],
        enable: bool = True,
        throw_on_early_termination: bool = False,
        **kwargs: Any,
    ) -> None:
        if not isinstance(joinables, (list, tuple)):
            raise _checks.wrong_type("Join", "joinables", "a list", joinables)
        if not joinables:
            raise errors.ValueError("Join: joinables must not be empty")
        for joinable in joinables:
            _checks.instance("Join", "each of joinables", joinable, Joinable)  # type: ignore[type-abstract]
        groups = [joinable.join_process_group for joinable in joinables]
        groups = [dist.group.WORLD if group is None else group for group in groups]
        if any(group is not groups[0] for group in groups):
            raise errors.ValueError("Join: joinables must all have one process group")
        self._joinables, self._group = list(joinables), groups[0]
        self._is_enabled = _checks.flag("Join", "enable", enable)
        self._throws = _checks.flag(
            "Join", "throw_on_early_termination", throw_on_early_termination
        )
        self._hooks = [joinable.join_hook(**kwargs) for joinable in joinables]

    def __enter__(self) -> None:
        if self._is_enabled:
            for joinable in self._joinables:
                joinable._join = self

    def __exit__(self, kind: object, *exception: object) -> None:
        try:
            if self._is_enabled and kind is None:
                self._wait_for_the_rest()
        finally:
            for joinable in self._joinables:
                joinable._join = None

    def _count_active(self, is_active: bool) -> tuple[sf.Tensor, Any]:
        count = sf.tensor([float(is_active)], device="cpu")
        with speaking_as("Join"):
            return count, dist.all_reduce(count, group=self._group, async_op=True)

    def _wait_for_the_rest(self) -> None:
        is_last = True
        while True:
            count, work = self._count_active(False)
            work.wait()
            if not count.item():
                break
            if self._throws:
                raise errors.Error(f"Join: rank {dist.get_rank()} exhausted all inputs early")
            is_last = False
            for hook in self._hooks:
                hook.main_hook()
        for hook in self._hooks:
            hook.post_hook(is_last)

    @staticmethod
    def notify_join_context(joinable: Joinable) -> Any:
        """Say that this rank begins another iteration. Only the first joinable's call counts."""
        join = _checks.instance("notify_join_context", "joinable", joinable, Joinable)._join  # type: ignore[type-abstract]
        if join is None or joinable is not join._joinables[0]:
            return None
        count, work = join._count_active(True)
        work.wait()
        if join._throws and count.item() < dist.get_world_size(join._group):
            raise errors.Error("Join: at least one rank exhausted its inputs, so all ranks stop")
        return work

"""Groups of ranks, and the default group's beginning and end."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, ClassVar

from surefoot import _checks, _launch, _types, errors
from surefoot.distributed import _session
from surefoot.distributed._channel import Channel

DEFAULT_SECONDS = 1800.0


class Backend(str):
    """The name of a backend. Under each, CPU tensors travel by MPI.

    CUDA tensors travel by NCCL under "nccl", and through the host's memory under the others.
    """

    __module__ = "surefoot.distributed"

    UNDEFINED, GLOO, MPI, NCCL = "undefined", "gloo", "mpi", "nccl"
    backend_list: ClassVar[list[str]] = [UNDEFINED, GLOO, MPI, NCCL]

    def __new__(cls, name: str) -> str:  # type: ignore[misc]
        return checked_backend("Backend", name)


def checked_backend(call: str, backend: Any) -> str:
    """A name, or names by device as in "cpu:gloo,cuda:nccl", in lower case."""
    name = _checks.instance(call, "backend", backend, str).lower()
    for part in name.split(","):
        device, colon, kind = part.strip().rpartition(":")
        if kind not in Backend.backend_list or (colon and device not in ("cpu", "cuda")):
            raise errors.ValueError(
                f"{call}: backend must be 'gloo', 'mpi' or 'nccl', or pairs such as "
                f"'cpu:gloo,cuda:nccl', got {backend!r}"
            )
    return name


class ProcessGroup:
    """Ranks that communicate. `init_process_group` and `new_group` make them."""

    __module__ = "surefoot.distributed"

    _session: _session.Session
    _channel: Channel
    _ranks: tuple[int, ...]
    _backend: str
    _timeout: float
    _nccl: Any = None
    _is_destroyed = False
    group_name: str
    group_desc = "undefined"
    bound_device_id: _types.device | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise errors.TypeError("ProcessGroup: a group must come from new_group")

    def rank(self) -> int:
        """This process's rank in the group."""
        return self._channel.index

    def size(self) -> int:
        """How many ranks it has."""
        return len(self._ranks)

    def name(self) -> str:
        """The name of its backend."""
        return self._backend

    def _may_use_nccl(self) -> bool:
        return "nccl" in self._backend or self._backend == Backend.UNDEFINED

    def __repr__(self) -> str:
        return f"ProcessGroup(ranks={list(self._ranks)}, backend={self._backend!r})"

    def __deepcopy__(self, memo: object) -> "ProcessGroup":
        return self

    def __reduce__(self) -> Any:
        raise errors.TypeError("pickle: a ProcessGroup belongs to its process, and cannot be saved")


class _World:
    """The groups that exist now."""

    def __init__(self) -> None:
        self.default: ProcessGroup | None = None
        self.is_implicit = False
        self.generation = 0
        self.groups: list[ProcessGroup] = []
        self.made: Counter[tuple[int, ...]] = Counter()
        self.local: dict[tuple[int, ...], ProcessGroup] = {}


world = _World()


class _Members(type):
    @property
    def WORLD(cls) -> ProcessGroup | None:
        return world.default


class group(metaclass=_Members):
    """`group.WORLD` is the default group, or None before there is one."""

    __module__ = "surefoot.distributed"


class GroupMember(metaclass=_Members):
    """As `group`. `NON_GROUP_MEMBER` is what `new_group` gives the ranks that it leaves out."""

    __module__ = "surefoot.distributed"

    NON_GROUP_MEMBER = -100


def make_group(
    session: _session.Session, ranks: tuple[int, ...], backend: str, timeout: float, name: str = ""
) -> ProcessGroup:
    """A group of which this rank is a member. The members know it by its ranks and its `name`."""
    if not name:
        world.made[ranks] += 1
        name = str(world.made[ranks])
    made = object.__new__(ProcessGroup)
    digest = hashlib.blake2b(repr(ranks).encode(), digest_size=8).hexdigest()
    made.group_name = f"{world.generation}.{digest}.{name}"
    made._session, made._ranks, made._backend, made._timeout = session, ranks, backend, timeout
    made._channel = Channel(session.directory, made.group_name, ranks)
    world.groups.append(made)
    return made


def begin(session: _session.Session, backend: str, timeout: float) -> ProcessGroup:
    """Make the default group, without a word to the other ranks."""
    world.default = make_group(session, tuple(range(session.wire.size)), backend, timeout)
    world.default.group_desc = "default_pg"
    return world.default


def destroy(doomed: ProcessGroup, wait: bool = True) -> None:
    """End a group once its calls have finished. The default group takes all others with it."""
    ending = list(world.groups) if doomed is world.default else [doomed]
    session = doomed._session
    if session.engine.is_own() and not session.engine.is_stopped:
        for each in ending:
            session.post.withdraw_receives(each._channel)
            each._channel.close(
                f"rank {session.wire.rank} has destroyed the group without making this call"
            )
        if wait:
            session.engine.wait_until(lambda: all(each._channel.is_idle() for each in ending))
            session.report_unseen_errors()
        session.engine.carry_on()
        for each in ending:
            if each._nccl is not None:
                each._nccl.close()
    for each in ending:
        each._is_destroyed = True
        world.groups.remove(each)
    if doomed is world.default:
        generation = world.generation + 1
        world.__init__()  # type: ignore[misc]
        world.generation = generation


def default_group(call: str) -> ProcessGroup:
    if world.default is None:
        raise errors.ValueError(
            f"{call}: the default process group has not been initialized; call "
            "init_process_group first"
        )
    return world.default


def resolve(call: str, given: Any, name: str = "group") -> ProcessGroup | None:
    """The group that an argument stands for, or None if this rank is not in it."""
    if given is None:
        return default_group(call)
    if isinstance(given, int) and given == GroupMember.NON_GROUP_MEMBER:
        return None
    found = _checks.instance(call, name, given, ProcessGroup)
    if found._is_destroyed:
        raise errors.ValueError(f"{call}: {name} must exist, but it has been destroyed")
    return found


def is_launched() -> bool:
    """Whether MPI knows of other ranks."""
    if _session.current is not None:
        return True
    if (place := _launch.place()) is not None:
        return place.size > 1
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return bool(mpi.COMM_WORLD.Get_size() > 1)
    return False


def _ensure_default_group() -> ProcessGroup:
    """The default group, which is made from the launch if the script has not made it."""
    if world.default is not None:
        return world.default
    if not is_launched() and os.environ.get("WORLD_SIZE", "1") != "1" and "RANK" in os.environ:
        from surefoot.distributed._beginning import init_process_group

        init_process_group()
    else:
        session = (
            _session.join("distributed", DEFAULT_SECONDS) if is_launched() else _session.alone()
        )
        begin(session, Backend.UNDEFINED, DEFAULT_SECONDS)
    world.is_implicit = True
    return default_group("distributed")


def _local_group(ranks: Iterable[int]) -> ProcessGroup | None:
    """The one group of these ranks in this order, which its members may ask for at any time."""
    default, members = _ensure_default_group(), tuple(ranks)
    if default.rank() not in members:
        return None
    if members not in world.local:
        settings = default._backend, default._timeout
        world.local[members] = make_group(default._session, members, *settings, "local")
    return world.local[members]

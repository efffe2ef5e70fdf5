"""Making and destroying groups."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl

from surefoot import _checks, _launch, _types, errors
from surefoot.distributed import _groups, _session
from surefoot.distributed._calls import Call, agree, listed, result_of, speaking_as, spoken
from surefoot.distributed._channel import Rounds, nothing
from surefoot.distributed._errors import LAUNCH
from surefoot.distributed._groups import Backend, GroupMember, ProcessGroup, checked_backend, world
from surefoot.distributed._work import seconds_of

_CALL = "init_process_group"


def _claimed(name: str, given: Any, query: dict[str, str], is_env: bool) -> int | None:
    """The rank or the world size that the call asks for, in any of the ways that it can."""
    if given is not None and (value := _checks.integer(_CALL, name, given, -1)) != -1:
        return value
    text = query.get(name) or (os.environ.get(name.upper()) if is_env else None)
    if text is not None and not text.strip().isdecimal():
        shown = name if name in query else name.upper()
        raise errors.ValueError(f"{_CALL}: {shown} must be a whole number, got {text!r}")
    return None if text is None else int(text)


def _meeting_place(init_method: Any) -> tuple[str, dict[str, str]]:
    """A name that processes which no launcher has joined have in common, and the URL's query."""
    url = (
        "env://"
        if init_method is None
        else _checks.instance(_CALL, "init_method", init_method, str)
    )
    if not url.startswith(("env://", "tcp://", "file://")):
        raise errors.ValueError(
            f"{_CALL}: init_method must start with env://, tcp:// or file://, got {url!r}"
        )
    query = dict(parse_qsl(url.partition("?")[2]))
    if url.startswith("env://"):
        address, port = os.environ.get("MASTER_ADDR", "localhost"), os.environ.get("MASTER_PORT")
        return f"tcp://{address}:{port}" if port else "", query
    return url.partition("?")[0], query


def _device(call: str, device_id: Any) -> _types.device | None:
    if device_id is None:
        return None
    is_index = isinstance(device_id, int)
    with _checks.speaking_as(call):
        return _types.device("cuda", device_id) if is_index else _types.device(device_id)


def _require_none(call: str, name: str, value: object, reason: str) -> None:
    if value is not None:
        raise errors.NotImplementedError(f"{call}: {name} must be None, as {reason}")


def _find_session(
    place: str, rank: int | None, size: int | None, seconds: float
) -> _session.Session:
    if _groups.is_launched():
        return _session.join(_CALL, seconds)
    if size == 0:
        raise errors.ValueError(f"{_CALL}: world_size must be at least 1, got 0")
    if rank is not None and size is not None and rank >= size:
        raise errors.ValueError(f"{_CALL}: rank must be in [0, {size}), got {rank}")
    if size in (None, 1) and not rank:
        return _session.alone()
    if rank is None or size is None:
        missing = "rank" if rank is None else "world_size"
        raise errors.ValueError(
            f"{_CALL}: {missing} or {missing.upper()} must be given, as no launcher has started "
            f"this process; or {LAUNCH}"
        )
    from surefoot.distributed import _rendezvous

    return _rendezvous.join(_CALL, place, rank, size, seconds)


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: None = None,
    group_name: str = "",
    pg_options: None = None,
    device_id: _types.device | int | None = None,
) -> None:
    """Join the job's other ranks in the default group. A process on its own is a world of one.

    Under a launcher, `rank` and `world_size` must be those of the launch. Without one, the
    processes of one host that give the same `init_method` form the job. A call that waits longer
    than `timeout`, by default 30 minutes, raises. `group_name` has no effect, as in PyTorch.
    """
    if world.default is not None and not world.is_implicit:
        raise errors.ValueError(
            f"{_CALL}: the default process group exists already; call destroy_process_group first"
        )
    refusal, name, seconds, device = None, Backend.UNDEFINED, _groups.DEFAULT_SECONDS, None
    place, claimed_rank, claimed_size = "", None, None
    try:
        name = name if backend is None else checked_backend(_CALL, backend)
        seconds = seconds_of(_CALL, timeout, seconds)
        _require_none(_CALL, "store", store, "ranks find each other through MPI")
        _require_none(_CALL, "pg_options", pg_options, "the backends have no options")
        device = _device(_CALL, device_id)
        place, query = _meeting_place(init_method)
        is_env = init_method is None or init_method.startswith("env://")
        claimed_rank = _claimed("rank", rank, query, is_env)
        claimed_size = _claimed("world_size", world_size, query, is_env)
    except errors.Error as error:
        if not _groups.is_launched():
            raise
        refusal = error  # which the other ranks must learn of

    def describe(call: Call) -> Rounds:
        if refusal is not None:
            raise refusal
        for what, claimed, actual in (
            ("world_size", claimed_size, call.size),
            ("rank", claimed_rank, call.index),
        ):
            if claimed not in (None, actual):
                raise errors.ValueError(
                    f"{_CALL}: {what} must be {actual}, as this process is rank {call.index} of "
                    f"the {call.size} that MPI has joined, got {claimed}"
                )
        call.agree_on(_CALL, backend=name)
        return nothing()

    if world.default is not None and world.default.size() == 1 and claimed_size not in (None, 1):
        _groups.destroy(world.default)
    is_new = world.default is None
    default = world.default or _groups.begin(
        _find_session(place, claimed_rank, claimed_size, seconds), name, seconds
    )
    try:
        result_of(_CALL, default, describe, seconds)
    except BaseException:
        if is_new:
            _groups.destroy(default, wait=False)
        raise
    default._backend, default._timeout, default.bound_device_id = name, seconds, device
    world.is_implicit = False


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """End `group` once its calls have finished, or all groups. They can be made again."""
    if (found := _groups.resolve("destroy_process_group", group)) is not None:
        _groups.destroy(found)


def _members(call: str, ranks: Any, size: int) -> tuple[int, ...]:
    if ranks is None:
        return tuple(range(size))
    ranks = listed(call, ranks)
    if not isinstance(ranks, (list, tuple, range, set, frozenset)):
        raise _checks.wrong_type(call, "ranks", "a list of ints", ranks)
    if len(ranks) > size:
        raise errors.ValueError(f"{call}: ranks must have at most {size} items, got {len(ranks)}")
    members = tuple(_checks.integer(call, "ranks", rank) for rank in ranks)
    if len(set(members)) < len(members) or not all(0 <= rank < size for rank in members):
        raise errors.ValueError(
            f"{call}: ranks must be distinct and in [0, {size}), got {list(members)}"
        )
    return members


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: _types.device | None = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of these ranks of the world, or `GroupMember.NON_GROUP_MEMBER` on the others.

    Every rank must make the same call, unless `use_local_synchronization`.
    """
    call = spoken("new_group")
    default = _groups.default_group(call)
    settings: list[Any] = []

    def check() -> None:
        members = _members(call, ranks, default.size())
        _require_none(call, "pg_options", pg_options, "the backends have no options")
        settings.append(
            tuple(sorted(members)) if _checks.flag(call, "sort_ranks", sort_ranks) else members
        )
        if group_desc is not None:
            _checks.instance(call, "group_desc", group_desc, str)
        settings.append(default._backend if backend is None else checked_backend(call, backend))
        settings.append(seconds_of(call, timeout, default._timeout))
        settings.append(_device(call, device_id) or default.bound_device_id)

    def describe(this: Call) -> Rounds:
        check()
        this.agree_on(call, ranks=list(settings[0]), backend=settings[1])
        return nothing()

    if _checks.flag(call, "use_local_synchronization", use_local_synchronization):
        default._session.engine.require_usable(call)
        check()
    else:
        result_of(call, default, describe)
    members, name, seconds, device = settings
    if default.rank() not in members:
        return GroupMember.NON_GROUP_MEMBER
    made = _groups.make_group(default._session, members, name, seconds)
    made.group_desc, made.bound_device_id = group_desc or "undefined", device
    return made


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Sequence[Sequence[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[Any]]:
    """Make a group of each list of ranks. Return this rank's, if it has one, and all of them."""
    call, name = "new_subgroups_by_enumeration", "ranks_per_subgroup_list"
    size = _groups.default_group(call).size()
    if not isinstance(ranks_per_subgroup_list, (list, tuple)):
        raise _checks.wrong_type(call, name, "a list of lists", ranks_per_subgroup_list)
    lists = [sorted(_members(call, each, size)) for each in ranks_per_subgroup_list]
    if not lists or len({rank for each in lists for rank in each}) < sum(map(len, lists)):
        raise errors.ValueError(f"{call}: {name} must hold lists that share no rank, got {lists}")
    agree(None, call, ranks=lists)
    with speaking_as(call):
        groups = [new_group(each, timeout, backend, pg_options, True, group_desc) for each in lists]
    return next((each for each in groups if isinstance(each, ProcessGroup)), None), groups


def new_subgroups(
    group_size: int | None = None,
    group: ProcessGroup | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[Any]]:
    """Divide `group` into runs of `group_size` ranks, by default those of one host."""
    call = "new_subgroups"
    if (parent := _groups.resolve(call, group)) is None:
        return None, []
    if group_size is None:
        group_size = place.local_size if (place := _launch.place()) else parent.size()
    step = _checks.integer(call, "group_size", group_size, 1)
    if parent.size() % step:
        raise errors.ValueError(f"{call}: group_size must divide {parent.size()}, got {step}")
    agree(parent, call, group_size=step)
    runs = [parent._ranks[first : first + step] for first in range(0, parent.size(), step)]
    with speaking_as(call):
        groups = [new_group(each, timeout, backend, pg_options, True, group_desc) for each in runs]
    return groups[parent.rank() // step], groups

"""Questions about the job and its groups, none of which communicates."""

import importlib.util
import os

from surefoot import _checks, _launch, _types, errors
from surefoot.distributed import _groups
from surefoot.distributed._groups import ProcessGroup

_Group = ProcessGroup | None


def is_available() -> bool:
    """True: a world of one needs nothing, and a larger one says what it needs."""
    return True


def is_initialized() -> bool:
    """Whether there is a default group."""
    return _groups.world.default is not None


def is_mpi_available() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_gloo_available() -> bool:
    """True: the backend of that name is served by MPI."""
    return True


def is_nccl_available() -> bool:
    """Whether there is a GPU, and NCCL can be loaded."""
    from surefoot import cuda
    from surefoot.distributed import _nccl

    return cuda.is_available() and _nccl.find()[0] is not None


def is_ucc_available() -> bool:
    """False."""
    return False


def is_xccl_available() -> bool:
    """False."""
    return False


def is_backend_available(backend: str) -> bool:
    """Whether the backend of this name can be used."""
    name = _checks.instance("is_backend_available", "backend", backend, str).lower()
    tests = {"gloo": is_gloo_available, "mpi": is_mpi_available, "nccl": is_nccl_available}
    return all(tests.get(part.rpartition(":")[2], bool)() for part in name.split(","))


def is_torchelastic_launched() -> bool:
    """Whether `surefoot.distributed.run` or torchrun has started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def get_default_backend_for_device(device: str | _types.device) -> str:
    """The usual name for a kind of device: "nccl" for CUDA and "gloo" for the CPU."""
    call = "get_default_backend_for_device"
    with _checks.speaking_as(call):
        kind = _types.device(device).type
    return "gloo" if _checks.choice(call, "device", kind, ("cpu", "cuda")) == "cpu" else "nccl"


def get_rank(group: _Group = None) -> int:
    """This process's rank in `group`, or -1 if it is not in it."""
    return found.rank() if (found := _groups.resolve("get_rank", group)) else -1


def get_world_size(group: _Group = None) -> int:
    """How many ranks `group` has, or -1 if this process is not in it."""
    return found.size() if (found := _groups.resolve("get_world_size", group)) else -1


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """This process's rank among those of its host, or `fallback_rank` without a launcher."""
    if (text := os.environ.get("LOCAL_RANK", "")).isdecimal():
        return int(text)
    if (place := _launch.place()) is not None:
        return place.local_rank
    if fallback_rank is None:
        raise errors.Error(
            "get_node_local_rank: fallback_rank must be given, as LOCAL_RANK is not set"
        )
    return _checks.integer("get_node_local_rank", "fallback_rank", fallback_rank)


def _own(call: str, group: _Group) -> ProcessGroup:
    if (found := _groups.resolve(call, group)) is None:
        raise errors.ValueError(f"{call}: group must be one that this rank is in")
    return found


def get_backend(group: _Group = None) -> str:
    """The backend that `group` was made with."""
    return _own("get_backend", group)._backend


def get_backend_config(group: _Group = None) -> str:
    """The backend of `group` for each kind of device, as in "cpu:gloo,cuda:nccl"."""
    name = _own("get_backend_config", group)._backend
    usual = {"undefined": "cpu:gloo,cuda:nccl", "nccl": "cuda:nccl"}
    return name if ":" in name else usual.get(name, f"cpu:{name},cuda:{name}")


def get_process_group_ranks(group: _Group) -> list[int]:
    """The ranks in the world of the members of `group`, in its order."""
    return list(_own("get_process_group_ranks", group)._ranks)


def get_global_rank(group: _Group, group_rank: int) -> int:
    """The rank in the world of a rank of `group`."""
    call = "get_global_rank"
    ranks, index = _own(call, group)._ranks, _checks.integer(call, "group_rank", group_rank)
    if not 0 <= index < len(ranks):
        raise errors.ValueError(f"{call}: group_rank must be in [0, {len(ranks)}), got {index}")
    return ranks[index]


def get_group_rank(group: _Group, global_rank: int) -> int:
    """The rank in `group` of a rank of the world."""
    call = "get_group_rank"
    ranks, rank = _own(call, group)._ranks, _checks.integer(call, "global_rank", global_rank)
    return ranks.index(_checks.choice(call, "global_rank", rank, ranks))

"""How `multiprocessing` pickles a tensor: as a reference to memory that both sides then share."""

import threading
import time
import weakref
from multiprocessing import context, parent_process, reduction, resource_sharer, util
from multiprocessing.reduction import ForkingPickler as ForkingPickler
from typing import Any

from surefoot import _C, Tensor, _shared_memory, _types, errors
from surefoot.nn.parameter import Parameter

__all__: list[str] = []

# A fork server hands a new process fewer than 256 descriptors; the rest are fetched from here.
_MOST_INHERITED = 128
_LINGER_SECONDS = 2.0


class _Memory:
    """A shared storage on its way. There is one for each, so a pickle holds each storage once."""

    def __init__(self, tensor: Tensor) -> None:
        self.octets = _C._storage_bytes(tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        descriptor = _C._descriptor(self.octets)
        handle: Any
        if (starting := context.get_spawning_popen()) is None:
            handle = resource_sharer.DupFd(descriptor)
        else:
            inherited = vars(starting).setdefault("_shared_storages", [])
            if len(inherited) < _MOST_INHERITED and self not in inherited:
                inherited.append(self)  # which also keeps the descriptor open
                handle = reduction.DupFd(descriptor)
            else:
                handle = resource_sharer.DupFd(descriptor)
        return _receive, (handle, len(self.octets))


_on_their_way: "weakref.WeakValueDictionary[int, _Memory]" = weakref.WeakValueDictionary()


def _receive(handle: Any, size: int) -> Tensor:
    try:
        descriptor = handle.detach()
    except (OSError, EOFError, RuntimeError) as error:
        raise errors.Error(
            "multiprocessing: a tensor's sender must live until it has been received, and the "
            f"receiver must be able to open a file, got {error!r}; to send a copy, send "
            "tensor.numpy()"
        ) from error
    return _shared_memory.open_file(descriptor, size)


def _rebuild(
    cls: type[Tensor],
    octets: Tensor,
    geometry: tuple[_types.dtype, tuple[int, ...], tuple[int, ...], int],
    requires_grad: bool,
) -> Tensor:
    _register(cls)
    return Tensor._make_subclass(cls, _C._view_bytes(octets, *geometry), requires_grad)


def _reduce(tensor: Tensor) -> Any:
    if not tensor.is_cpu:
        return tensor.__reduce_ex__(4)
    if not tensor.is_shared():
        try:
            _shared_memory.move_to_file(tensor)
        except OSError:  # nobody has asked for it to be shared, so a copy will do
            return tensor.__reduce_ex__(4)
    if _C._descriptor(tensor) < 0:
        raise errors.Error(
            "multiprocessing: the tensor was shared when no more files could be opened, so only "
            "forked processes can share it; raise the limit with ulimit -n"
        )
    memory = _on_their_way.setdefault(_C._storage_id(tensor), _Memory(tensor))
    geometry = tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    return _rebuild, (type(tensor), memory, geometry, tensor.requires_grad), vars(tensor) or None


def _pickles_as_tensor(cls: type[Tensor]) -> bool:
    """Whether the class leaves pickling to `Tensor`."""
    return cls.__reduce__ is Tensor.__reduce__ and cls.__reduce_ex__ is Tensor.__reduce_ex__


def _register(cls: type[Tensor]) -> None:
    if cls is Parameter or _pickles_as_tensor(cls):
        ForkingPickler.register(cls, _reduce)


def _linger() -> None:
    """Keep an exiting child a little longer, while tensors that it has sent are being received."""
    if parent_process() is None:
        return
    unreceived = getattr(getattr(resource_sharer, "_resource_sharer", None), "_cache", ())
    feeders = [each for each in threading.enumerate() if each.name == "QueueFeederThread"]
    count, deadline = 0, time.monotonic() + _LINGER_SECONDS
    while any(each.is_alive() for each in feeders) or unreceived:  # a feeder may be pickling
        if len(unreceived) != count:
            count, deadline = len(unreceived), time.monotonic() + _LINGER_SECONDS
        if time.monotonic() > deadline:
            return
        time.sleep(0.002)


def _linger_at_exit(_: object = None) -> None:
    # After queues are closed, at priority 10, and before the descriptors' socket is, at 0.
    util.Finalize(None, _linger, exitpriority=5)


_linger_at_exit()
util.register_after_fork(_linger, _linger_at_exit)
_register(Tensor)
_register(Parameter)

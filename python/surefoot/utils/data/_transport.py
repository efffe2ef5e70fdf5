"""How messages and batches pass between a loader and its workers.

A worker writes each batch to one of a few slots of shared memory, in turn, and the loader copies it
out before it asks for another. So a steady pass maps nothing new, and a batch that is kept holds no
shared memory. If a slot cannot be had, the batch goes through the socket.
"""

import collections
import io
import os
import pickle
import socket
import struct
from multiprocessing.reduction import ForkingPickler
from typing import Any

from surefoot import _C, Tensor, _shared_memory, _types, errors
from surefoot.multiprocessing.reductions import _pickles_as_tensor

_LENGTH = struct.Struct("=Q")
_ALIGNMENT = 64
_READ_BYTES = 1 << 16
# A longer pickle goes in the slot too, since a full socket would stop the worker's prefetching.
_LONGEST_MESSAGE = 1 << 13
# Some programs restore SIGPIPE's default action, which ends the process.
_SEND_FLAGS = getattr(socket, "MSG_NOSIGNAL", 0)


class Channel:
    """Messages over a socket. If it does not block, neither does anything here."""

    def __init__(self, link: socket.socket, *, blocking: bool) -> None:
        link.setblocking(blocking)
        self.link = link
        self.unsent = bytearray()
        self.descriptors: collections.deque[int] = collections.deque()
        self._unread = bytearray()

    def send(self, message: bytes, descriptor: int | None = None) -> None:
        self.unsent += _LENGTH.pack(len(message))
        self.unsent += message
        if descriptor is not None:
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor))]
            del self.unsent[: self.link.sendmsg([self.unsent], rights, _SEND_FLAGS)]
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: self.link.send(self.unsent, _SEND_FLAGS)]
        except BlockingIOError:
            pass

    def receive(self) -> bytearray | None:
        """The next message, or None if it has not all come. Raises `EOFError` if it never will."""
        unread = self._unread
        while True:
            if len(unread) >= _LENGTH.size:
                end = _LENGTH.size + _LENGTH.unpack_from(unread)[0]
                if len(unread) >= end:
                    message = unread[_LENGTH.size : end]
                    del unread[:end]
                    return message
            try:
                data, descriptors, _, _ = socket.recv_fds(self.link, _READ_BYTES, 4)
            except BlockingIOError:
                return None
            if not data:
                raise EOFError
            unread += data
            self.descriptors += descriptors

    def close(self) -> None:
        try:
            self.link.shutdown(socket.SHUT_RDWR)  # forked processes hold the socket open too
        except OSError:
            pass
        finally:
            self.link.close()
        while self.descriptors:
            os.close(self.descriptors.pop())


def _from_slot(*_: Any) -> Tensor:
    """Stands in a pickle for `_Unpickler.from_slot`."""
    raise errors.InternalError("DataLoader: a batch was unpickled without its slot")


class _Pickler(ForkingPickler):
    """Pickles tensors by value or, if `tensors` is a list, by the places they get in a slot."""

    def __init__(self, tensors: list[tuple[Tensor, tuple[Any, ...]]] | None) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, pickle.HIGHEST_PROTOCOL)
        self.tensors = tensors
        self.size = 0

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return NotImplemented
        if self.tensors is None or not value.is_cpu or not _pickles_as_tensor(type(value)):
            return value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        data = value.detach()
        if not data.is_contiguous():
            data = data.clone()  # dense, with its dimensions in their order
        place = data.dtype, tuple(data.shape), data.stride(), self.size // data.itemsize
        self.tensors.append((data, place))
        self.size += -(-data.nbytes // _ALIGNMENT) * _ALIGNMENT
        return _from_slot, (type(value), place, value.requires_grad), vars(value) or None

    def pickled(self, value: object) -> bytes:
        self.dump(value)
        return self.file.getvalue()


def by_value(value: object) -> bytes:
    """A pickle that refers to no shared memory."""
    return _Pickler(None).pickled(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, slot: Tensor) -> None:
        super().__init__(io.BytesIO(data))
        self.slot = slot

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != (__name__, _from_slot.__name__):
            return super().find_class(module, name)
        slot = self.slot  # a bound method would make a cycle that keeps the batch alive

        def from_slot(cls: type[Tensor], place: tuple[Any, ...], requires_grad: bool) -> Tensor:
            data = _C._view_bytes(slot, *place).clone()
            if cls is Tensor and not requires_grad:
                return data
            return Tensor._make_subclass(cls, data, requires_grad)

        return from_slot


# The slot's number or None; its size if it is new, else 0; the pickle, or its place in the slot.
Parcel = tuple[int | None, int, bytes | tuple[int, int]]


class Slots:
    """One side's mappings of a worker's slots."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._turn = 0
        self._slots: dict[int, Tensor] = {}

    def pack(self, batch: object) -> tuple[Parcel, int | None]:
        """Write a batch to the next slot. Also gives the descriptor to send, if the slot is new."""
        tensors: list[tuple[Tensor, tuple[Any, ...]]] = []
        pickler = _Pickler(tensors)
        data = pickler.pickled(batch)
        is_long = len(data) > _LONGEST_MESSAGE
        if not (tensors or is_long):
            return (None, 0, data), None
        needed, number, new_size = pickler.size + is_long * len(data), self._turn, 0
        slot = self._slots.get(number)
        if slot is None or len(slot) < needed:
            new_size = max(needed if slot is None else needed + needed // 4, _ALIGNMENT)
            try:
                slot = _shared_memory.open_file(_shared_memory.new_file(new_size), new_size)
            except (OSError, MemoryError):
                return (None, 0, by_value(batch)), None
        for tensor, place in tensors:
            _C._view_bytes(slot, *place).copy_(tensor)
        if is_long:
            slot[pickler.size : needed].copy_(_C._borrow(data, _types.uint8, "DataLoader"))
        self._slots[number] = slot
        self._turn = (number + 1) % self._count
        parcel = number, new_size, (pickler.size, needed) if is_long else data
        return parcel, _C._descriptor(slot) if new_size else None

    def admit(self, parcel: Parcel, channel: Channel) -> None:
        """Map the parcel's slot if it is new. Even a parcel that is not wanted needs this."""
        number, new_size, _ = parcel
        if number is not None and new_size:
            if not channel.descriptors:
                raise errors.Error(
                    "DataLoader: too many files are open to receive a batch; see ulimit -n"
                )
            self._slots[number] = _shared_memory.open_file(channel.descriptors.popleft(), new_size)

    def unpack(self, parcel: Parcel) -> Any:
        """The batch, in memory of its own."""
        number, _, data = parcel
        if isinstance(data, tuple):
            data = _C._to_bytes(self._slots[number or 0][data[0] : data[1]])
        if number is None:
            return pickle.loads(data)
        return _Unpickler(data, self._slots[number]).load()

    def clear(self) -> None:
        self._slots.clear()

"""The memory that is sent and received. It is never a tensor's own, which so stays unexposed."""

import itertools
from collections.abc import Iterable
from typing import Any

from surefoot import _C, Tensor, _types

CPU = _types.device("cpu")


class Block:
    """Bytes at an address, with whatever keeps them there."""

    __slots__ = ("address", "owner", "size")

    def __init__(self, owner: Any, address: int, size: int) -> None:
        self.owner, self.address, self.size = owner, address, size

    def part(self, start: int, size: int) -> "Block":
        return Block(self.owner, self.address + start, size)

    def split(self, sizes: Iterable[int]) -> list["Block"]:
        sizes = list(sizes)
        return list(map(self.part, itertools.accumulate(sizes, initial=0), sizes))

    def view(self) -> memoryview:
        """The bytes of a block on the host, valid while the block lives."""
        return _memory_at(self.address, self.size) if self.size else memoryview(bytearray())


def _memory_at(address: int, size: int) -> memoryview:
    # Replaces itself, so that only a process that communicates imports ctypes.
    import ctypes

    kind = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)
    make = kind(("PyMemoryView_FromMemory", ctypes.pythonapi))
    globals()["_memory_at"] = lambda address, size: make(address, size, 0x200)  # PyBUF_WRITE
    return _memory_at(address, size)


def _whole(flat: Tensor, size: int) -> Block:
    return Block(flat, _C._transport_address(flat) if size else 0, size)


def snapshot(tensor: Tensor, device: _types.device = CPU) -> Block:
    """The tensor's present elements. Free if they are a whole storage on `device`, in order."""
    flat = _C._transport_snapshot(tensor)
    if flat.device != device:
        flat = flat.to(device)
    return _whole(flat, flat.numel() * flat.dtype.itemsize)


def fresh(numel: int, dtype: _types.dtype = _types.uint8, device: _types.device = CPU) -> Block:
    """Uninitialised memory from Surefoot's allocator, whose `owner` is a tensor of it."""
    return _whole(_C._transport_allocate(numel, dtype, device), numel * dtype.itemsize)


def like(tensor: Tensor, device: _types.device = CPU) -> Block:
    return fresh(tensor.numel(), tensor.dtype, device)


def of_bytes(data: bytes) -> Block:
    block = fresh(len(data))
    block.view()[:] = data
    return block


def deliver(target: Tensor, block: Block) -> None:
    """Give `target` the contents of a whole block from `like` or `snapshot`."""
    flat = block.owner
    _C._transport_overwrite(
        target, flat if flat.device == target.device else flat.to(target.device)
    )

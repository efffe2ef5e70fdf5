"""The format of PyTorch before 1.6.

Five pickles (a magic number, a version, facts about the machine, the objects, the storages' keys)
are followed by each storage's length and bytes, always little-endian.
"""

import pickle
from typing import Any

from surefoot import _types
from surefoot._tensor import Tensor
from surefoot.serialization import _memory
from surefoot.serialization._files import Output, Refusal, Source, brief, damaged
from surefoot.serialization._loader import Loader
from surefoot.serialization._unpickler import Unpickler

_MAGIC_NUMBER, _VERSION = 0x1950A86A20F9469CFC6C, 1001
MAGIC = _MAGIC_NUMBER.to_bytes(10, "little")


def write(output: Output, pickled: bytes, storages: dict[str, Tensor]) -> None:
    sizes = {"short": 2, "int": 4, "long": 4}
    machine = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": sizes}
    for value in _MAGIC_NUMBER, _VERSION, machine:
        output.write(pickle.dumps(value, 2))
    output.write(pickled)
    output.write(pickle.dumps(list(storages), 2))
    for elements in storages.values():
        output.write(len(elements).to_bytes(8, "little"))
        _memory.write(elements, output.write)
    output.flush()


def read(source: Source, loader: Loader) -> Any:
    def plain() -> Any:
        return Unpickler(source, source.size).load()

    if source.mapping is not None:
        raise Refusal("is in PyTorch's older format, which cannot be read with mmap=True")
    for expected in _MAGIC_NUMBER, _VERSION:
        if type(found := plain()) is not int or found != expected:
            raise damaged("its magic number or its version is wrong")
    plain()
    unread: dict[str, Tensor] = {}
    claimed = 0

    def reserve(key: str, count: int, dtype: _types.dtype) -> Tensor:
        nonlocal claimed
        claimed += count * dtype.itemsize
        source.require(claimed, "the data of its tensors")
        unread[key] = _memory.allocate(count, dtype)
        return unread[key]

    loader.data_comes_later = True
    result = loader.unpickle(source, source.size, reserve)
    keys = plain()
    is_list = type(keys) is list and all(type(key) is str for key in keys)
    if not is_list or sorted(keys) != sorted(unread):
        raise damaged("its list of storages differs from those that its tensors use")
    for key in keys:
        elements = unread[key]
        source.require(8 + elements.nbytes, f"storage {brief(key)}")
        if (count := int.from_bytes(source.read(8), "little")) != len(elements):
            raise damaged(f"storage {brief(key)} needs {len(elements)} elements, but has {count}")
        _memory.fill(elements, source.read)
    return result

"""Moving the bytes of storages to and from files.

They pass through a small buffer. Lending a tensor's own memory to a file would turn fusion off for
it for good, and copying it whole would double the memory needed.
"""

from collections.abc import Callable

from surefoot import _C, _types
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.serialization._files import Refusal, Source

_CHUNK = 1 << 20


def write(tensor: Tensor, put: Callable[[bytes], object]) -> None:
    """Write the elements in row-major order."""
    flat = tensor.detach().reshape(-1)
    step = _CHUNK // flat.itemsize
    for start in range(0, len(flat), step):
        put(_C._to_bytes(flat[start : start + step]))


def allocate(count: int, dtype: _types.dtype) -> Tensor:
    return functions.empty(count, dtype=dtype, device="cpu")


def fill(elements: Tensor, get: Callable[[int], bytes], big_endian: bool = False) -> Tensor:
    """Read a new vector's elements."""
    octets = _C._storage_bytes(elements)
    width = elements.itemsize // (2 if elements.is_complex() else 1)
    for start in range(0, len(octets), _CHUNK):
        part = octets[start : start + _CHUNK]
        data = get(len(part))
        if len(data) != len(part):
            raise Refusal("is truncated: it ends inside a tensor")
        chunk = functions.frombuffer(data, dtype=_types.uint8)
        if elements.dtype is _types.bool_:
            chunk = chunk.clamp(max=1)
        part.copy_(chunk.view(-1, width).flip(1).flatten() if big_endian else chunk)
    return elements


def mapped(source: Source, count: int, dtype: _types.dtype) -> Tensor | None:
    """The vector at the current position, if the file is mapped and the vector is aligned."""
    start = source.tell()
    if source.mapping is None or count == 0 or start % dtype.itemsize:
        return None
    return functions.frombuffer(source.mapping, dtype=dtype, count=count, offset=start)

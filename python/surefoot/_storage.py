"""A tensor's storage, seen as the flat array that all its views share."""

import mmap
import os
from typing import TYPE_CHECKING, Any, TypeVar

from surefoot import _C, _checks, _types, errors

if TYPE_CHECKING:
    from surefoot._tensor import Tensor

_Self = TypeVar("_Self", bound="Storage")


def _whole_storage(tensor: "Tensor", dtype: _types.dtype) -> "Tensor":
    """All of the tensor's storage as a vector of `dtype`, with no history."""
    octets = _C._storage_bytes(tensor)
    return _C._view_bytes(octets, dtype, len(octets) // dtype.itemsize, 1, 0)


class Storage:
    """What `Tensor.storage()` gives in the tensor's dtype, and `untyped_storage()` in bytes."""

    def __init__(self, tensor: "Tensor", dtype: _types.dtype) -> None:
        self._elements = _whole_storage(tensor, dtype)

    @classmethod
    def _of(cls: type[_Self], tensor: "Tensor", dtype: _types.dtype = _types.uint8) -> _Self:
        made = object.__new__(cls)
        Storage.__init__(made, tensor, dtype)
        return made

    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
        return self._elements.dtype

    @property
    def device(self) -> _types.device:
        """Where the elements are."""
        return self._elements.device

    def untyped(self) -> "UntypedStorage":
        """The same memory as bytes."""
        return UntypedStorage._of(self._elements)

    def size(self) -> int:
        """The number of elements."""
        return len(self._elements)

    def element_size(self) -> int:
        """The bytes of one element."""
        return self._elements.itemsize

    def nbytes(self) -> int:
        """The bytes of all elements."""
        return self._elements.nbytes

    def data_ptr(self) -> int:
        """The address of the first element; 0 on the meta device."""
        return 0 if self._elements.is_meta else self._elements.data_ptr()

    def tolist(self) -> Any:
        """The elements as Python numbers."""
        return self._elements.tolist()

    def clone(self: _Self) -> _Self:
        """A copy with its own memory."""
        return self._of(self._elements.clone(), self.dtype)

    def is_shared(self) -> bool:
        """Whether `share_memory_` has moved it."""
        return self._elements.is_shared()

    def share_memory_(self: _Self) -> _Self:
        """Move it, with all its views, to memory that other processes can share."""
        self._elements.share_memory_()
        return self

    def _as_tensor(self, dtype: _types.dtype) -> "Tensor":
        """Bytes are read as `dtype`; typed elements keep their own."""
        return _whole_storage(self._elements, dtype if self.dtype is _types.uint8 else self.dtype)

    def __len__(self) -> int:
        return self.size()

    def __getitem__(self, index: int | slice) -> Any:
        """One element, or a storage that holds a copy of several."""
        part = self._elements[index]
        if not isinstance(index, slice):
            return part.item()
        return self._of(part.new_empty(part.shape).copy_(part), self.dtype)

    def __setitem__(self, index: int | slice, value: complex) -> None:
        self._elements[index] = value

    def __repr__(self) -> str:
        return f"<storage of {len(self)} {self.dtype._name} elements on '{self.device}'>"


class UntypedStorage(Storage):
    """A storage of bytes, all zero at first."""

    def __init__(self, size: int = 0, *, device: Any = None) -> None:
        with _checks.speaking_as("UntypedStorage"):
            count = _checks.integer("UntypedStorage", "size", size, 0)
            zeros = _C.functions.zeros(count, dtype=_types.uint8, device=device)
        super().__init__(zeros, _types.uint8)

    @classmethod
    def from_file(cls, filename: Any, shared: bool = False, nbytes: int = 0) -> "UntypedStorage":
        """Map the first `nbytes` of a file. Writes reach the file only if `shared`."""
        call = "UntypedStorage.from_file"
        filename = _checks.path(call, "filename", filename)
        shared = _checks.flag(call, "shared", shared)
        count = _checks.integer(call, "nbytes", nbytes, 0)
        with open(filename, "r+b" if shared else "rb") as file:
            if count > (size := os.fstat(file.fileno()).st_size):
                raise errors.ValueError(f"{call}: nbytes must be at most {size}, got {count}")
            if count == 0:
                return cls(device="cpu")
            access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
            mapped = mmap.mmap(file.fileno(), count, access=access)
        return cls._of(_C.functions.frombuffer(mapped, dtype=_types.uint8))

"""A tensor's storage, seen as the flat array that all its views share."""

from typing import TYPE_CHECKING, Any, TypeVar

from surefoot import _C, _types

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

    @property
    def dtype(self) -> _types.dtype:
        """The type of the elements."""
        return self._elements.dtype

    @property
    def device(self) -> _types.device:
        """Where the elements are."""
        return self._elements.device

    def untyped(self) -> "Storage":
        """The same memory as bytes."""
        return Storage(self._elements, _types.uint8)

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

    def clone(self) -> "Storage":
        """A copy with its own memory."""
        return Storage(self._elements.clone(), self.dtype)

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

    def __getitem__(self, index: int) -> Any:
        return self._elements[index].item()

    def __setitem__(self, index: int | slice, value: complex) -> None:
        self._elements[index] = value

    def __repr__(self) -> str:
        return f"<storage of {len(self)} {self.dtype._name} elements on '{self.device}'>"

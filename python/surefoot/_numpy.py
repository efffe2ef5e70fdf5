"""Exchange with NumPy. Imported on first use, since NumPy takes longer to import than Surefoot."""

from typing import Any

import numpy as np

from surefoot import _C, _types, errors
from surefoot._tensor import Tensor

Array = np.ndarray[Any, Any]

# NumPy's unsigned dtypes that tensors lack, and the signed ones that stand in for them.
_SIGNED = {"uint32": np.int64, "uint64": np.int64}


def _dtype_of(array: Array, caller: str) -> _types.dtype:
    dtype = _types.DTYPES.get(array.dtype.name)
    if dtype is None:
        raise errors.TypeError(
            f"{caller}: the array must have one of the dtypes {', '.join(_types.DTYPES)}, "
            f"got {array.dtype}"
        )
    return dtype


def _is_plain(array: Array) -> bool:
    steps_forward = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    return steps_forward and array.dtype.isnative and array.flags.aligned


def share(array: Array, caller: str) -> Tensor:
    """A tensor over the array's own memory."""
    if not isinstance(array, np.ndarray):
        raise errors.TypeError(f"{caller}: ndarray must be an array, got {type(array).__name__}")
    dtype = _dtype_of(array, caller)
    if not array.dtype.isnative:
        raise errors.ValueError(
            f"{caller}: the array must be in this machine's byte order, got {array.dtype.str}"
        )
    return _C._borrow(array.view(np.uint16) if dtype is _types.bfloat16 else array, dtype, caller)


def copy_of(value: Array | np.generic, caller: str) -> Tensor:
    """A tensor with its own copy of an array or a NumPy scalar."""
    array = np.asarray(value)
    if array.dtype.name in _SIGNED:
        if (largest := int(array.max(initial=0))) >= 2**63:
            raise errors.OverflowError(f"{caller}: each value must fit in int64, got {largest}")
        array = array.astype(_SIGNED[array.dtype.name])
    _dtype_of(array, caller)
    if not _is_plain(array):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return share(array, caller).clone()


def can_share(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in _types.DTYPES and _is_plain(value)


def shared_or_copy_of(array: Array) -> Tensor:
    return (share if can_share(array) else copy_of)(array, "as_tensor")


class _Lender:
    """Shows a tensor's memory to NumPy, and keeps it alive as the array's `base`."""

    def __init__(self, tensor: Tensor, typestr: str) -> None:
        address, read_only, self._owner = _C._lend(tensor)
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(tensor.shape),
            "strides": tuple(step * tensor.itemsize for step in tensor.stride()),
            "typestr": typestr,
            "data": (address, read_only),
        }


def to_array(tensor: Tensor) -> Array:
    """An array over the tensor's own memory."""
    if tensor.dtype is _types.bfloat16:
        import ml_dtypes

        array: Array = to_array(tensor.view(_types.int16)).view(ml_dtypes.bfloat16)
        return array
    dtype = np.dtype(tensor.dtype._name)
    if tensor.numel() == 0:
        return np.empty(tensor.shape, dtype)
    return np.asarray(_Lender(tensor, dtype.str))

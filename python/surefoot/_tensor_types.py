"""The legacy tensor types, such as `FloatTensor`: constructors that also serve in `isinstance`."""

from typing import Any

from surefoot import _tensor, _types, errors
from surefoot._C import functions

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
    "set_default_tensor_type",
]


class TensorType(type):
    """The type of the legacy types. Calling one gives a plain `Tensor`."""

    dtype: _types.dtype
    is_cuda: bool

    def __call__(cls, *args: Any, device: Any = None) -> _tensor.Tensor:
        home = "cuda" if cls.is_cuda else "cpu"
        return _tensor.construct(cls.__name__, args, cls.dtype, home if device is None else device)

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, _tensor.Tensor)
            and instance.dtype is cls.dtype
            and (instance.is_cuda if cls.is_cuda else instance.is_cpu)
        )


def tensor_type(dtype: _types.dtype, is_cuda: bool = False) -> TensorType:
    """Make the legacy type of the tensors of one dtype."""
    attributes = {
        "__module__": "surefoot.cuda" if is_cuda else "surefoot",
        "__doc__": f"Makes a {dtype._name} tensor from data, or zeros from sizes.",
        "dtype": dtype,
        "is_cuda": is_cuda,
        "layout": _types.strided,
    }
    return TensorType(_tensor.TYPE_NAMES[dtype], (), attributes)


BoolTensor = tensor_type(_types.bool_)
ByteTensor = tensor_type(_types.uint8)
CharTensor = tensor_type(_types.int8)
ShortTensor = tensor_type(_types.int16)
IntTensor = tensor_type(_types.int32)
LongTensor = tensor_type(_types.int64)
HalfTensor = tensor_type(_types.float16)
BFloat16Tensor = tensor_type(_types.bfloat16)
FloatTensor = tensor_type(_types.float32)
DoubleTensor = tensor_type(_types.float64)


def set_default_tensor_type(t: TensorType | str) -> None:
    """`set_default_dtype`, given a legacy type or its name."""
    dtype, device = _tensor.parse_type("set_default_tensor_type", "t", t)
    if not dtype.is_floating_point or device != "cpu":
        raise errors.TypeError(
            f"set_default_tensor_type: t must be a floating-point type on the CPU, got {t!r}"
        )
    functions.set_default_dtype(dtype)

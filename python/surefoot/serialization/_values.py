"""The standard types that an untrusted pickle may build, and the checks on their arguments."""

import codecs
import math
import re
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

from surefoot import _types
from surefoot.serialization._files import Refusal, brief, damaged
from surefoot.serialization._rebuild import expect, sizes

KeyCheck = Callable[[Any], Any]


def _mapping(kind: Any, key: KeyCheck, items: Any = ()) -> Any:
    result = kind()
    pairs = dict.items(items) if isinstance(items, dict) else expect("a dict", items, list, tuple)
    for pair in pairs:
        name, value = expect("an item of a dict", pair, tuple, list)
        result[key(name)] = value
    return result


def _set(kind: Any, key: KeyCheck, items: Any = ()) -> Any:
    return kind(map(key, expect("the items of a set", items, list, tuple)))


def _bytes(kind: Any, key: KeyCheck, data: Any = b"", encoding: Any = "latin1") -> Any:
    if expect("an encoding", encoding, str) not in ("latin1", "latin-1"):
        raise damaged(f"bytes must be encoded as latin1, got {brief(encoding)}")
    data = data.encode("latin-1") if isinstance(data, str) else expect("bytes", data, bytes)
    return bytearray(data) if kind is bytearray else data


def _complex(kind: Any, key: KeyCheck, *parts: Any) -> complex:
    return complex(*(expect("a complex number's part", part, float, int) for part in parts))


def _size(kind: Any, key: KeyCheck, items: Any = ()) -> _types.Size:
    return _types.Size(expect("a size", each, int) for each in expect("a size", items, tuple, list))


def _device(kind: Any, key: KeyCheck, name: Any, index: Any = None) -> _types.device:
    expect("a device's index", index, int, type(None))
    return _types.device(expect("a device", name, str)[:64], index)


# By name: what a pickle gets for it, and what runs in its place when the pickle calls it.
TYPES: dict[str, tuple[Any, Callable[..., Any]]] = {
    "collections.OrderedDict": (OrderedDict, _mapping),
    "collections.Counter": (Counter, _mapping),
    "builtins.set": (set, _set),
    "builtins.frozenset": (frozenset, _set),
    "builtins.bytes": (bytes, _bytes),
    "builtins.bytearray": (bytearray, _bytes),
    "_codecs.encode": (codecs.encode, _bytes),
    "builtins.complex": (complex, _complex),
    "torch.Size": (_types.Size, _size),
    "torch.device": (_types.device, _device),
}


# NumPy's arrays and scalars of numbers and strings. NumPy trusts the state that it is given, so it
# sees only what is made here.


def _numpy_dtype(kind: Any, key: KeyCheck, code: Any, *flags: Any) -> Any:
    code = code.decode("latin-1") if isinstance(code, bytes) else expect("a dtype", code, str)
    if not re.fullmatch(r"[biufc][0-9]{1,2}|[SU][1-9][0-9]{0,5}", code):
        raise Refusal(
            f"holds NumPy data of dtype {brief(code)}, which is read only with weights_only=False"
        )
    return kind(code, False, True)


def _numpy_data(dtype: Any, shape: Any, data: Any) -> bytes:
    import numpy as np

    data = data.encode("latin-1") if isinstance(data, str) else data
    size = math.prod(sizes("an array's shape", shape)) * expect("a dtype", dtype, np.dtype).itemsize
    if len(expect("an array's data", data, bytes, bytearray)) != size or dtype.hasobject:
        raise damaged(f"an array of shape {tuple(shape)} needs {size} bytes, but has {len(data)}")
    return bytes(data)


def _numpy_array(kind: Any, key: KeyCheck, *placeholders: Any) -> Any:
    import numpy as np

    return np.empty(0, np.uint8)


def _numpy_buffer(kind: Any, key: KeyCheck, data: Any, dtype: Any, shape: Any, order: Any) -> Any:
    import numpy as np

    flat = np.frombuffer(bytearray(_numpy_data(dtype, shape, data)), dtype)
    return flat.reshape(shape, order=expect("an array's order", order, str)[:1])


def _numpy_scalar(kind: Any, key: KeyCheck, dtype: Any, data: Any) -> Any:
    return _numpy_buffer(kind, key, data, dtype, (), "C")[()]


def numpy_type(path: str) -> tuple[Any, Callable[..., Any] | None] | None:
    """Like an entry of `TYPES`, for a name of NumPy's."""
    import numpy as np

    makers = {
        "numpy.core.multiarray._reconstruct": _numpy_array,
        "numpy.core.multiarray.scalar": _numpy_scalar,
        "numpy.core.numeric._frombuffer": _numpy_buffer,
    }
    if maker := makers.get(path.replace("._core.", ".core.")):
        return maker, maker
    return {"numpy.dtype": (np.dtype, _numpy_dtype), "numpy.ndarray": (np.ndarray, None)}.get(path)


def awaits_state(maker: Callable[..., Any]) -> bool:
    return maker in (_numpy_dtype, _numpy_array)


def set_numpy_state(target: Any, state: Any) -> None:
    import numpy as np

    expect("the state of a NumPy object", state, tuple)
    if isinstance(target, np.dtype):
        order = state[1].decode() if isinstance(state[1], bytes) else state[1]
        wanted: Any = target.newbyteorder(expect("a byte order", order, str)[:1])
        target.__setstate__(wanted.__reduce__()[2])  # type: ignore[attr-defined]
    else:
        _, shape, dtype, is_fortran, data = state
        expect("an array's order", is_fortran, bool, int)
        data = _numpy_data(dtype, shape, data)
        target.__setstate__((1, tuple(shape), dtype, bool(is_fortran), data))

"""Collating by a table of functions, one for each type of field, which users may extend."""

import contextlib
import copy
import sys
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.utils.data import _arguments

_Table = dict[Any, Callable[..., Any]]
_SMALL_ARRAY_BYTES = 16384


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and scalars in `data` into tensors, keeping its structure."""
    try:
        return _convert(data)
    except RecursionError:
        raise errors.ValueError("default_convert: data must not contain itself") from None


def _convert(data: Any) -> Any:
    if _is_numpy_number(data):
        return _as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: _convert(value) for key, value in data.items()})
    if _is_sequence(data):
        return _sequence_like(data, [_convert(item) for item in data])
    return data


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples of one structure: tensors, arrays and numbers gain a first dimension.

    Mappings and sequences are collated field by field, and strings are left as they are.
    """
    try:
        return collate(batch, collate_fn_map=default_collate_fn_map)
    except RecursionError:
        raise errors.ValueError("default_collate: a sample must not contain itself") from None


def collate(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Any:
    """Collate each field with the function for its type, or else for the first base listed."""
    if not (_arguments.has_length(batch) and hasattr(batch, "__getitem__")):
        raise _checks.wrong_type("default_collate", "batch", "a sequence of samples", batch)
    if len(batch) == 0:
        raise errors.ValueError("default_collate: batch must not be empty")
    first, table = batch[0], collate_fn_map or {}
    if (function := table.get(type(first))) is None:
        function = next((table[kind] for kind in table if isinstance(first, kind)), None)
    if function is None and Tensor in table and _is_numpy_number(first):
        function = collate_numpy_array_fn  # not in the table, since NumPy is slow to import
    if function is not None:
        return function(batch, collate_fn_map=table)
    if isinstance(first, Mapping):
        for place, item in enumerate(batch):
            if not isinstance(item, Mapping) or not first.keys() <= item.keys():
                raise errors.KeyError(
                    f"default_collate: sample {place} must have the keys {list(first)}"
                )
        fields = {k: collate([item[k] for item in batch], collate_fn_map=table) for k in first}
        return _mapping_like(first, fields)
    if _is_sequence(first):
        _require_alike(
            "length", [len(item) if hasattr(item, "__len__") else None for item in batch]
        )
        columns = zip(*batch, strict=True)
        return _sequence_like(first, [collate(field, collate_fn_map=table) for field in columns])
    allowed = "made of tensors, numeric arrays, numbers, strings, mappings and sequences"
    raise _checks.wrong_type("default_collate", "each sample", allowed, first)


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Tensor:
    """Stack tensors."""
    with contextlib.suppress(errors.Error):
        return sf.stack(batch)
    return _convert_and_stack(batch)


def collate_numpy_array_fn(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Tensor:
    """Stack arrays. NumPy joins small ones faster than they can be made tensors one by one."""
    kind, dtype, shape = type(batch[0]), batch[0].dtype, batch[0].shape
    if batch[0].nbytes <= _SMALL_ARRAY_BYTES and all(
        type(item) is kind and item.dtype == dtype and item.shape == shape for item in batch
    ):
        with _checks.speaking_as("default_collate"):
            return sf.tensor(sys.modules["numpy"].array(batch, dtype=dtype))
    return _convert_and_stack(batch)


def collate_float_fn(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Tensor:
    """Make a float64 vector."""
    with _checks.speaking_as("default_collate"):
        return sf.tensor(batch, dtype=sf.float64)


def collate_int_fn(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Tensor:
    """Make a vector of the numbers' own kind."""
    with _checks.speaking_as("default_collate"):
        return sf.tensor(batch)


def collate_str_fn(batch: Sequence[Any], *, collate_fn_map: _Table | None = None) -> Any:
    """Leave the batch as it is."""
    return batch


default_collate_fn_map: _Table = {
    Tensor: collate_tensor_fn,
    float: collate_float_fn,
    int: collate_int_fn,
    str: collate_str_fn,
    bytes: collate_str_fn,
}


def _convert_and_stack(batch: Sequence[Any]) -> Tensor:
    with _checks.speaking_as("default_collate"):
        tensors = [item if isinstance(item, Tensor) else _as_tensor(item) for item in batch]
        _require_alike("shape", [tuple(tensor.shape) for tensor in tensors])
        return sf.stack(tensors)


def _as_tensor(value: Any) -> Tensor:
    """No tensor can view the memory of an array such as `image[::-1]`, so that is copied."""
    is_reversed = _is_numpy_number(value) and min(value.strides, default=0) < 0
    return sf.as_tensor(value.copy() if is_reversed else value)


def _require_alike(what: str, values: list[Any]) -> None:
    for place, value in enumerate(values):
        if value != values[0]:
            raise errors.ValueError(
                f"default_collate: sample {place} must have the {what} of sample 0, "
                f"{values[0]}, got {value}"
            )


def _is_numpy_number(value: Any) -> bool:
    # There can be no array unless someone else has imported NumPy, which is slow to import.
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, (numpy.ndarray, numpy.generic)):
        return False
    return value.dtype.kind not in "OSU"


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def _mapping_like(model: Any, fields: dict[Any, Any]) -> Any:
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(fields)
        result = copy.copy(model)
        result.update(fields)
    except TypeError:
        return fields
    return result


def _sequence_like(model: Any, fields: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*fields) if hasattr(model, "_fields") else fields
    try:
        return type(model)(fields)
    except TypeError:
        return fields

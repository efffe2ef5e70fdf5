"""Turning samples into tensors and batches."""

import copy
import sys
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors

__all__ = ["default_collate", "default_convert"]


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and scalars in `data` into tensors, keeping its structure."""
    if _is_numpy_number(data):
        return sf.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if _is_sequence(data):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack samples of one structure: tensors, arrays and numbers gain a first dimension.

    Mappings and sequences are collated field by field, and strings are left as they are.
    """
    if len(batch) == 0:
        raise errors.ValueError("default_collate: batch must not be empty")
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, Tensor) or _is_numpy_number(first):
        tensors = [item if isinstance(item, Tensor) else sf.as_tensor(item) for item in batch]
        _require_alike("shape", [tuple(tensor.shape) for tensor in tensors])
        return sf.stack(tensors)
    if isinstance(first, (int, float)):
        return sf.tensor(batch, dtype=sf.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        for place, item in enumerate(batch):
            if not isinstance(item, Mapping) or not first.keys() <= item.keys():
                raise errors.KeyError(
                    f"default_collate: sample {place} must have the keys {list(first)}"
                )
        return _mapping_like(
            first, {k: default_collate([item[k] for item in batch]) for k in first}
        )
    if _is_sequence(first):
        _require_alike("length", [len(item) for item in batch])
        return _sequence_like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    allowed = "made of tensors, numeric arrays, numbers, strings, mappings and sequences"
    raise _checks.wrong_type("default_collate", "each sample", allowed, first)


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

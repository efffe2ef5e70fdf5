"""The tensors within a module's arguments and results."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from surefoot import Tensor

_DEPTH = 16  # a container may hold itself


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yield each tensor in nested tuples, lists, mappings and dataclasses, once."""
    waiting, seen = [value], {}
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, Tensor):
            yield item
        elif isinstance(item, (tuple, list)):
            waiting += item
        elif isinstance(item, Mapping):
            waiting += item.values()
        elif _is_record(item):
            waiting += [getattr(item, field.name, None) for field in dataclasses.fields(item)]


def moved(value: Any, device: Any, depth: int = _DEPTH) -> Any:
    """Return `value` with its tensors on `device`; itself if they are there."""
    if isinstance(value, Tensor):
        return value.to(device)
    if not depth or all(tensor.device == device for tensor in tensors_in(value)):
        return value
    if isinstance(value, (tuple, list)):
        items = [moved(item, device, depth - 1) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if isinstance(value, Mapping):
        result = copy.copy(value) if isinstance(value, MutableMapping) else {}
        for key, item in value.items():
            result[key] = moved(item, device, depth - 1)
        return result
    record = copy.copy(value)
    for field in dataclasses.fields(value):
        item = getattr(value, field.name, None)
        object.__setattr__(record, field.name, moved(item, device, depth - 1))
    return record

"""Modules that hold other modules or parameters."""

from __future__ import annotations

import itertools
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any

from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

_PAIRS = "a mapping or an iterable of pairs"


class _ModuleSequence(Module):
    """Children in order, with the methods of a list."""

    def _position(self, index: int) -> int:
        return _checks.position(self._get_name(), "index", index, len(self))

    def _checked(self, modules: Iterable[Module | None]) -> list[Module | None]:
        if isinstance(modules, Tensor) or not isinstance(modules, Iterable):
            raise _checks.wrong_type(self._get_name(), "modules", "an iterable", modules)
        return [
            None if item is None else _checks.instance(self._get_name(), "each item", item, Module)
            for item in modules
        ]

    def _renumber(self, modules: list[Module | None]) -> None:
        self._modules = {str(place): module for place, module in enumerate(modules)}

    def _slice(self, items: list[tuple[str, Any]]) -> Module:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return self._slice(list(self._modules.items())[idx])
        return list(self._modules.values())[self._position(idx)]

    def __setitem__(self, idx: int, module: Module) -> None:
        setattr(self, list(self._modules)[self._position(idx)], module)

    def __delitem__(self, idx: int | slice) -> None:
        modules = list(self)
        del modules[idx if isinstance(idx, slice) else self._position(idx)]
        self._renumber(modules)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add `module` at the end."""
        return self.extend([module])

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add each of `modules` at the end."""
        for module in self._checked(modules):
            names = map(str, itertools.count(len(self)))
            self.add_module(next(name for name in names if name not in self._modules), module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add `module` before position `index`, and number the children afresh."""
        modules = list(self)
        place = index if index == len(self) else self._position(index)
        modules[place:place] = self._checked([module])
        self._renumber(modules)
        return self

    def pop(self, key: int | slice = -1) -> Any:
        """Remove and return the module or modules at `key`."""
        removed = self[key]
        del self[key]
        return removed


class Sequential(_ModuleSequence):
    """Calls its modules in turn, each on the output of the one before. A dict gives them names."""

    def __init__(self, *args: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self._renumber(self._checked(args))  # type: ignore[arg-type]

    def forward(self, input: Any) -> Any:
        for module in self:
            if module is None:
                raise _checks.wrong_type(self._get_name(), "each item", "a Module to call", module)
            input = module(input)
        return input

    def _slice(self, items: list[tuple[str, Any]]) -> Module:
        return type(self)(OrderedDict(items))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *_checks.instance("Sequential", "other", other, Sequential))

    def __mul__(self, other: int) -> Sequential:
        return Sequential(*list(self) * _checks.integer("Sequential", "other", other, 1))

    __rmul__ = __mul__

    def __imul__(self, other: int) -> Self:
        return self.extend(list(self * other)[len(self) :])


class ModuleList(_ModuleSequence):
    """A list whose modules are registered as children."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _slice(self, items: list[tuple[str, Any]]) -> Module:
        return type(self)([module for _, module in items])

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList(self).extend(other)

    def _child_lines(self) -> list[str]:
        lines, start = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            span = f"({start}):" if count == 1 else f"({start}-{start + count - 1}): {count} x"
            lines.append(f"{span} {text}")
            start += count
        return lines


class _Dictionary(Module):
    """The methods of a dict, given `__setitem__` and the entries."""

    def _entries(self) -> dict[str, Any]:
        raise NotImplementedError

    def _require_key(self, key: str) -> None:
        if key not in self:
            raise errors.KeyError(
                f"{self._get_name()}: key must be one of {list(self)}, got {key!r}"
            )

    def __setitem__(self, key: str, value: Any) -> None:
        raise NotImplementedError

    def __getitem__(self, key: str) -> Any:
        self._require_key(key)
        return getattr(self, key)

    def __delitem__(self, key: str) -> None:
        self._require_key(key)
        delattr(self, key)

    def __len__(self) -> int:
        return len(self.keys())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: object) -> bool:
        return key in self.keys()

    def keys(self) -> KeysView[str]:
        """Return the keys, in order of insertion."""
        return self._entries().keys()

    def values(self) -> ValuesView[Any]:
        """Return the values."""
        return self._entries().values()

    def items(self) -> ItemsView[str, Any]:
        """Return the pairs of key and value."""
        return self._entries().items()

    def pop(self, key: str) -> Any:
        """Remove and return the value of `key`."""
        value = self[key]
        del self[key]
        return value

    def clear(self) -> None:
        """Remove every entry."""
        for key in list(self):
            del self[key]

    def update(self, entries: Any) -> None:
        """Add the entries of a mapping or of an iterable of pairs."""
        if isinstance(entries, Tensor):
            raise _checks.wrong_type(self._get_name(), "entries", _PAIRS, entries)
        try:
            pairs = dict(entries)
        except (TypeError, ValueError) as error:
            raise _checks.wrong_type(self._get_name(), "entries", _PAIRS, entries) from error
        for key, value in pairs.items():
            self[key] = value


class ModuleDict(_Dictionary):
    """A dict whose modules are registered as children."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def _entries(self) -> dict[str, Any]:
        return self._modules

    def __setitem__(self, key: str, module: Module) -> None:
        _checks.instance("ModuleDict", "a key", key, str)
        self.add_module(key, module)


class ParameterDict(_Dictionary):
    """A dict whose tensors become registered parameters. A plain dict is added in sorted order."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def _entries(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self._keys}

    def __setitem__(self, key: str, value: Any) -> None:
        _checks.instance("ParameterDict", "key", key, str)
        if key not in self and hasattr(self, key):
            raise errors.KeyError(f"ParameterDict: key must be new, but attribute {key!r} exists")
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        del self._keys[key]

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ior__(self, other: ParameterDict) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        """Return the keys, in order of insertion."""
        return self._keys.keys()

    def update(self, entries: Any) -> None:
        """Add the entries of an iterable of pairs, or of a mapping: sorted, unless ordered."""
        # The order decides which optimizer state goes with which parameter, so it is PyTorch's.
        if isinstance(entries, Mapping) and not isinstance(entries, OrderedDict):
            entries = [(key, entries[key]) for key in sorted(entries)]
        super().update(entries)

    def get(self, key: str, default: Any = None) -> Any:
        """Return the value of `key`, or `default` if there is none."""
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Return the value of `key`, first setting it to `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove and return the last entry."""
        if not self:
            raise errors.KeyError("ParameterDict.popitem: the dict is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Return a dict of the same parameters."""
        return ParameterDict(self)

    def extra_repr(self) -> str:
        return _describe(self.items())


class ParameterList(Module):
    """A list whose tensors become registered parameters."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def _name(self, index: int) -> str:
        return str(_checks.position("ParameterList", "index", index, self._size))

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(place)) for place in range(self._size))

    def __getitem__(self, idx: int | slice) -> Any:
        if isinstance(idx, slice):
            return type(self)(list(self)[idx])
        return getattr(self, self._name(idx))

    def __setitem__(self, idx: int, param: Any) -> None:
        setattr(self, self._name(idx), _as_parameter(param))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Add `value` at the end."""
        return self.extend([value])

    def extend(self, values: Iterable[Any]) -> Self:
        """Add each of `values` at the end."""
        if hasattr(values, "shape") or not isinstance(values, Iterable):
            raise _checks.wrong_type("ParameterList", "values", "an iterable of tensors", values)
        for value in list(map(_as_parameter, values)):
            setattr(self, str(self._size), value)
            self._size += 1
        return self

    def extra_repr(self) -> str:
        return _describe(enumerate(self))


def _as_parameter(value: Any) -> Any:
    is_plain_tensor = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain_tensor else value


def _describe(entries: Iterable[tuple[object, object]]) -> str:
    def describe(value: object) -> str:
        if not isinstance(value, Tensor):
            return f"Object of type: {type(value).__name__}"
        size = "x".join(map(str, value.shape))
        return f"Parameter containing: [{value.dtype} of size {size}]"

    return "\n".join(f"  ({key}): {describe(value)}" for key, value in entries)

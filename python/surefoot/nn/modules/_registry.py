"""The dictionaries that hold a module's parameters, buffers and children."""

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from surefoot import Tensor
    from surefoot.nn.modules.module import Module
    from surefoot.nn.parameter import Parameter

_T = TypeVar("_T")


class Registry(dict[str, _T]):
    """A dict that repeats each of its entries in its owner's `__dict__`.

    That makes `self.weight` an ordinary attribute look-up, many times faster than `__getattr__`,
    and still lets libraries edit `module._parameters` directly. The owner is held weakly, so a
    model is freed when its last reference goes.
    """

    __slots__ = ("_owner",)

    def __init__(self, owner: object, entries: Mapping[str, _T]) -> None:
        self._owner = weakref.ref(owner)
        self.update(entries)

    def _attributes(self) -> dict[str, Any]:
        owner = self._owner()
        return {} if owner is None else owner.__dict__

    def __setitem__(self, name: str, value: _T) -> None:
        super().__setitem__(name, value)
        self._attributes()[name] = value

    def __delitem__(self, name: str) -> None:
        value = super().pop(name)
        attributes = self._attributes()
        # The name may have passed to another registry already.
        if name in attributes and attributes[name] is value:
            del attributes[name]

    def pop(self, name: str, /, *default: Any) -> Any:
        if name not in self:
            return super().pop(name, *default)
        value = self[name]
        del self[name]
        return value

    def popitem(self) -> tuple[str, _T]:
        if not self:
            return super().popitem()
        name = next(reversed(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def setdefault(self, name: str, default: Any = None, /) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __ior__(self, entries: Any) -> "Registry[_T]":  # type: ignore[override, misc]
        self.update(entries)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


class _Members:
    """What the classes that make up `Module` have in common."""

    if TYPE_CHECKING:  # libraries resolve a module's annotations, which these names would fail
        _parameters: "dict[str, Parameter | None]"
        _buffers: "dict[str, Tensor | None]"
        _modules: "dict[str, Module | None]"
        _non_persistent_buffers_set: set[str]

    def _get_name(self) -> str:
        return type(self).__name__

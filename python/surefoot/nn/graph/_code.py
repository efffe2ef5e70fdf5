"""Which variables and attributes the user's code names, and so what a step may depend on."""

import builtins
import dis
import functools
import sys
import types
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from surefoot.nn.graph._places import Place

# Methods that run without being named.
_IMPLIED = ("build", "forward", "backward", "__call__", "__getattr__", "__getitem__")
_LIBRARIES = frozenset((*sys.stdlib_module_names, "surefoot", "numpy")) - {"__main__"}
_NAMESPACES = ("types.SimpleNamespace", "argparse.Namespace")
_METHODS = (types.FunctionType, staticmethod, classmethod, property)


class _Names(NamedTuple):
    """Each with how often it is read, less how often it is written."""

    variables: dict[str, int]
    attributes: dict[str, int]
    globals: frozenset[str]
    # Attributes that may come to exist.
    optional: frozenset[str]
    # The strings, which may be keys, and how often each is there.
    texts: dict[str, int]


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType) -> _Names:
    variables: Counter[str] = Counter()
    attributes: Counter[str] = Counter()
    texts: Counter[str] = Counter()
    globals_, optional = set(), set()
    for instruction in dis.get_instructions(code):
        action, _, kind = instruction.opname.partition("_")
        name, change = instruction.argval, 1 if action == "LOAD" else -1
        if kind in ("GLOBAL", "DEREF"):
            variables[name] += change
            globals_ |= {name} if kind == "GLOBAL" else set()
        elif kind in ("ATTR", "METHOD", "SUPER_ATTR") and action != "CALL":
            attributes[name] += change
            optional |= {name} if action == "STORE" else set()
        elif instruction.opname == "LOAD_CONST" and type(name) is str:
            texts[name] += 1
    if globals_ & {"getattr", "hasattr", "setattr"}:
        attributes.update(filter(str.isidentifier, texts))
        optional.update(filter(str.isidentifier, texts))
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names = _names_in(inner)
            variables.update(names.variables)
            attributes.update(names.attributes)
            texts.update(names.texts)
            globals_ |= names.globals
            optional |= names.optional
    return _Names(variables, attributes, frozenset(globals_), frozenset(optional), texts)


def _is_users(module: Any) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES


def _dict_of(value: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


class Code:
    """Follows functions, classes and plain objects, by the names in the functions seen so far.

    So a configuration or a trainer is watched only for the attributes that the step could use.
    """

    def __init__(self) -> None:
        self._variables: Counter[tuple[int, Any]] = Counter()
        self._attributes: Counter[str] = Counter(_IMPLIED)
        self._optional: set[str] = set()
        self._texts: Counter[str] = Counter()
        self._holders: list[Any] = []
        self._optimizers: list[Any] = []

    def is_read(self, place: Place) -> bool:
        """Whether the code reads the place, other than as in `count += 1`."""
        if (identity := place.identity()) in self._variables:
            return self._variables[identity] > 0
        return self._attributes[place.key] > 0

    def is_looked_up(self, key: Any) -> bool:
        """Whether the code has this key other than once, as in `counts["calls"] += 1`."""
        return self._texts[key] > 1 if type(key) is str else False

    def visit(self, value: Any) -> Iterator[Any]:
        """Yield the places that `value` names, and other objects that it leads to."""
        kind = type(value)
        if kind is types.FunctionType:
            yield vars(value).get("__wrapped__")
            if _is_users(value.__globals__.get("__name__")):
                yield from self._visit_function(value)
        elif kind is types.MethodType:
            yield from (value.__func__, value.__self__)
        elif kind in (staticmethod, classmethod):
            yield value.__func__
        elif kind is property:
            yield value.fget
        elif kind is functools.partial:
            yield from (value.func, value.args, value.keywords)
        elif kind is types.ModuleType:
            self._holders += [value] * _is_users(vars(value).get("__name__"))
        elif issubclass(kind, type):
            if _is_users(value.__module__):
                self._holders.append(value)
                yield from value.__bases__
        elif any(base.__module__ == "surefoot.optim.optimizer" for base in kind.__mro__):
            self._optimizers.append(value)
        elif _is_users(kind.__module__) or f"{kind.__module__}.{kind.__name__}" in _NAMESPACES:
            self._holders.append(value)
            yield kind

    def _visit_function(self, function: types.FunctionType) -> Iterator[Any]:
        names = _names_in(function.__code__)
        self._attributes.update(names.attributes)
        self._optional |= names.optional
        self._texts.update(names.texts)
        scope = function.__globals__
        places = {
            name: Place(scope, name)
            for name in sorted(names.globals)
            if name in scope or not hasattr(builtins, name)
        }
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            places[name] = Place(cell, "cell_contents")
        for name, place in places.items():
            self._variables[place.identity()] += names.variables.get(name, 0)
            yield place
        yield from function.__defaults__ or ()

    def attributes(self) -> Iterator[Any]:
        """As `visit`, for all the objects and names so far."""
        names = self._attributes.keys()
        if "param_groups" in names:
            yield from (_dict_of(each).get("param_groups") for each in self._optimizers)
        for holder in self._holders:
            if isinstance(holder, type):
                for name in sorted(names & vars(holder).keys()):
                    member = vars(holder)[name]
                    if isinstance(member, _METHODS):
                        yield member
                    elif not hasattr(type(member), "__get__"):
                        yield Place(holder, name)
                continue
            own, kind = _dict_of(holder), type(holder)
            present = names & own.keys()
            if kind is not types.ModuleType:
                for base in kind.__mro__[:-1]:
                    for name in names & vars(base).keys():
                        member = vars(base)[name]
                        if isinstance(member, types.MemberDescriptorType) and name[:2] != "__":
                            yield Place(holder, name)
                        elif not hasattr(type(member), "__get__"):
                            present.add(name)  # the object may get one of its own
                present |= self._optional
            if kind.__dictoffset__:
                yield from (Place(own, name) for name in sorted(present))

"""Finds the public callables, and what their parameters take."""

import ast
import importlib
import importlib.util
import inspect
import re
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import known
import surefoot as sf
from values import Code

NAMESPACES = [
    "",
    "nn.functional",
    "nn.init",
    "linalg",
    "fft",
    "special",
    "memory",
    "random",
    "cuda",
]

# The kinds of value that an annotation allows. What one pattern matches is hidden from later ones.
_SEQUENCE = r"(?:Sequence|Iterable|list|tuple)\[[\w.]*"
_KINDS = {
    "callable": r"Callable.*",
    "tensors": _SEQUENCE + r"Tensor[^\]]*\]",
    "ints": _SEQUENCE + r"(?:Index|int)[^\]]*\]",
    "floats": _SEQUENCE + r"[Ff]loat[^\]]*\]",
    "float": r"\b(?:SupportsFloat|float|complex)\b",
    "tensor": r"\bTensor\b",
    "int": r"\b(?:SupportsIndex|int)\b",
    "bool": r"\bbool\b",
    "dtype": r"\bdtype\b",
    "device": r"\bdevice\b",
    "str": r"\b(?:str|Literal)\b",
    "memory_format": r"\bmemory_format\b",
    "layout": r"\blayout\b",
    "generator": r"\bGenerator\b",
}

Call = dict[str, Any]  # descriptions of arguments, by the name of their parameter


class Parameter(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    required: bool = True
    passing: str = "position"  # or "keyword" or "star"


@dataclass
class Target:
    """One overload of a callable."""

    owner: str  # a namespace, or "Tensor"
    name: str
    function: Callable[..., Any]
    parameters: list[Parameter]
    form: str = "call"  # or "get" or "set", for a property
    is_op: bool = True  # a function of its tensors alone, whose forms and derivatives are checked
    instance: str | None = None  # for a method, source that builds the object
    example: Call | None = None  # a call that is likely to be valid

    @cached_property
    def path(self) -> str:
        return f"{self.owner}.{self.name}".lstrip(".") + ("=" if self.form == "set" else "")

    @cached_property
    def in_place(self) -> bool:
        return (
            self.form == "set"
            or self.name in known.IN_PLACE
            or bool(re.fullmatch(r"[^_].*_|__i(?!n|ter)\w+__", self.name))
        )

    @cached_property
    def is_setting(self) -> bool:
        """Whether it changes how later calls behave."""
        return self.is_op and self.owner != "Tensor" and self.name.startswith(("set_", "use_"))

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        """How the message of a refusal may begin."""
        name = self.name
        if self.instance is not None and self.owner != "Generator":
            return ("",)  # a layer's errors name the function that it wraps
        if name.startswith("__"):
            name = re.sub(r"^r(?!shift|e)", "", name.strip("_")[self.in_place :])
            name = known.OPERATORS.get(self.name) or (
                known.OPERATORS.get(f"__{name}__", name) + "_" * self.in_place
            )
        aliased = getattr(self.function, "__name__", name) if not self.is_op else name
        asked = known.ASK_THEIR_ARGUMENT.get(name, name)
        return f"{name}: ", f"{self.owner}.{name}: ", f"{aliased}: ", f"{asked}: "

    def written(self, values: dict[str, Any]) -> list[str]:
        """The parameters whose tensors the call is meant to change."""
        if not self.is_op:
            return []
        flag = values.get("inplace")
        first = self.in_place or (flag is not None and _may_be_true(flag))
        return ["out", *([self.parameters[0].name] if first else [])]

    def arrange(self, values: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The positional and the keyword arguments."""
        positional, keywords, in_order = [], {}, True
        for name, _, _, passing in self.parameters:
            if name not in values:
                in_order = False
            elif passing == "star" and type(values[name]) in (list, tuple):
                positional.extend(values[name])
            elif passing != "keyword" and in_order:
                positional.append(values[name])
            else:
                keywords[name] = values[name]
        return positional, keywords

    def __call__(self, values: dict[str, Any]) -> Any:
        positional, keywords = self.arrange(values)
        return self.function(*positional, **keywords)

    def source(self, call: Call) -> str:
        """One line of Python that makes the call."""
        codes = " ".join([value for value in call.values() if type(value) is Code])
        named = [name for name in call if name in codes and type(call[name]) is not Code]
        setup = "".join([f"{name} = {call[name]!r}; " for name in named])
        positional, keywords = self.arrange(call | {name: Code(name) for name in named})
        parts = [*map(repr, positional), *[f"{key}={value!r}" for key, value in keywords.items()]]
        if self.instance is not None:
            method = "" if self.name == "forward" else f".{self.name}"
            return f"{setup}{self.instance}{method}({', '.join(parts)})"
        if self.owner != "Tensor":
            return f"{setup}sf.{self.path}({', '.join(parts)})"
        ending = {"get": "", "set": f" = {parts[-1]}", "call": f"({', '.join(parts[1:])})"}
        return f"{setup}{parts[0]}.{self.name}{ending[self.form]}"


def _may_be_true(flag: Any) -> bool:
    return not isinstance(flag, (int, float)) or bool(flag)


def _kinds(annotation: str) -> tuple[str, ...]:
    if annotation.startswith("Tensor | complex"):  # an operand, which is first of all a tensor
        return "tensor", "float"
    found = []
    for kind, pattern in _KINDS.items():
        annotation, count = re.subn(pattern, "", annotation)
        found += [kind] * bool(count)
    return ("device",) if "device" in found else tuple(found) or ("any",)


def _native_overloads(stub: str) -> Iterator[list[Parameter]]:
    for line in stub.splitlines():
        spec = ast.parse(f"def f({line.partition('(')[2].rpartition(') -> ')[0]}): 0").body[0].args
        optional = len(spec.args) - len(spec.defaults)
        listed = [(a, i < optional, "position") for i, a in enumerate(spec.args)]
        listed += [(spec.vararg, True, "star")] if spec.vararg else []
        listed += [
            (a, default is None, "keyword")
            for a, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True)
        ]
        yield [
            Parameter(a.arg, _kinds(ast.unparse(a.annotation) if a.annotation else "Tensor"), *rest)
            for a, *rest in listed
        ]


def python_parameters(function: Any) -> list[Parameter]:
    inspected = function
    if isinstance(function, type) and function.__init__ is not object.__init__:
        inspected = types.MethodType(function.__init__, function)
    try:
        signature = inspect.signature(inspected, eval_str=True)
    except (NameError, TypeError):
        signature = inspect.signature(inspected)
    except ValueError:  # a native class, which has no signature
        return [Parameter("argument", ("any",), required=False)]
    parameters = []
    for name, given in signature.parameters.items():
        if given.kind is given.VAR_KEYWORD:
            continue
        kinds = (
            ("tensor",) if name == "self" else _kinds(inspect.formatannotation(given.annotation))
        )
        passing = {given.KEYWORD_ONLY: "keyword", given.VAR_POSITIONAL: "star"}.get(given.kind)
        if name == "device" and kinds == ("any",):
            kinds = ("device",)
        if passing == "star":
            kinds = tuple({"tensor": "tensors", "int": "ints"}.get(kind, kind) for kind in kinds)
        parameters.append(
            Parameter(name, kinds, given.default is given.empty, passing or "position")
        )
    return parameters


def _overloads(function: Any) -> list[list[Parameter]]:
    if hasattr(function, "_stub"):
        return list(_native_overloads(function._stub))
    return [python_parameters(function)]


def _operator_parameters(function: Any) -> list[Parameter]:
    special = {"self": ("tensor",), "key": ("subscript",)}
    return [
        Parameter(p.name, special.get(p.name, ("tensor", "float")))
        for p in python_parameters(function)
        if p.required and p.passing == "position"
    ]


def _tensor_targets() -> Iterator[Target]:
    members = {n: m for cls in reversed(sf.Tensor.__mro__[:-1]) for n, m in vars(cls).items()}
    for name, member in sorted(members.items()):
        if name in known.NOT_CALLED_BY_USERS or re.match("_[^_]", name):
            continue
        if isinstance(member, property):
            for form, accessor in ("get", member.fget), ("set", member.fset):
                if accessor is not None:
                    yield Target("Tensor", name, accessor, _overloads(accessor)[0], form)
        elif callable(member) and name.startswith("__"):
            yield Target("Tensor", name, member, _operator_parameters(member))
        elif callable(member):
            yield from (Target("Tensor", name, member, each) for each in _overloads(member))


def module_targets(owner: str) -> Iterator[Target]:
    path = f"surefoot.{owner}".rstrip(".")
    if importlib.util.find_spec(path) is None:
        return
    module = importlib.import_module(path)
    for name in sorted(getattr(module, "__all__", vars(module))):
        member = getattr(module, name)
        ours = str(getattr(member, "__module__", "")).startswith("surefoot")
        private = name.startswith("_") or name in known.NOT_CALLED_BY_USERS
        error = isinstance(member, type) and issubclass(member, BaseException)
        imported = member is sf.Tensor and owner
        if callable(member) and ours and not (private or error or imported):
            yield from (Target(owner, name, member, each) for each in _overloads(member))


def targets() -> list[Target]:
    """Every overload of every public callable."""
    return [*(each for owner in NAMESPACES for each in module_targets(owner)), *_tensor_targets()]

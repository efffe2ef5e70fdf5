"""One call of an op that has global tensors among its arguments."""

import ast
import contextlib
import functools
import inspect
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from surefoot import _C, errors
from surefoot._global import _transport
from surefoot._global._placement import placement as Placement
from surefoot._global._shard import Shard
from surefoot._global._tensor import GlobalTensor, shard_of, wrap
from surefoot._tensor import Tensor

_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input"}
_UNDECLARED = {"__getitem__": "input, key", "__setitem__": "input, key, value"}
_INDICES = ("key", "index")


class _Signature(NamedTuple):
    #: The positional parameters of each overload. A variadic one keeps its star.
    overloads: list[list[str]]
    defaults: dict[str, Any]


@functools.cache
def _signature(func: Callable[..., Any]) -> _Signature:
    name = func.__name__
    if hasattr(func, "_stub"):
        lines = [
            line[len(name) + 1 : -1] for line in str(func.__doc__).split("\n\n")[0].split("\n")
        ]
    elif inspect.isfunction(func):
        lines = [", ".join(inspect.signature(func).parameters)]
    else:
        lines = [_UNDECLARED.get(name, "input, other")]
    signature = _Signature([], {})
    for line in lines:
        names: list[str] = []
        for word in line.split(", "):
            parameter, _, default = word.partition("=")
            if not (names and names[-1].startswith("*")):
                names.append("input" if parameter == "self" else parameter)
            with contextlib.suppress(ValueError, SyntaxError):
                signature.defaults.setdefault(parameter, ast.literal_eval(default))
        signature.overloads.append(names)
    return signature


class Arguments:
    """A function and its arguments, which can be found by name however they were passed."""

    def __init__(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]):
        self.func, self.args, self.kwargs = func, args, kwargs
        self._signature = _signature(func)

    def _position(self, name: str) -> int:
        for names in self._signature.overloads:
            if name in names:
                return names.index(name)
        return len(self.args)

    def get(self, name: str) -> Any:
        """An argument, its default, or None."""
        for keyword, value in self.kwargs.items():
            if name in (keyword, _SYNONYMS.get(keyword)):
                return value
        if (at := self._position(name)) < len(self.args):
            return self.args[at]
        if rest := self.args[self._position(f"*{name}") :]:
            return rest[0] if len(rest) == 1 else rest
        return self._signature.defaults.get(name)

    def name_at(self, position: int) -> str:
        for names in self._signature.overloads:
            if position < len(names):
                return names[position].lstrip("*")
        return self._signature.overloads[0][-1].lstrip("*")

    def run(self, **changes: Any) -> Any:
        """Call the function, with some arguments changed."""
        if not changes:
            return self.func(*self.args, **self.kwargs)
        args, kwargs = list(self.args), dict(self.kwargs)
        for name, value in changes.items():
            if (at := self._position(name)) < len(args):
                args[at] = value
            else:
                kwargs[name] = value
        return self.func(*args, **kwargs)


class Operand(NamedTuple):
    name: str
    tensor: Tensor
    shard: Shard


class Call(Arguments):
    """With the global tensors among the arguments, which must share a placement."""

    def __init__(self, func: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]):
        super().__init__(func, args, kwargs)
        self.name: str = func.__name__
        self.is_in_place = self.name in ("__setitem__", "slice_update") or (
            self.name.endswith("_") and not self.name.endswith("__")
        )
        #: The name of the plain form.
        self.op = self.name if self.name.startswith("_") else self.name.removesuffix("_")
        self.is_in_place = self.is_in_place or bool(
            "inplace" in self._signature.defaults and self.get("inplace")
        )
        tensors = list(self._tensors())
        self.placement: Placement = next(t.placement for _, t in tensors if t.is_global)
        #: Whether a local 0-d tensor stands for a number.
        self.has_constants = False
        self.operands: list[Operand] = []
        for place, (name, tensor) in enumerate(tensors):
            self._admit(name, tensor, is_written=place == 0 and self.is_in_place)
        #: What the op gives for the meta tensors.
        self.result: Any = None
        #: The generator that it may draw from.
        self.generator: Any = None
        #: Whether a call with the same kinds of argument would take the same way.
        self.is_repeatable = False

    def _tensors(self) -> Iterator[tuple[str, Any]]:
        given: list[tuple[int | str, Any]] = [*enumerate(self.args), *self.kwargs.items()]
        for key, value in given:
            for item in value if isinstance(value, (tuple, list)) else (value,):
                if isinstance(item, Tensor):
                    yield self.name_at(key) if isinstance(key, int) else key, item

    def _admit(self, name: str, tensor: Tensor, is_written: bool) -> None:
        call = "index" if self.name in _UNDECLARED else self.name.strip("_") or self.name
        call = self.name if self.name == f"{call}_" else call
        if not isinstance(tensor, GlobalTensor):
            if tensor.ndim and name in _INDICES:
                _require_one_index(call, name, tensor)
            elif tensor.ndim or is_written:
                raise errors.ValueError(
                    f"{call}: {name} must be a global tensor like the other operands, got a local "
                    f"one of shape {tuple(tensor.shape)}; use to_global() on it, or make it "
                    "under global_mode()"
                )
            elif not tensor.requires_grad and name != "tensors":
                self.has_constants = True
                return
        elif tensor.placement != self.placement:
            raise errors.ValueError(
                f"{call}: {name} must have the placement of the other operands, {self.placement}, "
                f"got {tensor.placement}; use to_global()"
            )
        self.operands.append(Operand(name, tensor, shard_of(tensor, self.placement)))

    @property
    def input(self) -> Shard:
        return self.operands[0].shard

    @property
    def outputs(self) -> list[Tensor]:
        """The tensors of `result`; for an op that returns nothing, the one that it writes."""
        return tensors_in(self.input.meta if self.result is None else self.result)

    def tensor(self, index: int = 0) -> GlobalTensor:
        _, tensor, shard = self.operands[index]
        return tensor if isinstance(tensor, GlobalTensor) else wrap(shard)

    def on(self, tensors: Sequence[Tensor]) -> Arguments:
        """The same call, with `tensors` in place of the operands."""
        waiting = [(old.tensor, new) for old, new in zip(self.operands, tensors, strict=True)]

        def swapped(value: Any) -> Any:
            if waiting and value is waiting[0][0]:
                return waiting.pop(0)[1]
            if isinstance(value, (tuple, list)) and any(isinstance(x, Tensor) for x in value):
                items = [swapped(item) for item in value]
                return items if isinstance(value, list) else tuple(items)
            return value

        args = [swapped(value) for value in self.args]
        return Arguments(self.func, args, {k: swapped(v) for k, v in self.kwargs.items()})

    def run_on_meta(self, tensors: Sequence[Tensor]) -> Any:
        local = self.on(tensors)
        return on_meta(self.placement, self.func, local.args, local.kwargs)


def _require_one_index(call: str, name: str, index: Tensor) -> None:
    """A local index stands for a broadcast one, but each rank's own labels must not."""
    if not _transport.in_backward.get():
        held = b"" if index.is_meta else index.detach().cpu().long().numpy().tobytes()
        kind = f"shape {tuple(index.shape)} with checksum {zlib.crc32(held):08x}"
        kinds = dict(enumerate(_transport.from_all(call, kind)))
        _transport.require_same(call, f"a local {name}", kinds)


def on_meta(placement: Placement, func: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Call an op with autocast treating its meta tensors as it would the real ones."""
    if not _C._is_autocast_enabled(placement._type == "cuda"):
        return func(*args, **kwargs)
    previous = _C._let_meta_stand_for(placement._type)
    try:
        return func(*args, **kwargs)
    finally:
        _C._let_meta_stand_for(previous)


def tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, (tuple, list)):
        return [tensor for item in result for tensor in tensors_in(item)]
    return [result] if isinstance(result, Tensor) else []


def rebuilt(result: Any, change: Callable[[Tensor], Any]) -> Any:
    """An op's result, with `change` of each tensor in it."""
    if isinstance(result, (tuple, list)):
        items = [rebuilt(item, change) for item in result]
        return result._make(items) if hasattr(result, "_make") else type(result)(items)
    return change(result) if isinstance(result, Tensor) else result

"""Descriptions of arguments. The `repr` of each is source code that builds it.

To run a line that the sweep printed, put `from values import *` before it.
"""

import functools
import math
from collections.abc import Iterator
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

import surefoot as sf

__all__ = ["inf", "nan", "new_dataset", "new_optimizer", "np", "over", "parameters", "sf", "t"]
__all__ += ["use_device"]

LARGE = 4100  # elements, enough for an op to be deferred

_device = "cpu"


def use_device(device: str) -> None:
    """Have `t` build there. The default device is left alone, as an op must find its own."""
    global _device
    _device = device


class T(NamedTuple):
    """A tensor. `contents` explains `fill`, and `t` the others."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    fill: Any = "signed"
    seed: int = 0
    last: Any = None
    layout: str = "dense"
    grad: str | None = None

    @property
    def inexact(self) -> bool:
        return "float" in self.dtype or "complex" in self.dtype

    def __repr__(self) -> str:
        return _spelling(self)


class Code(str):
    """Any other object, as an expression. It may name the other arguments of its call."""

    def __repr__(self) -> str:
        return str(self)


@functools.lru_cache(1 << 14)
def _spelling(spec: T) -> str:
    fields = zip(T._fields[1:], spec[1:], strict=True)
    changed = (f", {name}={value!r}" for name, value in fields if value != T._field_defaults[name])
    return f"t({spec.shape}{''.join(changed)})"


def contents(shape: tuple[int, ...], dtype: str, fill: Any, seed: int) -> np.ndarray:
    """The elements: `fill` itself if it is a number, else a pattern of that name."""
    count = math.prod(shape)
    if not isinstance(fill, str):
        return np.full(count, fill)
    if fill == "counting":
        return np.arange(count)
    if fill == "index" or dtype == "bool":
        return (np.arange(count) + seed) % 2
    random = np.random.default_rng(seed)
    if "int" in dtype:
        return random.integers(1, 6, count)
    unit = random.uniform(0.1, 0.9, count)
    if fill == "sorted":
        return np.sort(unit)
    real = {"unit": unit, "above_one": 1 + unit}.get(fill, 2 * unit * random.choice([-1, 1], count))
    values = real + 1j * random.uniform(0.1, 0.9, count) if "complex" in dtype else real
    if fill == "definite" and len(shape) >= 2 and shape[-1] == shape[-2] and count:
        square = values.reshape(shape)
        return (square @ square.conj().swapaxes(-1, -2) / 4 + np.eye(shape[-1])).ravel()
    return values


@functools.lru_cache(1 << 10)
def _array(shape: tuple[int, ...], dtype: str, fill: Any, seed: int, last: Any) -> np.ndarray:
    """Kept in NumPy's memory, which does not count towards Surefoot's limit."""
    with np.errstate(all="ignore"):
        array = contents(shape, dtype, fill, seed).astype(dtype.replace("bfloat16", "float32"))
        if last is not None:
            array[-1:] = np.array(last).astype(array.dtype)
    return array.reshape(shape)


def t(
    shape: tuple[int, ...],
    dtype: str = "float32",
    fill: Any = "signed",
    seed: int = 0,
    last: Any = None,
    layout: str = "dense",
    grad: str | None = None,
    leaves: list[sf.Tensor] | None = None,
) -> sf.Tensor:
    """A new tensor, whose last element is `last` if that is given.

    With `grad` it is a "leaf" that requires a gradient, or a "result" of one; the leaf is added to
    `leaves`.
    """
    kind = getattr(sf, dtype)
    if layout == "meta" or 0 in shape:
        made = sf.zeros(shape, dtype=kind, device="meta" if layout == "meta" else _device)
    elif layout == "expanded":
        element = sf.tensor(_array((), dtype, fill, seed, last).item(), dtype=kind)
        made = _placed(element).expand(shape)
    else:
        array = _array(shape, dtype, fill, seed, last)
        made = _laid_out(array, kind, layout)
    if grad is None or not (kind.is_floating_point or kind.is_complex):
        return made
    leaf = made.detach().requires_grad_()
    if leaves is not None:
        leaves.append(leaf)
    return leaf if grad == "leaf" else leaf.clone()


def _laid_out(array: np.ndarray, dtype: sf.dtype, layout: str) -> sf.Tensor:
    if layout == "read_only":  # on the CPU, so that it also tries a mix of devices
        array = array.copy()
        array.flags.writeable = False
        return sf.from_numpy(array).to(dtype)
    if layout == "transposed":
        return copy_of(array.T.copy(), dtype).permute(tuple(reversed(range(array.ndim))))
    if layout == "gapped":
        return copy_of(array.ravel().repeat(2), dtype)[1::2].view(array.shape)
    if layout == "offset":
        return copy_of(np.append(array.ravel()[0], array.ravel()), dtype)[1:].view(array.shape)
    if layout == "deferred":
        return copy_of(array, dtype) * sf.ones((), dtype=dtype)
    return copy_of(array, dtype)


def _placed(tensor: sf.Tensor) -> sf.Tensor:
    return tensor if _device == "cpu" else tensor.to(_device)


def copy_of(array: np.ndarray, dtype: sf.dtype) -> sf.Tensor:
    if dtype is sf.bfloat16:
        return _placed(sf.from_numpy(array).to(dtype))
    return _placed(sf._C._borrow(array, dtype, "t").clone())  # `sf.tensor` takes ten times as long


def over(tensor: sf.Tensor, shape: tuple[int, ...], how: str) -> sf.Tensor:
    """A view of `tensor`'s memory: "shifted" back if there is room, "transposed" or "expanded"."""
    steps = [
        math.prod(shape[:i] if how == "transposed" else shape[i + 1 :]) for i in range(len(shape))
    ]
    if how == "expanded":
        steps = [0] * len(shape)
    return tensor.as_strided(shape, steps, 0 if how == "shifted" else tensor.storage_offset())


def parameters() -> list[sf.Tensor]:
    """A matrix to optimize, with a gradient."""
    matrix = sf.nn.Parameter(t((2, 3)))
    matrix.grad = t((2, 3), seed=1)
    return [matrix]


def new_optimizer() -> sf.optim.Optimizer:
    return sf.optim.SGD(parameters(), 0.1, 0.9)


def new_dataset() -> Any:
    return sf.utils.data.TensorDataset(t((4, 3)), t((4,), "int64"))


def specs_in(value: Any) -> Iterator[T]:
    if type(value) is T:
        yield value
    elif type(value) in (list, tuple):
        for item in value:
            yield from specs_in(item)


def with_specs(value: Any, change: Any) -> Any:
    """`value`, or a call's dict of them, with `change` applied to each tensor."""
    if type(value) is T:
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(with_specs(item, change) for item in value)
    if type(value) is dict:
        return {name: with_specs(item, change) for name, item in value.items()}
    return value


def in_dtype(call: dict[str, Any], dtype: str) -> dict[str, Any]:
    """The call with its floating-point tensors in `dtype`."""
    return with_specs(call, lambda s: s._replace(dtype=dtype) if "float" in s.dtype else s)


def resized(call: dict[str, Any], old: int, new: int, **changes: Any) -> dict[str, Any]:
    """The call with each tensor's first dimension of size `old` at size `new`: they still fit."""

    def change(spec: T) -> T:
        if old not in spec.shape:
            return spec._replace(**changes)
        at = spec.shape.index(old)
        return spec._replace(shape=(*spec.shape[:at], new, *spec.shape[at + 1 :]), **changes)

    return with_specs(call, change)


def enlarged(call: dict[str, Any], layout: str = "deferred") -> dict[str, Any]:
    """The call with its first tensor, and those that go with it, large enough to be deferred."""
    shape = next((spec.shape for spec in specs_in(list(call.values()))), ())
    if not shape or not 0 < math.prod(shape) < LARGE:
        return call
    return resized(call, shape[0], LARGE // math.prod(shape[1:]) + 1, layout=layout)


class Arguments:
    """The objects that a call's descriptions stand for."""

    def __init__(self, call: dict[str, Any]) -> None:
        self.values: dict[str, Any] = {}
        self.tensors: list[tuple[str, T, sf.Tensor]] = []
        self.leaves: list[sf.Tensor] = []
        self.has_expression = Code in map(type, call.values())
        for name, value in call.items():
            if type(value) is not Code:
                self.values[name] = self._build(name, value)
        for name, value in call.items():
            if type(value) is Code:
                self.values[name] = self._build(name, value)

    def _build(self, name: str, value: Any) -> Any:
        kind = type(value)
        if kind is T:
            made = t(*value, self.leaves)
            self.tensors.append((name, value, made))
            return made
        if kind is Code:
            return eval(_compiled(value), globals(), self.values)
        if kind is list or kind is tuple:
            return kind([self._build(name, item) for item in value])
        return value


@functools.cache
def _compiled(source: str) -> Any:
    return compile(source, "<argument>", "eval")

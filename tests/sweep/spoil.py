"""Turns valid calls into doubtful ones."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from math import inf, nan
from random import Random
from typing import Any

import known
from catalog import Call, Parameter, Target
from search import SUBSCRIPTS
from trial import REFUSED, STOPPED, Trials
from values import LARGE, Code, T, enlarged, in_dtype, resized, specs_in, with_specs

Spoiler = Callable[[Call], Call]

MAX, MIN = 2**63 - 1, -(2**63)
DTYPES = [
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
]
LAYOUTS = ["expanded", "transposed", "gapped", "offset", "read_only", "meta"]
INTEGERS = [
    *(0, 1, -1, 2, -2, 5, -7, 64, 65, 300, 2**31 - 1, 2**31, -(2**31) - 1, 2**32, 2**40),
    *(2**62, -(2**62), MAX - 1, MAX, MIN + 1, MIN, 2**64),
]
FLOATS = [-0.0, -0.5, 1.5, 1e-320, 1e10, 1e19, -1e19, 1e39, 1e308, -1e308, nan, inf, -inf, 1j]
WRONG_TYPES = [
    *(None, "text", 1.5, True, 3, [], [None], Code("object()"), Code("np.ones(2)")),
    *(T(()), T((), "int64", MIN), T((1,), "int64", layout="meta")),
]
NESTED = [
    *([[1], [2, 3]], [[], [1]], [1, [2]], [2**64], [1, "a"], [nan, 1j], [T((2,)), T((3,))]),
    *map(Code, ["range(2**62)", "b'abc'", "{}", "np.array(['a'])", "np.ones((2, 2))[::-1]"]),
    *map(Code, ["np.broadcast_to(1.0, (2**40,))", "np.uint64(2**63)", "np.ones((0, 2), int)"]),
    Code("(lambda loop: loop.append(loop) or loop)([])"),
]
BY_KIND: dict[str, list[Any]] = {
    "int": INTEGERS,
    "float": [0, -1, 2, 300, 2**31, MAX, MIN, 2**64, *FLOATS],
    "bool": [True, False],
    "str": ["", "?", "\0", "\ud800", Code("'a' * 5000"), "...", "->", "ii->ii", "...,...->"],
    "dtype": [*(Code(f"sf.{name}") for name in DTYPES), Code("int"), Code("np.float32")],
    "device": ["meta", "cuda", "cpu:7", "cuda:-1", "cpu:" + "9" * 30, "", "\ud800", -1, MAX],
    "memory_format": [
        Code(f"sf.{name}") for name in ("channels_last", "channels_last_3d", "preserve_format")
    ],
    "generator": [Code("sf.Generator.__new__(sf.Generator)")],
    "subscript": [
        *SUBSCRIPTS,
        *INTEGERS,
        *NESTED,
        *(Code(f"slice(None, None, {step})") for step in (0, -1, MAX, MIN, 2**64, 1.5)),
        *(Code(f"slice({a}, {b})") for a in (MIN, MAX, -1) for b in (MIN, MAX, 0)),
        *((0,) * 9, (None,) * 70, Code("(..., ...)"), (True, False), ([0, 1], [0, 1, 0]), [MIN]),
    ],
    "any": [*INTEGERS, *FLOATS, *NESTED],
    **{
        kind: [*itertools.chain(*known.OBJECTS.values()), *known.BAD_OBJECTS.get(kind, []), *NESTED]
        for kind in known.OBJECTS
    },
}


def _tensors(spec: T) -> Iterator[T]:
    shape, like = spec.shape, spec._replace
    shapes = [(), (0,), (1,), shape[1:], (1, *shape), (*shape, 2), (0, *shape), (1,) * 64]
    for i, size in enumerate(shape):
        shapes += [(*shape[:i], new, *shape[i + 1 :]) for new in (0, 1, size + 1)]
    yield from (like(shape=new) for new in dict.fromkeys(shapes) if new != shape)
    yield from (like(dtype=dtype) for dtype in DTYPES if dtype != spec.dtype)
    yield from (like(layout=layout) for layout in LAYOUTS)
    yield like(shape=(LARGE // max(math.prod(shape[1:]), 1) + 1, *shape[1:]), layout="deferred")
    yield like(shape=(2**40, *shape[1:]), layout="expanded")
    yield like(shape=(*shape[:-1], 2**33), layout="expanded")
    yield like(shape=(*shape[:-1], 2**50), layout="meta")
    yield like(shape=(0, *shape[1:-1], 2**50))
    yield like(shape=(2**50, *shape[1:-1], 0))
    extremes = [nan, inf, -inf, 1e38, -1.0] if spec.inexact else [-1, -9, 9, 2**31, MAX, MIN]
    yield from (like(last=value) for value in extremes)
    yield from (like(fill=value) for value in (0, extremes[0], extremes[-1]))
    yield like(grad="leaf")


def _sequences(valid: Any) -> Iterator[Any]:
    items = tuple(valid) if type(valid) in (list, tuple) and valid else (1, 1)
    yield from ((), items[1:], (*items, items[-1]), items[::-1], items[:1] * 65, (items,))
    for number in INTEGERS:
        yield (number,) * len(items)
        if len(items) > 1:
            yield from ((number, *items[1:]), (*items[:-1], number))
    if type(items[-1]) in (list, tuple):
        yield from ((*items[:-1], inner) for inner in _sequences(items[-1]))
    yield from ((*items[:-1], value) for value in (nan, inf, 1e-9, 1e30, -0.5, None))


def _values(p: Parameter, valid: Any) -> Iterator[Any]:
    for kind in p.kinds:
        yield from BY_KIND.get(kind, ())
    if "ints" in p.kinds or "floats" in p.kinds:
        yield from _sequences(valid if not any(specs_in(valid)) else None)
    first = next(specs_in(valid), None)
    several = first is not None and type(valid) is not T
    if type(valid) is T or {"tensor", "any", "subscript"} & set(p.kinds):
        yield from _tensors(first or T((2, 3), "int64" if "subscript" in p.kinds else "float32"))
    if several or "tensors" in p.kinds:
        items = list(valid) if several else [T((2, 3)), T((2, 3), "int64")]
        yield from (items[:1], items * 40, [*items, None], items[0])
        for spec in _tensors(first or items[0]):
            yield from ([spec, *items[1:]], [*items[:-1], spec], [spec] * len(items))
    if type(valid) in (list, tuple) and "any" in p.kinds:
        yield from _sequences(valid)
    if p.name != "self":  # Python finds a method through its tensor
        yield from WRONG_TYPES


def _replace(name: str, value: Any, call: Call) -> Call:
    return call | {name: value}


def _overlap(name: str, other: str, how: str, call: Call) -> Call:
    if type(call.get(other)) is not T:
        return call
    shape = (call[name] if type(call.get(name)) is T else call[other]).shape
    return call | {name: Code(other if how == "same" else f"over({other}, {shape}, {how!r})")}


def _each_tensor(changes: dict[str, Any], call: Call) -> Call:
    return with_specs(call, lambda spec: spec._replace(**changes))


def _resize(old: int, new: int, layout: str, call: Call) -> Call:
    specs = specs_in(list(call.values()))
    if layout == "dense" and any(max(spec.shape, default=0) > LARGE for spec in specs):
        return call
    return resized(call, old, new, layout=layout)


def spoilers(target: Target, p: Parameter | None, call: Call) -> list[Spoiler]:
    """The ways to spoil one argument or, with no `p`, all the tensors so that they still fit."""
    specs = list(specs_in(list(call.values())))
    if p is not None:
        found = [partial(_replace, p.name, value) for value in _values(p, call.get(p.name))]
        if "tensor" in p.kinds and p is not target.parameters[0]:
            other = target.parameters[0].name
            hows = "same", "shifted", "transposed", "expanded"
            found += [partial(_overlap, p.name, other, how) for how in hows]
        return found
    if not specs:
        return []
    found = [partial(in_dtype, dtype=dtype) for dtype in DTYPES]
    found += [partial(_each_tensor, {"layout": layout}) for layout in LAYOUTS]
    found += [partial(_each_tensor, {"shape": shape}) for shape in [(), (0,), (0, 0), (1,) * 64]]
    found += [partial(_each_tensor, {"fill": fill}) for fill in (0, nan, inf, MIN)]
    found += [enlarged, partial(enlarged, layout="transposed")]
    for size in sorted(set(specs[0].shape)):
        sizes = (0, "dense"), (1, "dense"), (2**36, "expanded"), (2**50, "meta")
        found += [partial(_resize, size, *new) for new in sizes]
    return found


def weight(target: Target) -> int:
    """Roughly how many ways there are to spoil the target."""
    each = {"tensor": 6, "tensors": 12, "ints": 9, "floats": 9, "subscript": 12, "any": 12}
    each |= {"int": 3, "float": 3}
    ways = 1 + sum(each.get(kind, 1) for p in target.parameters for kind in p.kinds)
    return ways if target.is_op else math.ceil(ways / 3)  # each call of these costs several


def _with_gradients(target: Target, call: Call) -> Call:
    grad = "result" if len(target.written(call)) > 1 else "leaf"
    return with_specs(call, lambda s: s._replace(grad=s.grad or grad) if s.inexact else s)


def _can_be_tried(call: Call, device: str) -> bool:
    """Two spoilers together may ask for a huge tensor that holds each of its elements."""
    # Nothing interrupts a GPU's kernel, however long it takes over an expanded tensor.
    may_be_huge = ("meta", "expanded") if device == "cpu" else ("meta",)
    return all(
        spec.layout in may_be_huge or math.prod(spec.shape) <= 16 * LARGE
        for spec in specs_in(list(call.values()))
    )


def sweep(trials: Trials, valid: list[Call], count: int, random: Random) -> None:
    """Make `count` calls: up to half with one spoiler, and the rest with two."""
    target = trials.target
    singles: list[tuple[Call, Spoiler]] = []
    for p in (*target.parameters, None):
        # Spread the spoilers over the valid calls, and best over those that use the parameter.
        users = [call for call in valid if p is None or p.name in call] or valid
        model = random.choice(users)
        alike = [c for c in users if p is not None and c.get(p.name) == model.get(p.name)]
        singles += [(random.choice(alike or users), each) for each in spoilers(target, p, model)]
    random.shuffle(singles)

    def attempt(call: Call) -> Any:
        if not _can_be_tried(call, trials.device):
            return STOPPED
        differentiate = "out" not in call and random.random() < 0.5
        return trials.run(_with_gradients(target, call) if differentiate else call)

    counts = trials.report.counts
    goal = counts["calls"] + count
    tried = max(count // 2, 1)
    # A call that had to be interrupted is too slow to be repeated in every pair.
    quick, accepted = singles[tried:], []
    for call, spoiler in singles[:tried]:
        result = attempt(spoiler(call))
        if result is not STOPPED:
            (quick if result is REFUSED else accepted).append((call, spoiler))
    quick += accepted
    for _ in range(3 * count if quick else 0):
        if counts["calls"] >= goal:
            break
        # Spoilers that pass the checks one by one reach furthest together.
        pool = accepted if len(accepted) > 3 and random.random() < 0.7 else quick
        (call, first), (_, second) = random.choices(pool, k=2)
        attempt(second(first(call)))

"""Finds valid calls of a target, by trying values that suit its parameters' names and kinds."""

import math
import re
from random import Random
from typing import Any, NamedTuple

import known
from catalog import Call, Parameter
from trial import REFUSED, STOPPED, Trials, tensors_in
from values import LARGE, Code, T, specs_in

ATTEMPTS = 4000
BASES = 3  # calls with only the required arguments, which differ in rank or dtype
PATIENCE = 2  # seconds; a first call may import a module


class Theme(NamedTuple):
    """What the tensors of one attempt have in common."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    fill: str = "signed"


# Uneven shapes come first, since they show more mistakes. Cubes fit almost any op.
_FIRST_THEMES = [
    *(
        Theme(shape, fill=fill)
        for shape in [(2, 3), (4,)]
        for fill in ("signed", "unit", "above_one")
    ),
    Theme((3, 3), fill="definite"),
    *(Theme(shape) for shape in [(2, 3, 4), (2, 2, 5, 4), (1, 2, 4, 5, 4), (3, 2), ()]),
    *(Theme((2, 3), dtype) for dtype in ("int64", "bool", "complex64")),
]

SUBSCRIPTS = [
    *(0, -1, Code("slice(1, None)"), Code("(..., slice(None, None, 2))"), (None, 1), [1, 0]),
    *(T((2,), "int64", "index"), T((2,), "bool"), (T((2,), "int64", "index"),) * 2),
]
BY_KIND: dict[str, list[Any]] = {
    "int": [1, 2, 0, -1, 3, 4],
    "float": [0.5, 2, 1.5, 0, -0.25, 3],
    "floats": [(2.0,), (1.5, 0.5)],
    "bool": [True, False],
    "dtype": [Code(f"sf.{name}") for name in ("float64", "float32", "int32", "complex64")],
    "device": ["cpu"],
    "memory_format": [Code("sf.contiguous_format"), Code("sf.channels_last")],
    "layout": [Code("sf.strided")],
    "generator": [Code("sf.Generator().manual_seed(1)")],
    "callable": [Code("lambda x, *_: x")],
    "subscript": SUBSCRIPTS,
    **known.OBJECTS,
    "any": [
        *([[1.5, 2], [3, 4]], 2, (2, 3), Code("np.ones((2, 3))"), Code("bytearray(16)")),
        *(Code("sf.Tensor"), Code("sf.float32"), Code("lambda x, *_: x")),
    ],
}
_INDEX_NAME = re.compile(r"ind(ex|ices)|repeats|sorter|lengths|offsets")
_MASK_NAME = re.compile(r"mask|condition")


def _tensor(name: str, theme: Theme, random: Random, stray: float) -> T:
    """A tensor that departs from the theme, in each respect, with probability `stray`."""
    shape, dtype, fill = theme
    if random.random() < stray:
        side = random.choice(shape or (1,))
        shape = random.choice([shape[::-1], shape[1:], shape[-1:], (side,) * random.randrange(6)])
    if _MASK_NAME.search(name):
        dtype = "bool"
    elif _INDEX_NAME.search(name) or random.random() < stray / 4:
        dtype, fill = "int64", random.choice(["index", "index", "counting"])
    elif "var" in name or random.random() < stray / 4:
        fill = "sorted"
    return T(shape, dtype, fill, random.randrange(1, 10_000))


def _integers(theme: Theme, random: Random) -> tuple[int, ...]:
    shape, count = theme.shape, random.choice([1, 2, 2, 3, 4])
    dims = tuple(reversed(range(len(shape))))
    options = [shape, shape[-1:], (2, *shape), (math.prod(shape),), dims, dims[:2], (1, -1)]
    return random.choice([*options, (1,) * count, (2,) * count, (3,) * count]) or (1,)


def _candidate(trials: Trials, p: Parameter, theme: Theme, random: Random, stray: float) -> Any:
    kind = p.kinds[0] if random.random() >= stray else random.choice(p.kinds)
    if kind == "tensor" or (kind == "any" and random.random() < 0.3):
        return _tensor(p.name, theme, random, stray)
    if kind == "tensors":
        return [_tensor(p.name, theme, random, stray) for _ in range(2)]
    if kind == "ints":
        return _integers(theme, random)
    if kind == "str":
        return random.choice(_quoted(trials.target.function.__doc__ or "") or ["cpu"])
    return random.choice(BY_KIND[kind])


def _quoted(text: str) -> list[str]:
    return sorted(set(re.findall(r"""['"]([\w>,.-]+)['"]""", text)))


def _is_telling(result: Any) -> bool:
    """Whether a wrong result would look different: it is not empty, NaN or infinite."""
    outputs = [output for output in tensors_in(result) if not output.is_meta]
    return all(output.numel() and bool(output.isfinite().all()) for output in outputs)


def _is_usable(result: Any) -> bool:
    if result is REFUSED or result is STOPPED or result is NotImplemented:
        return False
    return all(output.numel() < LARGE for output in tensors_in(result))


def _is_valid(trials: Trials, call: Call) -> bool:
    return _is_usable(trials.run(call, PATIENCE))


def _bases(trials: Trials, random: Random) -> list[Call]:
    target = trials.target
    required = [p for p in target.parameters if p.required]
    names = [p.name for p in target.parameters]
    listed = (
        known.CALLS.get(target.path)
        or known.CALLS.get(target.name)
        or known.CALLS.get(target.name.removesuffix("_"), [])
    )
    fitting = [values for values in listed if len(required) <= len(values) <= len(names)]
    calls = [dict(zip(names, values, strict=False)) for values in fitting]
    calls += [target.example] if target.example is not None and not calls else []
    if found := [call for call in calls if _is_valid(trials, call)]:
        return found

    best: dict[Any, Call] = {}
    dull: list[Call] = []
    for attempt in range(40 if target.path in known.ALWAYS_REFUSED else ATTEMPTS):
        if len(best) == BASES or ((best or dull) and attempt > (40 if best else 300)):
            break
        if attempt < len(_FIRST_THEMES):
            theme, stray = _FIRST_THEMES[attempt], 0.0
        else:
            cube = (random.choice([2, 3, 4]),) * random.randrange(1, 6)
            theme = random.choice(_FIRST_THEMES)
            theme = theme._replace(shape=cube) if random.random() < 0.6 else theme
            stray = random.choice([0.2, 0.6])
        # Some ops need one of their optional arguments.
        chosen = [p for p in target.parameters if p.required or _is_tried(p, attempt, random)]
        call = {p.name: _candidate(trials, p, theme, random, stray) for p in chosen}
        key = tuple((len(s.shape), s.dtype) for s in specs_in(list(call.values())))[:1]
        key = key or repr(call)
        if key in best:
            continue
        result = trials.run(call, PATIENCE)
        if _is_usable(result):
            if _is_telling(result):
                best[key] = call
            else:
                dull.append(call)
    return list(best.values()) or dull[:1]


def _is_tried(p: Parameter, attempt: int, random: Random) -> bool:
    return attempt > 40 and p.passing == "position" and random.random() < 0.2


def _options(trials: Trials, base: Call, p: Parameter, random: Random) -> list[Any]:
    """Values for an optional parameter, or other values for a required one."""
    first = next(specs_in(list(base.values())), T((2, 3)))
    theme = Theme(first.shape, first.dtype, first.fill)
    if p.kinds == ("bool",):
        default_is_true = f"{p.name}=True" in (trials.target.function.__doc__ or "")
        return [not default_is_true, default_is_true]
    values = [_candidate(trials, p, theme, random, 0.8) for _ in range(12)]
    if p.kinds[0] == "tensor":  # such as a bias, with an element for each channel
        values += [_tensor(p.name, theme._replace(shape=(n,)), random, 0) for n in first.shape]
    if {"int", "ints"} & set(p.kinds):
        values += [2, 1, 0]
    if "str" in p.kinds:
        trials.message = ""
        trials.run(base | {p.name: "?"}, PATIENCE)  # the refusal lists the choices
        return _quoted(trials.message) + [v for v in values if not isinstance(v, str)][-3:]
    return values


def valid_calls(trials: Trials, random: Random) -> list[Call]:
    """Calls with the required arguments, then with each option, then with many at once."""
    bases = _bases(trials, random)
    calls = list(bases)
    for p in trials.target.parameters:
        if not bases or p.name == "out" or (p.required and p.kinds in [("tensor",), ("tensors",)]):
            continue
        wanted = 12 if "str" in p.kinds or "subscript" in p.kinds else len(p.kinds)
        for base in bases:
            for value in _options(trials, base, p, random):
                call = base | {p.name: value}
                if wanted and call not in calls and _is_valid(trials, call):
                    calls.append(call)
                    wanted -= 1
            if not wanted:
                break
    variants = calls[len(bases) :]
    for base in bases if len(variants) > 1 else []:
        call = base
        for variant in random.sample(variants, min(len(variants), 6)):
            richer = {**call, **{name: v for name, v in variant.items() if name not in base}}
            if richer != call and _is_valid(trials, richer):
                call = richer
        if call not in calls:
            calls.append(call)
    return calls

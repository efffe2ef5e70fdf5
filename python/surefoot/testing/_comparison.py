"""Assertions that values are close."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks, errors

_DEEPEST = 100  # ends the walk through a container that holds itself
# The default (rtol, atol); other dtypes must be equal.
_TOLERANCES = {
    sf.float16: (1e-3, 1e-5),
    sf.bfloat16: (1.6e-2, 1e-5),
    sf.float32: (1.3e-6, 1e-5),
    sf.float64: (1e-7, 1e-7),
    sf.complex64: (1.3e-6, 1e-5),
    sf.complex128: (1e-7, 1e-7),
}
_NUMBERS = {bool: sf.bool, int: sf.int64, float: sf.float64, complex: sf.complex128}


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _pairs(actual: Any, expected: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, Any, Any]]:
    """Yield the leaves that stand at the same place, with the keys that lead there."""
    if len(path) > _DEEPEST:
        raise errors.ValueError(f"assert_close: containers must be nested at most {_DEEPEST} deep")
    if _is_sequence(actual) and _is_sequence(expected):
        keys: Any = range(len(actual)) if len(actual) == len(expected) else None
    elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
        keys = actual.keys() if set(actual) == set(expected) else None
    else:
        keys = None
    if keys is None:
        yield actual, expected, path
    for key in keys or ():
        yield from _pairs(actual[key], expected[key], (*path, key))


def _kind(value: object) -> type | None:
    value = value.item() if isinstance(value, np.generic) else value
    return next((kind for kind in (Tensor, np.ndarray, *_NUMBERS) if isinstance(value, kind)), None)


def _as_tensors(actual: Any, expected: Any, allow_subclasses: bool) -> list[Tensor]:
    kinds = [_kind(actual), _kind(expected)]
    if kinds[0] in _NUMBERS and kinds[1] in _NUMBERS and (kinds[0] is bool) == (kinds[1] is bool):
        pairs = zip((actual, expected), kinds, strict=True)
        return [sf.tensor(kind(x), dtype=_NUMBERS[kind]) for x, kind in pairs if kind]
    related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
    if kinds[0] is None or not (related if allow_subclasses else type(actual) is type(expected)):
        raise errors.TypeError(
            "assert_close: actual and expected must be tensors, arrays or numbers of related "
            f"types, got {type(actual).__name__} and {type(expected).__name__}"
        )
    return [
        x.detach() if isinstance(x, Tensor) else sf.tensor(x.copy()) for x in (actual, expected)
    ]


def _greatest(differences: Tensor, wrong: Tensor) -> str:
    flat = differences.masked_fill(~wrong, -1).reshape(-1)
    place = int(flat.argmax())
    index = tuple(map(int, np.unravel_index(place, tuple(wrong.shape))))
    return f"{flat[place].item()} at index {index}" if index else f"{flat[place].item()}"


def _difference(a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool) -> str | None:
    if a.is_meta or b.is_meta:
        return None
    common = sf.promote_types(a.dtype, b.dtype)
    a, b = a.to("cpu", common), b.to("cpu", common)
    wide = sf.complex128 if a.is_complex() else sf.float64
    gap, size = (a.to(wide) - b.to(wide)).abs(), b.to(wide).abs()
    close = a == b
    if rtol or atol:
        close = close | (gap.isfinite() & (gap <= atol + rtol * size))
    if equal_nan:
        close = close | (a.isnan() & b.isnan())
    if close.all():
        return None
    wrong, word = ~close, "close" if rtol or atol else "equal"
    absolute = f"{_greatest(gap, wrong)} (up to {atol} allowed)"
    relative = f"{_greatest(gap / size, wrong)} (up to {rtol} allowed)"
    if not a.dim():
        return (
            f"Scalars are not {word}!\n\nExpected {b.item()} but got {a.item()}.\n"
            f"Absolute difference: {absolute}\nRelative difference: {relative}"
        )
    count = int(wrong.sum())
    return (
        f"Tensor-likes are not {word}!\n\n"
        f"Mismatched elements: {count} / {a.numel()} ({count / a.numel():.1%})\n"
        f"Greatest absolute difference: {absolute}\nGreatest relative difference: {relative}"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` throughout.

    The two are tensors, NumPy arrays or numbers, or like sequences or dicts of them. The default
    tolerances follow the dtype. `msg` replaces the message or, if callable, rewrites it.
    """
    if (rtol is None) != (atol is None):
        raise errors.ValueError("assert_close: give both rtol and atol, or neither")
    given = None
    if rtol is not None and atol is not None:
        given = _tolerance("rtol", rtol), _tolerance("atol", atol)
    wanted = {
        "shape": True,
        "layout": check_layout,
        "stride()": check_stride,
        "device": check_device,
        "dtype": check_dtype,
    }

    def mismatch(x: Any, y: Any) -> str | None:
        if x is None and y is None:
            return None
        if x is None or y is None:
            return f"None mismatch: {x} is not {y}"
        if _is_sequence(x) and _is_sequence(y):
            return f"The length of the sequences mismatch: {len(x)} != {len(y)}"
        if isinstance(x, Mapping) and isinstance(y, Mapping):
            return f"The keys of the mappings do not match: {list(x)} != {list(y)}"
        a, b = _as_tensors(x, y, allow_subclasses)
        for name, check in wanted.items():
            ours, theirs = (t.stride() if name == "stride()" else getattr(t, name) for t in (a, b))
            if check and ours != theirs:
                return f"The values for attribute '{name}' do not match: {ours} != {theirs}."
        defaults = (_TOLERANCES.get(t.dtype, (0.0, 0.0)) for t in (a, b))
        relative, absolute = given or map(max, *defaults)
        return _difference(a, b, relative, absolute, equal_nan)

    for x, y, path in _pairs(actual, expected, ()):
        if message := mismatch(x, y):
            if path:
                message += "\n\nThe failure occurred for item " + "".join(
                    f"[{key!r}]" for key in path
                )
            raise AssertionError(msg(message) if callable(msg) else msg or message)


def _tolerance(name: str, value: float) -> float:
    return (
        value
        if isinstance(value, float) and value == math.inf
        else _checks.number("assert_close", name, value)
    )


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The older `assert_close`, which makes tensors of its arguments and is less exacting."""
    actual = sf.as_tensor(actual)
    expected = expected if isinstance(expected, Tensor) else sf.tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        table = {sf.float16: (1e-3, 1e-3), sf.float32: (1e-4, 1e-5), sf.float64: (1e-5, 1e-8)}
        rtol, atol = map(max, *(table.get(t.dtype, (0.0, 0.0)) for t in (actual, expected)))
    assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg
    )

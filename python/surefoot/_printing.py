"""`repr` of a tensor, laid out as PyTorch's is."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from surefoot import _checks, _types, errors
from surefoot._C import functions

if TYPE_CHECKING:
    from surefoot._tensor import Tensor


@dataclasses.dataclass(frozen=True)
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Options(),
    "short": _Options(precision=2, edgeitems=2),
    "full": _Options(threshold=math.inf),
}
_MOST_DIGITS = 1074  # after the point, in any float64
_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors print. One of more than `threshold` elements shows only its edges."""
    global _options
    call = "set_printoptions"
    if profile is not None:
        _checks.choice(call, "profile", _checks.instance(call, "profile", profile, str), _PROFILES)
    changes: dict[str, Any] = {
        "sci_mode": None if sci_mode is None else _checks.flag(call, "sci_mode", sci_mode)
    }
    for name, value in ("precision", precision), ("edgeitems", edgeitems), ("linewidth", linewidth):
        if value is not None:
            changes[name] = _checks.integer(call, name, value, 0)
    if changes.get("precision", 0) > _MOST_DIGITS:
        raise errors.ValueError(
            f"{call}: precision must be at most {_MOST_DIGITS}, got {precision}"
        )
    if isinstance(threshold, float) and threshold == math.inf:
        changes["threshold"] = threshold
    elif threshold is not None:
        changes["threshold"] = _checks.number(call, "threshold", threshold)
    _options = dataclasses.replace(_options if profile is None else _PROFILES[profile], **changes)


def _visible(tensor: "Tensor", summarize: bool) -> Any:
    """Nested lists of the elements to show, with `...` for what is left out."""
    if not summarize or tensor.ndim == 0:
        return tensor.tolist()
    size, edge = len(tensor), _options.edgeitems
    places = range(size) if size <= 2 * edge else (*range(edge), None, *range(size - edge, size))
    return [... if i is None else _visible(tensor[i], True) for i in places]


def _numbers(items: Any) -> Iterator[Any]:
    if isinstance(items, list):
        for item in items:
            yield from _numbers(item)
    elif items is not ...:
        yield items


def _real_format(values: list[float]) -> tuple[Callable[[float], str], int]:
    """One notation that suits all the values, and the width that the finite ones need."""
    notable = [value for value in values if math.isfinite(value) and value != 0]
    sizes = [abs(value) for value in notable] or [1.0]
    whole = all(value == int(value) for value in notable)
    scientific = _options.sci_mode
    if scientific is None:
        scientific = max(sizes) / min(sizes) > 1000 or max(sizes) > 1e8 or min(sizes) < 1e-4

    def spell(value: float) -> str:
        if scientific or not whole:
            return f"{value:.{_options.precision}{'e' if scientific else 'f'}}"
        return f"{value:.0f}." if math.isfinite(value) else str(value)

    return spell, max((len(spell(value)) for value in notable), default=1)


def _element_format(values: list[Any], dtype: _types.dtype) -> tuple[Callable[[Any], str], int]:
    if dtype.is_complex:
        real, width = _real_format([value.real for value in values])
        imag, imag_width = _real_format([value.imag for value in values])

        def spell(value: complex) -> str:
            tail = imag(value.imag)
            return f"{real(value.real).rjust(width)}{'' if tail[0] == '-' else '+'}{tail}j"

        return spell, width + imag_width + 1
    plain: Callable[[Any], str] = str
    if dtype.is_floating_point:
        plain, width = _real_format(values)
    else:
        width = max((len(str(value)) for value in values), default=1)
    return lambda value: plain(value).rjust(width), width


def _nest(items: Any, rank: int, indent: int, spell: Callable[[Any], str], width: int) -> str:
    if rank == 0:
        return spell(items)
    margin = " " * (indent + 1)
    if rank > 1:
        rows = ("..." if i is ... else _nest(i, rank - 1, indent + 1, spell, width) for i in items)
        return "[" + ("," + "\n" * (rank - 1) + margin).join(rows) + "]"
    words = [" ..." if item is ... else spell(item) for item in items]
    per_line = max(1, (_options.linewidth - indent) // (width + 2))
    lines = (", ".join(words[i : i + per_line]) for i in range(0, len(words), per_line))
    return "[" + f",\n{margin}".join(lines) + "]"


def _notes(tensor: "Tensor") -> Iterator[str]:
    """What the elements alone do not show."""
    shows_elements = tensor.numel() > 0 and not tensor.is_meta
    if not tensor.is_cpu:
        yield f"device='{tensor.device}'"
    if not shows_elements and (tensor.is_meta or tensor.ndim != 1):
        yield f"size={tuple(tensor.shape)}"
    default = functions.get_default_dtype()
    evident = (_types.int64, _types.bool_, functions.promote_types(default, _types.complex64))
    if tensor.dtype is not default and not (shows_elements and tensor.dtype in evident):
        yield f"dtype={tensor.dtype}"
    if tensor.grad_fn is not None:
        yield f"grad_fn={tensor.grad_fn}"
    elif tensor.requires_grad:
        yield "requires_grad=True"


def describe(tensor: "Tensor", name: str = "tensor") -> str:
    prefix = f"{name}("
    if tensor.is_meta or tensor.numel() == 0:
        text = prefix + ("..." if tensor.is_meta else "[]")
    else:
        items = _visible(tensor.detach(), tensor.numel() > _options.threshold)
        spell, width = _element_format(list(_numbers(items)), tensor.dtype)
        text = prefix + _nest(items, tensor.ndim, len(prefix), spell, width)
    for note in _notes(tensor):
        fits = len(text) - text.rfind("\n") + len(note) + 3 <= _options.linewidth
        text += f", {note}" if fits else f",\n{' ' * len(prefix)}{note}"
    return text + ")"

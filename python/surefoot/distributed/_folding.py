"""Combining what ranks have sent, always in the order of their ranks."""

import enum
from collections.abc import Sequence
from typing import Any

from surefoot import _checks, _types, errors
from surefoot.distributed._blocks import Block

_STRETCH = 2**15  # elements that stay in the cache while every rank's are added to them


class ReduceOp(enum.Enum):
    """How a collective combines values. For integers, `AVG` rounds towards zero."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4
    BAND = 5
    BOR = 6
    BXOR = 7


ReduceOp.__module__ = "surefoot.distributed"
ReduceOp.RedOpType = ReduceOp  # type: ignore[attr-defined]

_FUNCTIONS = (
    "add",
    "add",
    "multiply",
    "minimum",
    "maximum",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
)
_BITWISE = ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR


def checked_op(call: str, op: Any, dtype: _types.dtype) -> ReduceOp:
    """Return `op`, which must have a meaning for `dtype`."""
    found = _checks.instance(call, "op", op, ReduceOp)
    if found in _BITWISE and (dtype.is_floating_point or dtype.is_complex):
        allowed = "an integer or bool"
    elif found in (ReduceOp.MIN, ReduceOp.MAX) and dtype.is_complex:
        allowed = "a real"
    elif found is ReduceOp.AVG and dtype is _types.bool_:
        allowed = "a numeric"
    else:
        return found
    raise errors.TypeError(f"{call}: op {found.name} needs {allowed} dtype, got {dtype._name}")


def fold(op: ReduceOp, dtype: _types.dtype, parts: Sequence[Block], result: Block) -> None:
    """Write `parts`, combined, to `result`. Half precision is rounded once."""
    import numpy as np

    if len(parts) == 1 or result.size == 0:
        result.view()[:] = parts[0].view()
        return
    # NumPy lacks bfloat16, and the package that adds it takes a second to import.
    name = "uint16" if dtype is _types.bfloat16 else dtype._name
    combine, count = getattr(np, _FUNCTIONS[op.value]), len(parts)
    first, second, *others = (np.frombuffer(part.view(), name) for part in parts)
    whole = np.frombuffer(result.view(), name)
    is_integer = not (dtype.is_floating_point or dtype.is_complex)
    wider: Any = None
    if dtype.itemsize == 2 and dtype.is_floating_point:
        wider = np.float32
    elif op is ReduceOp.AVG and is_integer:
        wider = np.int64

    def widened(values: Any) -> Any:
        if dtype is _types.bfloat16:
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values if wider is None else values.astype(wider)

    with np.errstate(all="ignore"):
        for start in range(0, len(whole), _STRETCH):
            here = slice(start, start + _STRETCH)
            if wider is None:
                total = combine(first[here], second[here], out=whole[here])
            else:
                total = combine(widened(first[here]), widened(second[here]))
            for other in others:
                combine(total, widened(other[here]), out=total)
            if op is ReduceOp.AVG and is_integer:
                total = (total - np.fmod(total, count)) // count
            elif op is ReduceOp.AVG:
                reals = total.view(total.real.dtype)
                reals /= count
            if dtype is _types.bfloat16:
                total = _nearest_bfloat16(total.view(np.uint32))
            if wider is not None:
                whole[here] = total


def _nearest_bfloat16(bits: Any) -> Any:
    """Ties go to even. A NaN that comes from such numbers has no low bits, so it stays one."""
    rounded = bits >> 16
    rounded &= 1
    rounded += 0x7FFF
    rounded += bits
    rounded >>= 16
    return rounded

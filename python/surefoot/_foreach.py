"""The `_foreach_*` family: an op on each tensor of a list, as optimizer libraries call it.

These are plain loops, since pointwise ops are deferred and fused in any case. An operand is a list
with an item for each tensor, or one value for all.
"""

from collections.abc import Callable, Sequence
from typing import Any

from surefoot import _C, _checks, errors
from surefoot._C import functions, linalg
from surefoot._tensor import Tensor

_UNARY = (
    "abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 "
    "neg reciprocal round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"
)
# PyTorch names an operand by its type; each of these stands for the operand at that place.
_PLACES = {
    **dict.fromkeys(("other", "scalar", "exponent", "src", "tensor1", "tensors1", "mat2"), 0),
    **dict.fromkeys(("tensor2", "weight", "weights"), 1),
    **dict.fromkeys(("value", "scalars"), 2),
}


def _column(call: str, value: Any, count: int) -> Sequence[Any]:
    if not isinstance(value, (list, tuple)):
        return [value] * count
    if len(value) != count:
        raise errors.ValueError(
            f"{call}: each list must have the length of the first, {count}, got {len(value)}"
        )
    return value


def _define(name: str, op: Callable[..., Any]) -> None:
    call, in_place = f"_foreach_{name}", name.endswith("_")

    def foreach(self: Any, *operands: Any, **options: Any) -> Any:
        named = sorted(options.keys() & _PLACES, key=_PLACES.__getitem__)
        operands += tuple(options.pop(key) for key in named)
        if name.startswith("addc") and len(operands) == 3 and isinstance(operands[2], Tensor):
            operands = (*operands[:2], operands[2].tolist())
        tensors = operands[0] if name == "pow" and operands and _is_number(self) else self
        if not isinstance(tensors, (list, tuple)) or not all(
            isinstance(t, Tensor) for t in tensors
        ):
            raise _checks.wrong_type(call, "self", "a list of tensors", tensors)
        columns = [_column(call, value, len(tensors)) for value in (self, *operands)]
        with _checks.speaking_as(call):
            try:
                results = tuple(op(*row, **options) for row in zip(*columns, strict=True))
            except TypeError as error:
                if isinstance(error, errors.Error):
                    raise
                raise errors.TypeError(f"{call}: got arguments that {name} lacks") from None
        return self if in_place else results

    foreach.__name__ = foreach.__qualname__ = call
    foreach.__doc__ = f"`{name}` of each tensor in a list."
    globals()[call] = foreach
    __all__.append(call)


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, complex))


def _with_value(name: str) -> Callable[..., Any]:
    method = getattr(_C.TensorBase, name)
    return lambda x, first, second, value=1: method(x, first, second, value=value)


def _bound(limit: str, suffix: str) -> Callable[..., Any]:
    method = getattr(_C.TensorBase, f"clamp{suffix}")
    return lambda x, other: method(x, **{limit: other})


def _norm(x: Tensor, ord: float = 2, dtype: Any = None) -> Tensor:
    return linalg.vector_norm(x, ord, dtype=dtype)


__all__: list[str] = []

for _suffix in "", "_":
    for _name in (*_UNARY.split(), "add", "sub", "mul", "div", "lerp"):
        _define(_name + _suffix, getattr(_C.TensorBase, _name + _suffix))
    for _name in "addcmul", "addcdiv":
        _define(_name + _suffix, _with_value(_name + _suffix))
    for _name in "clamp_min", "maximum":
        _define(_name + _suffix, _bound("min", _suffix))
    for _name in "clamp_max", "minimum":
        _define(_name + _suffix, _bound("max", _suffix))
for _name in "clone", "copy_", "max", "mm", "pow_", "zero_":
    _define(_name, getattr(_C.TensorBase, _name))
_define("pow", functions.pow)
_define("norm", _norm)

"""The rules of pointwise ops, of ops along some dimensions, and of products."""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from surefoot._global._call import Arguments, Call
from surefoot._global._choice import Choice, Labels, Rule, by_name, labelled, linear_ways
from surefoot._tensor import Tensor

RuleMaker = Callable[[Call], Rule | None]
_Maker = TypeVar("_Maker", bound=RuleMaker)
#: By the name of an op's plain form.
RULES: dict[str, RuleMaker] = {}


def rule_for(names: str) -> Callable[[_Maker], _Maker]:
    def register(maker: _Maker) -> _Maker:
        RULES.update(dict.fromkeys(names.split(), maker))
        return maker

    return register


@rule_for("""
    abs absolute acos acosh addcdiv addcmul angle arccos arccosh arcsin arcsinh arctan arctan2
    arctanh asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_not bitwise_or
    bitwise_right_shift bitwise_xor bool byte ceil celu char clamp clamp_max clamp_min clip complex
    copysign cos cosh deg2rad digamma elu entr eq erf erfc erfcx erfinv exp exp2 expit expm1 fill
    fix float_power floor floor_divide fmax fmin fmod frac frexp gammaln gcd ge gelu greater
    greater_equal gt hardshrink hardsigmoid hardswish hardtanh heaviside hypot i0 i0e i1 i1e int
    isclose isfinite isinf isnan isneginf isposinf isreal lcm ldexp le leaky_relu lerp less
    less_equal lgamma log log10 log1p log2 log_ndtr logaddexp logaddexp2 logical_and logical_not
    logical_or logical_xor logit logsigmoid long lt masked_fill maximum minimum mish nan_to_num
    ndtr ndtri ne nextafter not_equal polar polygamma pow psi rad2deg reciprocal relu relu6
    remainder round rsqrt selu sgn short sigmoid sign signbit silu sin sinc sinh softplus
    softshrink softsign sqrt square tan tanh tanhshrink threshold trunc where xlog1py xlogy zeta
    __rand__ __rfloordiv__ __rlshift__ __rmod__ __ror__ __rpow__ __rrshift__ __rtruediv__ __rxor__
""")
def pointwise(call: Call, linear_in: Sequence[Sequence[int]] = ()) -> Rule:
    ndim = call.outputs[0].ndim
    labels = [range(ndim - operand.shard.meta.ndim, ndim) for operand in call.operands]
    ways = labelled(call, labels, range(ndim)) + linear_ways(call, linear_in)
    return Rule(ways, takes_empty=True)


@rule_for("""
    bfloat16 cast cdouble cfloat clone conj conj_physical contiguous double float half neg negative
    positive resolve_conj resolve_neg to zero
""")
def _linear(call: Call) -> Rule:
    return pointwise(call, [[0]])


@rule_for("add copy rsub sub subtract __radd__ __rsub__")
def _additive(call: Call) -> Rule:
    """A number would be added once on each rank."""
    return pointwise(call, [[0, 1]] if len(call.operands) == 2 else [])


@rule_for("mul multiply __rmul__")
def _multiplicative(call: Call) -> Rule:
    return pointwise(call, [[index] for index in range(len(call.operands))])


@rule_for("div divide true_divide")
def _dividing(call: Call) -> Rule:
    is_linear = call.operands[0].name == "input" and call.get("rounding_mode") is None
    return pointwise(call, [[0]] if is_linear else [])


def dims_of(call: Arguments, ndim: int, name: str = "dim") -> list[int]:
    """The dimensions that an argument names; all of them if it names none."""
    given = call.get(name)
    if given is None or isinstance(given, bool) or ndim == 0:
        return list(range(ndim))
    named = given if isinstance(given, (tuple, list)) else [given]
    return sorted(int(dim) % ndim for dim in named) or list(range(ndim))


def _along(call: Call, dims: Sequence[int], is_linear: bool = False) -> Rule:
    """For an op that treats alike each index of the dimensions other than `dims`."""
    shape, operands = call.input.shape, call.operands
    shapes = [operand.shard.shape for operand in operands]
    if not call.outputs or any(len(other) != len(shape) for other in shapes):
        return Rule()
    labels: Labels = [
        None if dim in dims or any(other[dim] != size for other in shapes) else dim
        for dim, size in enumerate(shape)
    ]
    result = labels
    if call.outputs[0].ndim < len(shape):
        result = [label for dim, label in enumerate(labels) if dim not in dims]
    ways = labelled(call, [labels] * len(operands), result)
    return Rule(ways + linear_ways(call, [range(len(operands))] * is_linear))


@rule_for("""
    all amax amin aminmax any argmax argmin argsort count_nonzero cummax cummin cumprod gather glu
    kthvalue log_softmax logcumsumexp logsumexp median mode nanmean nanmedian nansum norm normalize
    prod scatter scatter_add softmax softmin sort std std_mean take_along_dim topk var var_mean
    vector_norm
""")
def _by_lines(call: Call) -> Rule:
    return _along(call, dims_of(call, call.input.meta.ndim))


@rule_for("max min")
def _extreme(call: Call) -> Rule:
    return pointwise(call) if isinstance(call.get("other"), Tensor) else _by_lines(call)


@rule_for("cat concat concatenate cumsum")
def _linear_by_lines(call: Call) -> Rule:
    return _along(call, dims_of(call, call.input.meta.ndim), is_linear=True)


@rule_for("flip roll")
def _reordering(call: Call) -> Rule:
    return _along(call, dims_of(call, call.input.meta.ndim, "dims"), is_linear=True)


@rule_for("tril triu")
def _triangular(call: Call) -> Rule:
    ndim = call.input.meta.ndim
    return _along(call, [ndim - 2, ndim - 1], is_linear=True)


@rule_for("stack")
def _stack(call: Call) -> Rule:
    labels, count = range(call.input.meta.ndim), len(call.operands)
    result: list[int | None] = list(labels)
    result.insert(int(call.get("dim")) % (len(labels) + 1), None)
    return Rule(labelled(call, [labels] * count, result) + linear_ways(call, [range(count)]))


@rule_for("index_select")
def _index_select(call: Call) -> Rule:
    dims = dims_of(call, call.input.meta.ndim)
    labels = [None if dim in dims else dim for dim in range(call.outputs[0].ndim)]
    return Rule(labelled(call, by_name(call, {"input": labels}), labels))


@rule_for("one_hot")
def _one_hot(call: Call) -> Rule:
    labels = range(call.input.meta.ndim)
    return Rule(labelled(call, [labels], [*labels, None]))


@rule_for("sum mean")
def _sum(call: Call) -> Rule:
    shape = call.input.shape
    dims, labels = dims_of(call, len(shape)), range(len(shape))
    result = [None if dim in dims else dim for dim in labels]
    if call.outputs[0].ndim < len(shape):
        result = [label for label in result if label is not None]
    ways = labelled(call, [labels], result, addends=()) + linear_ways(call, [[0]])

    def weighted(local: Arguments, choice: Choice) -> Any:
        own = local.get("input").shape
        share = math.prod(own[dim] / shape[dim] for dim in dims if own[dim] != shape[dim])
        return local.run() if share == 1 else local.run() * share

    return Rule(ways, takes_empty=True) if call.op == "sum" else Rule(ways, run=weighted)


def _product(call: Call, labels: Sequence[Labels], result: Labels, added: str = "") -> Rule:
    """For a sum of products of the operands, to which the one named `added` is added."""
    indices = range(len(call.operands))
    addends = [index for index in indices if call.operands[index].name == added]
    groups = [[index, *addends] for index in indices if index not in addends]
    linear = [] if call.has_constants else linear_ways(call, groups)
    return Rule(labelled(call, labels, result, addends) + linear)


@rule_for("matmul mm bmm mv dot addmm baddbmm addmv")
def _matmul(call: Call) -> Rule:
    has_addend = call.op.startswith(("add", "badd"))
    left, right = ("input", "other")
    if call.op != "matmul":
        left, right = call._signature.overloads[0][has_addend:][:2]
    ndims = {name: shard.meta.ndim for name, _, shard in call.operands}
    if not {left, right} <= ndims.keys() or len(call.args) > 3:  # the latter are old spellings
        return Rule()
    rows, columns = ["m"] * (ndims[left] > 1), ["n"] * (ndims[right] > 1)
    batch = range(call.outputs[0].ndim - len(rows) - len(columns))
    result = [*batch, *rows, *columns]
    labels = {"input": result, left: [*batch, *rows, "k"], right: [*batch, "k", *columns]}
    return _product(call, by_name(call, labels), result, "input" if has_addend else "")


@rule_for("linear")
def _affine(call: Call) -> Rule:
    batch = range(call.get("input").ndim - 1)
    result = [*batch, "n"][: call.outputs[0].ndim]
    labels = {"input": [*batch, "k"], "weight": ["n", "k"], "bias": result}
    return _product(call, by_name(call, labels), result, "bias")


@rule_for("einsum")
def _einsum(call: Call) -> Rule:
    equation = call.get("equation")
    if not isinstance(equation, str) or "->" not in equation or call.has_constants:
        return Rule()

    def labels(term: str, ndim: int) -> list[Any]:
        before, _, after = term.partition("...")
        return [*before, *range(len(before) + len(after) - ndim, 0), *after]

    terms, result = equation.translate(dict.fromkeys(map(ord, string.whitespace))).split("->")
    pairs = zip(terms.split(","), call.operands, strict=True)
    operands = [labels(term, operand.shard.meta.ndim) for term, operand in pairs]
    return _product(call, operands, labels(result, call.outputs[0].ndim))

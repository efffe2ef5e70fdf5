"""Checks first and second derivatives against finite differences, along a random direction."""

from collections.abc import Callable
from typing import Any

import numpy as np

import known
import surefoot as sf
from catalog import Call
from forms import seeded
from surefoot import errors
from trial import Trials, tensors_in
from values import Arguments, copy_of, in_dtype, specs_in, t, with_specs

STEP = 1e-6
TOLERANCE = 1e-5
_DOUBLE = (sf.float64, sf.complex128)

Function = Callable[[list[sf.Tensor]], list[sf.Tensor]]


def _random_like(array: np.ndarray, random: np.random.Generator, hermitian: bool) -> np.ndarray:
    values = random.uniform(-1, 1, array.shape)
    if array.dtype.kind == "c":
        values = values + 1j * random.uniform(-1, 1, array.shape)
    if hermitian and array.ndim >= 2 and array.shape[-1] == array.shape[-2]:
        values = values + values.conj().swapaxes(-1, -2)
    return np.asarray(values)


def _array(tensor: sf.Tensor) -> np.ndarray:
    dtype = np.complex128 if tensor.is_complex() else np.float64
    return np.frombuffer(sf._C._to_bytes(tensor), dtype).reshape(tensor.shape)


def _tensor(array: np.ndarray) -> sf.Tensor:
    return copy_of(array, sf.complex128 if array.dtype.kind == "c" else sf.float64)


def _leaves(arrays: list[np.ndarray]) -> list[sf.Tensor]:
    return [_tensor(array).requires_grad_() for array in arrays]


def _dot(left: list[np.ndarray], right: list[np.ndarray]) -> float:
    return sum(np.vdot(a, b).real for a, b in zip(left, right, strict=True))


def _pull_back(
    outputs: list[Any], inputs: list[Any], weights: list[Any], record: bool
) -> list[Any]:
    pairs = [pair for pair in zip(outputs, weights, strict=True) if pair[0].requires_grad]
    if not pairs:
        return [sf.zeros_like(tensor) for tensor in inputs]
    outputs, weights = zip(*pairs, strict=True)
    return list(sf.autograd.grad(outputs, inputs, weights, record, record, materialize_grads=True))


def _disagreement(function: Function, point: list[np.ndarray], hermitian: bool) -> str | None:
    random = np.random.default_rng(0)
    inputs = _leaves(point)
    outputs = function(inputs)
    weights = [_random_like(_array(output), random, False) for output in outputs]
    direction = [_random_like(array, random, hermitian) for array in point]

    def height(step: float) -> float:
        moved = [np.asarray(x + step * d) for x, d in zip(point, direction, strict=True)]
        return _dot([_array(output) for output in function(_leaves(moved))], weights)

    middle = _dot([_array(output) for output in outputs], weights)
    try:
        ahead, behind = (height(STEP) - middle) / STEP, (middle - height(-STEP)) / STEP
    except (errors.ValueError, ValueError):  # the edge of the domain, or a change of shape
        return None
    slope = (ahead + behind) / 2
    scale = 1 + abs(slope) + abs(middle) * 1e-3
    if not abs(ahead - behind) < 1e-3 * scale:  # a kink, a jump or no number: no derivative here
        return None
    gradients = _pull_back(outputs, inputs, list(map(_tensor, weights)), False)
    claimed = _dot([_array(gradient) for gradient in gradients], direction)
    if abs(claimed - slope) <= TOLERANCE * scale:
        return None
    return f"autograd gives a slope of {claimed:.8g} and finite differences {slope:.8g}"


def _as_function(trials: Trials, call: Call, names: list[str]) -> Function:
    """The op as a function of the inexact tensors among the arguments `names`."""
    target = trials.target
    constants = {name: value for name, value in call.items() if name not in names}

    def function(inputs: list[sf.Tensor]) -> list[sf.Tensor]:
        values, remaining = Arguments(constants).values, iter(inputs)
        for name in names:
            values[name] = with_specs(
                call[name],
                lambda s: next(remaining).clone() if s.inexact else t(*s),
            )
        first = target.parameters[0].name
        if target.name in known.DOMAIN:
            values[first] = known.DOMAIN[target.name](values[first])
        result = seeded(target, values)
        if target.name in known.DIFFERENTIABLE_PART:
            result = known.DIFFERENTIABLE_PART[target.name](*result)
        if result is None and target.in_place:
            result = values[first]
        return [x for x in tensors_in(result) if x.dtype in _DOUBLE and not x.is_meta]

    return function


def _point(call: Call, names: list[str]) -> list[np.ndarray]:
    tensors = Arguments({name: call[name] for name in names}).tensors
    return [_array(tensor) for _, spec, tensor in tensors if spec.inexact]


def _accepts_gradients(trials: Trials, call: Call, names: list[str]) -> bool:
    try:
        return bool(_as_function(trials, call, names)(_leaves(_point(call, names))))
    except errors.InternalError:
        raise
    except errors.Error:
        return False


def _check(trials: Trials, call: Call) -> None:
    constant = known.UPDATED.get(trials.target.name, set()) - {"weight"}
    names = [
        n for n, v in call.items() if n not in constant and any(s.inexact for s in specs_in(v))
    ]
    if not names or not _accepts_gradients(trials, call, names):
        names = [name for name in names if _accepts_gradients(trials, call, [name])]
        if not names:
            return
    trials.report.counts["derivative checks"] += 1
    function, point = _as_function(trials, call, names), _point(call, names)
    hermitian = any(spec.fill == "definite" for spec in specs_in(list(call.values())))
    if problem := _disagreement(function, point, hermitian):
        return trials.fail("first derivative", problem)

    def gradient(inputs_and_weights: list[sf.Tensor]) -> list[sf.Tensor]:
        inputs, weights = inputs_and_weights[: len(point)], inputs_and_weights[len(point) :]
        return _pull_back(function(inputs), inputs, weights, True)

    random = np.random.default_rng(1)
    weights = [_random_like(_array(x), random, False) for x in function(_leaves(point))]
    if problem := _disagreement(gradient, point + weights, hermitian):
        trials.fail("second derivative", problem)


def check(trials: Trials, call: Call, thorough: bool) -> None:
    """Check a valid call in float64 and, if `thorough`, in complex128."""
    target = trials.target
    cut = {target.name, target.owner} & known.CUT_HISTORY or target.form == "set"
    if cut or any(
        call.get(name) is not None and call[name] is not False for name in known.BEND_GRADIENT
    ):
        return
    call = with_specs(call, lambda s: s._replace(dtype="complex128") if "complex" in s.dtype else s)
    for dtype in ["float64", "complex128"] if thorough else ["float64"]:
        each = in_dtype(call, dtype)
        if not trials.begin(each, "  # and its derivatives"):
            continue
        try:
            _check(trials, each)
        except Exception as error:
            trials.fail("error in a derivative", f"{type(error).__name__}: {error}")

"""Runs one sample in this process and classifies the outcome."""

from __future__ import annotations

import builtins
from enum import Enum
from types import ModuleType
from typing import Any, NamedTuple

import codec
import numpy as np
from codec import Sample, Tensor

# (rtol, atol) by dtype; every other dtype is compared exactly.
TOLERANCES = {
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
    "float32": (1e-4, 1e-5),
    "complex64": (1e-4, 1e-5),
    "float16": (2e-3, 1e-4),
    "complex32": (2e-3, 1e-4),
    "bfloat16": (1.6e-2, 1e-3),
}
GRADIENT_SLACK = 10  # widens them, as PyTorch's own float32 gradients are that noisy


class Status(str, Enum):
    PASS = "pass"
    MISSING = "missing op"
    RAISED = "raised"
    VALUE = "wrong value"
    SHAPE = "wrong shape or dtype"
    GRADIENT = "wrong gradient"
    NO_ERROR = "no error raised"
    ERROR_CLASS = "wrong error class"
    CRASH = "crash"
    HANG = "hang"


class Verdict(NamedTuple):
    status: Status
    detail: str = ""

    @property
    def passed(self) -> bool:
        return self.status is Status.PASS


PASSED = Verdict(Status.PASS)


def _explain(error: Exception) -> str:
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def _compare_values(got: np.ndarray, want: np.ndarray, rtol: float, atol: float) -> Verdict:
    with np.errstate(all="ignore"):
        if rtol:
            # Cancellation leaves an error that scales with a typical element, not with this one.
            finite = np.abs(want[np.isfinite(want)])
            typical = float(np.quantile(finite, 0.5, method="lower")) if finite.size else 0.0
            good = np.isclose(got, want, rtol, atol + rtol * typical, equal_nan=True)
        else:
            good = (got == want) | ((got != got) & (want != want))
    if good.all():
        return PASSED
    at = tuple(np.argwhere(~good)[0].tolist())
    count = f"{np.count_nonzero(~good)} of {want.size} differ"
    return Verdict(Status.VALUE, f"{count}; {list(at)} is {got[at]!s}, expected {want[at]!s}")


def _compare_tensors(got: Tensor, want: Tensor, slack: float) -> Verdict:
    if want.match == "shape":
        return PASSED
    pair = got.data, want.data
    if want.match == "magnitude":
        pair = np.abs(got.data), np.abs(want.data)
    elif want.match == "unordered":
        pair = _sorted(got.data), _sorted(want.data)
    rtol, atol = (0, 0) if want.match == "exact" else TOLERANCES.get(want.dtype, (0, 0))
    return _compare_values(*pair, rtol * slack, atol * slack)


def _sorted(data: np.ndarray) -> np.ndarray:
    # Parts are sorted apart, since rounding can reorder a conjugate pair.
    parts = (data.real, data.imag) if np.iscomplexobj(data) else (data,)
    return np.concatenate([np.sort(part.ravel()) for part in parts])


def compare(got: Any, want: Any, where: str = "output", slack: float = 1) -> Verdict:
    """Compare two `codec.snapshot` results and report the first difference."""
    mismatch = Verdict(Status.SHAPE, f"{where} is {got!r:.200}, expected {want!r:.200}")
    if type(got) is not type(want):
        return mismatch
    if isinstance(want, tuple):
        if len(got) != len(want):
            return mismatch
        items = (compare(got[i], item, f"{where}[{i}]", slack) for i, item in enumerate(want))
        return next((verdict for verdict in items if not verdict.passed), PASSED)
    if isinstance(want, Tensor):
        if (got.dtype, got.shape, got.data.shape) != (want.dtype, want.shape, want.shape):
            return mismatch
        verdict = _compare_tensors(got, want, slack)
        return verdict if verdict.passed else Verdict(verdict.status, f"{where}: {verdict.detail}")
    same = got == want or (got != got and want != want)
    return PASSED if same else mismatch._replace(status=Status.VALUE)


def judge(framework: ModuleType, name: str, sample: Sample) -> Verdict:
    """Check the output or error, then, in a second call, the gradients."""
    try:
        function = codec.resolve(framework, name)
    except AttributeError as error:
        return Verdict(Status.MISSING, str(error))
    try:
        args, kwargs = codec.decode_args(framework, sample)
    except Exception as error:
        return Verdict(Status.RAISED, f"building the arguments: {_explain(error)}")

    try:
        result = function(*args, **kwargs)
    except Exception as error:
        if sample.error is None:
            return Verdict(Status.RAISED, _explain(error))
        if isinstance(error, getattr(builtins, sample.error)):
            return PASSED
        return Verdict(Status.ERROR_CLASS, f"expected {sample.error}, got {_explain(error)}")
    if sample.error is not None:
        return Verdict(Status.NO_ERROR, f"expected {sample.error}")

    try:
        output = codec.snapshot(framework, result)
    except Exception as error:
        return Verdict(Status.RAISED, f"reading the result: {_explain(error)}")
    verdict = compare(output, sample.output)
    if not verdict.passed or not sample.gradients:
        return verdict

    try:
        gradients = codec.gradients(framework, name, sample)
    except Exception as error:
        return Verdict(Status.GRADIENT, _explain(error))
    verdict = compare(gradients, sample.gradients, "gradient", GRADIENT_SLACK)
    return verdict if verdict.passed else verdict._replace(status=Status.GRADIENT)

"""Checks that a result does not depend on strides or fusion, and that meta foretells its shape."""

from collections.abc import Iterator

import known
import surefoot as sf
from catalog import Call
from forms import attempt, same
from trial import Trials, read, tensors_in
from values import Arguments, enlarged, specs_in, with_specs


def _results(trials: Trials, call: Call) -> list[sf.Tensor]:
    return tensors_in(attempt(trials.target, Arguments(call).values))


def _pairs(trials: Trials, call: Call, other: Call) -> Iterator[tuple[sf.Tensor, sf.Tensor]]:
    """The results of two calls, as far as both are accepted."""
    if trials.begin(other):
        yield from zip(_results(trials, other), _results(trials, call), strict=False)


def _check(trials: Trials, call: Call) -> None:
    def laid_out(layout: str) -> Call:
        return with_specs(call, lambda spec: spec._replace(layout=layout))

    for layout in () if trials.target.name in known.SEE_STRIDES else ("transposed", "gapped"):
        if not all(same(*pair) for pair in _pairs(trials, call, laid_out(layout))):
            trials.fail("layout", "the result differs from that for contiguous tensors")
    for got, wanted in _pairs(trials, call, laid_out("meta")):
        if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
            trials.fail(
                "meta", f"{got.dtype} {got.shape}, but {wanted.dtype} {wanted.shape} on CPU"
            )


def _check_fusion(trials: Trials, call: Call) -> None:
    if not trials.begin(call):
        return
    fused = _results(trials, call)
    sf.set_fusion(False)
    try:
        plain = _results(trials, call)
    finally:
        sf.set_fusion(True)
    if any(read(a) != read(b) for a, b in zip(fused, plain, strict=False)):
        trials.fail("fusion", "the bits differ from those without fusion")


def check(trials: Trials, call: Call, thorough: bool) -> None:
    """Check a valid call and, if `thorough`, the same with tensors large enough to be fused."""
    if trials.target.is_setting or not any(specs_in(list(call.values()))):
        return
    trials.report.counts["layout checks"] += 1
    try:
        _check(trials, call)
        if thorough:
            _check_fusion(trials, enlarged(call))
    except sf.OutOfMemoryError:
        pass
    except Exception as error:
        trials.fail("error in another layout", f"{type(error).__name__}: {error}")

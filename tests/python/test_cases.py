"""Runs the snippets of tests/cases, each in a process of its own, so that a crash fails one case.

A case is a line of JSON: `code`, which sees fw, nn, F and np and assigns `out`; `expect`, which is
"raises", "value" or "either"; and optionally `value`, `error` (a built-in class that must catch
it) and `mentions` (words that the message must hold). A crash or a hang always fails, and so does
a framework that no longer works afterwards.
"""

import builtins
import json
import multiprocessing
import resource
import traceback
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf

FILES = ["founding.jsonl", "reported.jsonl"]
CASES = [
    json.loads(line)
    for name in FILES
    for line in (Path(__file__).parents[1] / "cases" / name).read_text().splitlines()
]
SECONDS = 60
MEMORY = 4 << 30


def plain(out):
    """Forces a result, however it is nested, into Python's own values."""
    if isinstance(out, (tuple, list)):
        return [plain(item) for item in out]
    return out.tolist() if hasattr(out, "tolist") else out


def equal(got, want):
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(equal, got, want))
    if not isinstance(got, (int, float)) or (isinstance(got, int) and isinstance(want, int)):
        return got == want
    return np.isclose(got, float(want), rtol=1e-4, atol=1e-6 if want == 0 else 0, equal_nan=True)


def check(case):
    scope = {"fw": sf, "nn": sf.nn, "F": sf.nn.functional, "np": np}
    try:
        exec(case["code"], scope)
        got = plain(scope["out"])
    except Exception as error:
        absent = isinstance(error, (AttributeError, ImportError, NameError))
        broken = isinstance(error, sf.errors.InternalError)
        expected = isinstance(error, getattr(builtins, case.get("error", "Exception")))
        clear = all(word in str(error) for word in case.get("mentions", []))
        absent = absent or "unexpected keyword" in str(error)
        if absent or broken or case["expect"] == "value" or not expected or not clear:
            raise
    else:
        assert case["expect"] != "raises", f"gave {got!r:.200}"
        assert case["expect"] != "value" or equal(got, case["value"]), f"gave {got!r:.200}"
    assert (sf.ones(3) * 2).sum().item() == 6


def report(case, pipe):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sf.memory.set_limit(min(MEMORY, sf.memory.limit()))
    try:
        check(case)
    except Exception:
        pipe.send(traceback.format_exc())
    else:
        pipe.send(None)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=report, args=(case, theirs))
    process.start()
    theirs.close()
    try:
        failure = ours.recv() if ours.poll(SECONDS) else "it hung"
    except EOFError:
        process.join()
        failure = f"it crashed with exit code {process.exitcode}"
    finally:
        process.kill()
        process.join()
        ours.close()
    if failure:
        pytest.fail(f"{json.dumps(case):.1000}\n{failure}", pytrace=False)

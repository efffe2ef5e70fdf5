"""Runs each training program on PyTorch and on Surefoot, and compares what the two print."""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

PROGRAMS = sorted((Path(__file__).resolve().parent / "programs").glob("[a-z]*.py"))
ON_SUREFOOT = [sys.executable, "-m", "surefoot", "run", "--as", "torch"]
TOLERANCE = 1e-3
TIMEOUT = 120  # seconds

# Integers are counts, labels and tokens, so they stay in the text, which must match exactly.
_FRACTION = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")


def output(interpreter: list[str], program: Path) -> str:
    """What `program` prints when run in an empty folder. Raises if it fails."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*interpreter, str(program)]
        return subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True, timeout=TIMEOUT
        ).stdout


def line_gap(expected: str, actual: str) -> float:
    """The largest gap between two lines' numbers, relative to those above 1 and else absolute."""
    wanted, got = _FRACTION.split(expected), _FRACTION.split(actual)
    if wanted[::2] != got[::2] or re.search(r"\b(nan|inf)\b", actual):
        return math.inf
    pairs = zip(map(float, wanted[1::2]), map(float, got[1::2]), strict=True)
    return max((abs(a - b) / max(1.0, abs(a)) for a, b in pairs), default=0.0)


def compare(expected: str, actual: str) -> tuple[bool, str]:
    """Say whether two outputs agree, and how well or where they do not."""
    count = len(_FRACTION.findall(expected))
    if count == 0:
        return False, "the reference printed no losses"
    largest = 0.0
    for wanted, got in zip_longest(expected.splitlines(), actual.splitlines(), fillvalue="(none)"):
        largest = max(largest, line_gap(wanted, got))
        if largest > TOLERANCE:
            return False, f"\n  PyTorch:  {wanted}\n  Surefoot: {got}"
    return True, f"{count:3} numbers, largest gap {largest:.0e}"


def main() -> int:
    names = [program.stem for program in PROGRAMS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", required=True, help="a Python that has PyTorch")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="PROGRAM")
    options = parser.parse_args()
    python = options.torch_python
    reference = [str(Path(python).absolute()) if "/" in python else python]

    chosen = [program for program in PROGRAMS if program.stem in options.only]
    passed = 0
    for program in chosen:
        try:
            agree, detail = compare(output(reference, program), output(ON_SUREFOOT, program))
        except (OSError, subprocess.SubprocessError) as error:
            agree, detail = False, f"{error}\n{getattr(error, 'stderr', None) or ''}"
        passed += agree
        print(f"{'ok' if agree else 'FAILED':7}{program.stem:22}{detail}", flush=True)
    print(f"{passed} of {len(chosen)} programs print the same on both, to {TOLERANCE}")
    return 0 if passed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Time Surefoot and PyTorch in turn on the same inputs, and check that their results agree."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from workloads import WORKLOADS

# Long enough for the idle framework's threads to stop spinning.
SETTLE_SECONDS = 0.25


class Worker:
    """A process of its own for each framework, so that neither disturbs the other's heap."""

    def __init__(self, python: str, framework: str, threads: int) -> None:
        self.python, self.framework = python, framework
        command = [python, str(Path(__file__).with_name("worker.py")), framework, str(threads)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.version = self._answer()

    def ask(self, request: str | float) -> Any:
        """Set up the named workload, or give its mean time over that many seconds."""
        time.sleep(SETTLE_SECONDS)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._answer()

    def import_seconds(self) -> float:
        code = f"import time; t = time.time(); import {self.framework}; print(time.time() - t)"
        return float(subprocess.check_output([self.python, "-c", code]))

    def _answer(self) -> Any:
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            sys.exit(f"the {self.framework} worker failed")
        return json.loads(line)


def report(title: str, rounds: list[tuple[float, float]]) -> None:
    ours, theirs = (statistics.median(times) * 1e3 for times in zip(*rounds, strict=True))
    ratios = sorted(slow / fast for fast, slow in rounds)
    spread = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(f"| {title} | {ours:.4g} | {theirs:.4g} | {spread} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(WORKLOADS)}, import")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each framework in a round")
    options = parser.parse_args()
    known = [*WORKLOADS, "import"]
    if unknown := set(options.names) - set(known):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    ours = Worker(sys.executable, "surefoot", options.threads)
    theirs = Worker(options.torch_python, "torch", options.threads)
    print(f"Surefoot {ours.version}, PyTorch {theirs.version}, {options.threads} threads\n")
    print("| Workload | Surefoot, ms | PyTorch, ms | Speed-up (range) |\n|---|---|---|---|")
    for name in options.names or known:
        rounds = range(options.rounds)
        if name == "import":
            report("Import", [(ours.import_seconds(), theirs.import_seconds()) for _ in rounds])
            continue
        np.testing.assert_allclose(ours.ask(name), theirs.ask(name), 1e-4, 1e-5, err_msg=name)
        times = [(ours.ask(options.seconds), theirs.ask(options.seconds)) for _ in rounds]
        report(str(WORKLOADS[name].__doc__), times)


if __name__ == "__main__":
    main()

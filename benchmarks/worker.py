"""A process that times one framework as it is asked: a line of JSON in, a line of JSON out."""

import gc
import importlib
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workloads import WORKLOADS, Step

# Long enough for the idle framework's threads to stop spinning, which OpenMP's do for 0.2 s.
SETTLE_SECONDS = 0.25


class Runner:
    """`variant` is `surefoot`, `surefoot.graph`, `torch`, `torch.compile` or `jax`."""

    def __init__(self, variant: str, threads: int) -> None:
        self.fw: Any = importlib.import_module(variant.partition(".")[0])
        self.workloads = WORKLOADS
        if variant == "jax":
            self.workloads = importlib.import_module("jax_workloads").WORKLOADS
        else:
            self.fw.set_num_threads(threads)
        if variant == "surefoot.graph":
            importlib.import_module("run_graph").use_graphs(self.fw)
        elif variant != "torch.compile":
            vars(self.fw)["compile"] = lambda function: function
        # Surefoot defers work, all of which must fall inside the timing.
        self.finish: Callable[[], None] = getattr(self.fw, "synchronize", lambda: None)
        self.step: Step = lambda: None

    def version(self) -> str:
        return str(self.fw.__version__)

    def prepare(self, name: str) -> list[list[float]] | None:
        """Sets a workload up, and returns samples of its first three results."""
        if name not in self.workloads:
            return None
        self.step = lambda: None
        gc.collect()
        self.step = self.workloads[name](self.fw)
        results = (self.step().reshape(-1) for _ in range(3))
        return [result[:: len(result) // 200 | 1].tolist() for result in results]

    def warm_up(self, seconds: float) -> None:
        self.time(seconds)
        getattr(self.fw, "wait_for_jit", lambda: None)()

    def time(self, seconds: float) -> float:
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds or count == 0:
            result = self.step()
            self.finish()
            del result
            count += 1
        return elapsed / count

    def time_ops(self, cases: list[str], seconds: float) -> Any:
        """A sample of the results, and the best time, of each case of `run_ops.py`."""
        measure = importlib.import_module("run_ops").measure
        return [measure(self.fw, self.finish, case, seconds) for case in cases]

    def peak_bytes(self, name: str) -> int:
        """How far a workload raises the resident memory of a fresh process."""

        def resident(field: str) -> int:
            status = Path("/proc/self/status").read_text()
            return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])

        # What the first use of an optimizer imports is no part of the workload.
        self.prepare("small_mlp")
        before = resident("VmRSS")
        self.prepare(name)
        self.time(0.5)
        return resident("VmHWM") - before


class Worker:
    """A process of its own for each framework, so that none disturbs another's heap."""

    def __init__(self, python: str, variant: str, threads: int) -> None:
        self.python, self.variant = python, variant
        environment = dict(os.environ)
        sleef = Path(python).parents[1] / "lib" / "libsleef.so"
        if variant == "torch.compile" and sleef.exists():
            environment["LD_PRELOAD"] = str(sleef)  # or conda-forge's build does not vectorise
        command = [python, __file__, variant, str(threads)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def ask(self, *request: object) -> Any:
        """Call a method of the worker's `Runner`."""
        time.sleep(SETTLE_SECONDS)
        print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline() if self._process.stdout else ""
        if not line:
            sys.exit(f"the {self.variant} worker failed")
        return json.loads(line)

    def close(self) -> None:
        self._process.communicate()

    def import_seconds(self) -> float:
        code = f"import time; t = time.time(); import {self.variant}; print(time.time() - t)"
        return float(subprocess.check_output([self.python, "-c", code]))


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing a framework prints is taken for an answer
    runner = Runner(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(runner, method)(*arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()

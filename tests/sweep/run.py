"""Calls everything public in Surefoot with bad arguments, and checks its forms and derivatives.

It fails on a crash, a hang, an error that is not Surefoot's own or does not name the op, and on a
tensor that changed when it should not have. Each failure comes with a line that repeats it: run
that in this directory after `from values import *`.

With `--device cuda` the valid calls are still found on the CPU, and only the bad ones are made on
the GPU. Only the workers touch CUDA, as a child that is forked after that could not.
"""

import argparse
import contextlib
import math
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from functools import partial
from random import Random

import catalog
import derivatives
import forms
import known
import layouts
import objects
import search
import spoil
import workers
from trial import Failure, Trials


def examine(trials: Trials, seed: int, calls_per_weight: float, device: str = "cpu") -> None:
    target = trials.target
    # The valid calls do not depend on the seed, so that no seed loses an op.
    valid = search.valid_calls(trials, Random(target.name.strip("_")))
    if not valid:
        if target.path not in known.ALWAYS_REFUSED:
            trials.fail("no valid call", f"add one to known.CALLS; the last got: {trials.message}")
        return
    trials.report.counts["valid calls"] += len(valid)
    for call in valid if target.is_op and device == "cpu" else []:
        for check in forms.check, layouts.check, derivatives.check:
            check(trials, call, thorough=call is valid[0])
    count = math.ceil(calls_per_weight * spoil.weight(target))
    if count:
        with contextlib.nullcontext() if device == "cpu" else trials.on_gpu(device):
            spoil.sweep(trials, valid, count, Random(f"{seed} {target.path}"))


def part_of(target: catalog.Target) -> str:
    package = target.owner.partition(".")[0]
    return "ops" if target.is_op else package if package in ("optim", "utils") else "nn"


def show(failures: list[Failure], examples: int) -> None:
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.path, failure.kind].append(failure)
    for (path, kind), group in sorted(groups.items()):
        print(f"{path}: {kind} ({len(group)})")
        shortest = sorted(group, key=lambda failure: -len(failure.source))
        distinct = {failure.detail[:24]: failure for failure in shortest}
        for failure in list(distinct.values())[-examples:]:
            print(f"    {failure.source}\n        {failure.detail!a}")


def why_no_gpu() -> str:
    """Empty if there is one. Another process is asked, so that this one may still fork."""
    command = [sys.executable, "-c", "import surefoot; surefoot.cuda.init()"]
    asked = subprocess.run(command, capture_output=True, text=True, check=False)
    return (asked.stderr.splitlines() or ["CUDA does not start"])[-1] if asked.returncode else ""


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=400_000, help="spoiled calls to make")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ops", nargs="+", default=["*"], metavar="GLOB", help="as in 'linalg.*'")
    parser.add_argument("--part", choices=["ops", "nn", "optim", "utils"], help="all by default")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="of the tensors")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--examples", type=int, default=3, help="to show for each op and kind")
    options = parser.parse_args(arguments)

    start = time.monotonic()
    targets = [
        target
        for target in (*catalog.targets(), *objects.targets())
        if options.part in (None, part_of(target))
        and any(
            fnmatchcase(name, glob) for glob in options.ops for name in (target.path, target.name)
        )
    ]
    if not targets or options.jobs < 1:
        parser.error("--ops must match a callable, and --jobs must be at least 1")
    if options.device == "cuda" and (problem := why_no_gpu()):
        parser.error(f"--device cuda: {problem}")
    share = options.calls / sum(map(spoil.weight, targets))
    work = partial(examine, seed=options.seed, calls_per_weight=share, device=options.device)
    counts, failures = Counter(), []
    for report in workers.reports(targets, work, options.jobs, options.device):
        counts += report.counts
        failures += report.failures
    show(failures, options.examples)
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    print(
        f"{len({target.path for target in targets}):,} callables, {listed}, "
        f"{len(failures):,} failures in {time.monotonic() - start:.0f} s"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

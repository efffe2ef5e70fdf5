"""Time single ops on Surefoot and PyTorch in turn, and list those on which Surefoot is slow.

A case is named `op/size/layout/pass`. The backward pass is timed together with the forward one.
"""

import argparse
import re
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ops import OPS, Data
from worker import Worker

SLOW = 0.7
# The frameworks take turns at this many cases.
BATCH = 40


def case_names() -> list[str]:
    return [
        f"{name}/{size}/{layout}/{direction}"
        for name, op in OPS.items()
        for size in ["small", "large"]
        for layout in ["contiguous", "transposed"][: 1 + op.transposed]
        for direction in ["forward", "backward"][: 1 + op.backward]
    ]


def prepare(fw: Any, case: str) -> Callable[[], list[Any]]:
    name, size, layout, direction = case.split("/")
    call, operands = OPS[name].make(Data(fw, size == "large", layout == "transposed"))

    def forward() -> list[Any]:
        result = call(*operands)
        return list(result) if isinstance(result, tuple) else [result]

    if direction == "forward":
        return forward
    leaves = [x.requires_grad_() for x in operands if x.is_floating_point()]
    first = forward()[0]
    seed = Data(fw, False, False, seed=5).normal(first.numel()).to(first.dtype).reshape(first.shape)
    return lambda: list(fw.autograd.grad(forward()[0], leaves, seed))


def measure(
    fw: Any, finish: Callable[[], None], case: str, seconds: float
) -> tuple[list[float], float]:
    # One thread's own clock is not disturbed by whatever else the machine is running.
    clock = time.thread_time if fw.get_num_threads() == 1 else time.perf_counter
    step = prepare(fw, case)
    finish()
    flat = [result.detach().flatten() for result in step()]
    sample = [v for x in flat for v in x[:: x.numel() // 512 | 1].double().tolist()]
    repeats, seconds = (20, seconds / 4) if "/small/" in case else (1, seconds)
    end, times = clock() + seconds, list[float]()
    while len(times) < 3 or clock() < end:
        start = clock()
        for _ in range(repeats):
            results = step()
            finish()
            del results
        times.append((clock() - start) / repeats)
    return sample, min(times)


def agree(case: str, ours: list[float], theirs: list[float]) -> bool:
    op = OPS[case.split("/")[0]]
    if len(ours) != len(theirs):
        return False
    if op.random:
        return bool(abs(np.mean(ours) - np.mean(theirs)) < 8 * np.std(theirs) / len(ours) ** 0.5)
    return np.allclose(ours, theirs, op.tolerance, op.tolerance * max(np.abs(theirs).max(), 1e-6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions; a case must match one")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.02, help="of each framework in a case")
    parser.add_argument("--below", type=float, default=SLOW, help="list the speed-ups under this")
    options = parser.parse_args()
    patterns = options.patterns or [""]
    cases = [case for case in case_names() if any(re.search(p, case) for p in patterns)]
    if not cases:
        parser.error(f"no case matches; the ops are: {', '.join(OPS)}")

    ours = Worker(sys.executable, "surefoot", options.threads)
    theirs = Worker(options.torch_python, "torch", options.threads)
    times: dict[str, tuple[float, float]] = {}
    wrong = set()

    def time_all(chosen: list[str]) -> None:
        for start in range(0, len(chosen), BATCH):
            batch = chosen[start : start + BATCH]
            answers = (worker.ask("time_ops", batch, options.seconds) for worker in (ours, theirs))
            for case, (values, mine), (expected, other) in zip(batch, *answers, strict=True):
                before = times.get(case, (mine, other))
                times[case] = min(mine, before[0]), min(other, before[1])
                if not agree(case, values, expected):
                    wrong.add(case)

    def under(limit: float) -> list[str]:
        return [case for case, (mine, other) in times.items() if other < limit * mine]

    time_all(cases)
    for _ in range(4):  # further looks, in case the machine was busy
        time_all(under(SLOW))
    print("| Case | Surefoot, us | PyTorch, us | Speed-up |\n|---|---|---|---|")
    for case in under(options.below):
        mine, other = times[case]
        print(f"| {case} | {mine * 1e6:.1f} | {other * 1e6:.1f} | {other / mine:.2f}x |")
    for size in ["small", "large"]:
        if ratios := [b / a for case, (a, b) in times.items() if f"/{size}/" in case]:
            mean, slow = statistics.geometric_mean(ratios), sum(r < SLOW for r in ratios)
            print(f"\n{len(ratios)} {size} cases: geometric mean {mean:.2f}x, {slow} under {SLOW}x")
    if wrong:
        sys.exit(f"the results differ in: {', '.join(sorted(wrong))}")


if __name__ == "__main__":
    main()

"""Time Surefoot and its rivals in turn on the same inputs, and check that their results agree."""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from worker import Worker
from workloads import TARGETS, WORKLOADS


def measure(name: str, workers: list[Worker], options: Any) -> dict[str, list[float]]:
    """The time of each round, for each framework that has the workload."""
    if name == "import":
        pair = workers[:2]
        rounds = [[worker.import_seconds() for worker in pair] for _ in range(options.rounds)]
        return {w.variant: list(times) for w, *times in zip(pair, *rounds, strict=True)}
    samples = {worker: worker.ask("prepare", name) for worker in workers}
    able = [worker for worker in workers if samples[worker] is not None]
    expected = np.array(samples[workers[1]])
    for worker in able:
        gap = np.abs(samples[worker] - expected).max() / np.abs(expected).max()
        if not gap <= 1e-4:
            print(f"{name}: {worker.variant} differs by {gap:.1e}", file=sys.stderr)
            if worker.variant.startswith("surefoot"):  # a rival's error is only reported
                sys.exit(1)
        worker.ask("warm_up", options.seconds)
    rounds = [[w.ask("time", options.seconds) for w in able] for _ in range(options.rounds)]
    return {w.variant: list(times) for w, *times in zip(able, *rounds, strict=True)}


def speed_ups(times: dict[str, list[float]], variant: str) -> list[float]:
    """Over PyTorch in eager mode, round by round."""
    return sorted(slow / fast for slow, fast in zip(times["torch"], times[variant], strict=True))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare_speed(names: list[str], options: Any) -> None:
    pythons = {"surefoot": sys.executable, "torch": options.torch_python}
    pythons |= {"torch.compile": options.torch_python} if options.compile else {}
    pythons |= {"jax": options.jax_python} if options.jax_python else {}
    workers = [Worker(python, variant, options.threads) for variant, python in pythons.items()]
    versions = (f"{worker.variant} {worker.ask('version')}" for worker in workers)
    print(f"{', '.join(versions)}; {options.threads} threads\n")
    others = list(pythons)[2:]
    row("Workload", "Surefoot, ms", "PyTorch, ms", "Speed-up (range)", "Target", *others)
    print("|---" * (5 + len(others)) + "|")
    medians = {}
    for name in names:
        times = measure(name, workers, options)
        found = {variant: statistics.median(speed_ups(times, variant)) for variant in times}
        ratios = speed_ups(times, "surefoot")
        row(
            WORKLOADS[name].__doc__ if name in WORKLOADS else "Import",
            *(f"{statistics.median(times[v]) * 1e3:.4g}" for v in ("surefoot", "torch")),
            f"{found['surefoot']:.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})",
            f"{TARGETS[name]}x" if name in TARGETS else "",
            *(f"{found[variant]:.2f}x" if variant in found else "" for variant in others),
        )
        if name in WORKLOADS:
            medians[name] = found
    if options.chart:
        import chart

        chart.draw(medians, options.chart)


def compare_memory(names: list[str], options: Any) -> None:
    row("Workload", "Surefoot, MiB", "PyTorch, MiB")
    print("|---|---|---|")
    for name in filter(WORKLOADS.__contains__, names):
        peaks = []
        for python, variant in (sys.executable, "surefoot"), (options.torch_python, "torch"):
            worker = Worker(python, variant, options.threads)
            peaks.append(round(worker.ask("peak_bytes", name) / 2**20))
            worker.close()
        row(WORKLOADS[name].__doc__, *peaks)


def compare_sharing(names: list[str], options: Any) -> None:
    row("Workload", "Speed kept beside a second process, the lower of the two")
    print("|---|---|")
    pair = [Worker(sys.executable, "surefoot", options.threads) for _ in range(2)]
    for name in filter(WORKLOADS.__contains__, names):
        for worker in pair:
            worker.ask("prepare", name)
            worker.ask("warm_up", options.seconds)
        kept = []
        with ThreadPoolExecutor(2) as pool:
            for _ in range(options.rounds):
                alone = pair[0].ask("time", options.seconds)
                kept.append(alone / max(pool.map(lambda w: w.ask("time", options.seconds), pair)))
        row(WORKLOADS[name].__doc__, f"{statistics.median(kept):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(WORKLOADS)}, import")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--jax-python", help="a Python that has JAX, to time that too")
    parser.add_argument("--compile", action="store_true", help="time torch.compile too")
    parser.add_argument("--memory", action="store_true", help="compare peak memory, not time")
    parser.add_argument("--sharing", action="store_true", help="time two processes at once")
    parser.add_argument("--chart", type=Path, help="draw the speed-ups in this file")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each framework in a round")
    options = parser.parse_args()
    known = [*WORKLOADS, "import"]
    if unknown := set(options.names) - set(known):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    compare = compare_sharing if options.sharing else compare_speed
    (compare_memory if options.memory else compare)(options.names or known, options)


if __name__ == "__main__":
    main()

"""Train the MNIST CNN on one and on two one-thread ranks, beside PyTorch's DDP on Gloo.

Each rank has a batch of 64. The ranks of a framework take turns at both ways of running: together,
and rank 0 alone on a plain model while the other sleeps. The frameworks take turns too.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import models
from workloads import initialised, integers, normal, restarting

BATCH = 64
TARGET = 1.7
TURNS = 8


def trainer(fw: Any, rank: int, is_wrapped: bool) -> tuple[Any, Callable[[], Any]]:
    model = initialised(fw, models.mnist_cnn(fw))
    forward = fw.nn.parallel.DistributedDataParallel(model) if is_wrapped else model
    optimizer = fw.optim.SGD(model.parameters(), 1e-3, 0.9)
    images, labels = normal(fw, 100 + rank, BATCH, 1, 28, 28), integers(fw, 200 + rank, 10, BATCH)

    def step() -> Any:
        optimizer.zero_grad()
        loss = fw.nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()
        getattr(fw, "synchronize", lambda: None)()  # Surefoot defers work
        return loss.detach()

    return model, restarting(model, step)


def seconds_per_step(step: Callable[[], Any], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    return (time.perf_counter() - start) / count


def work(framework: str, folder: Path, steps: int) -> None:
    """One rank of one round. Rank 0 leaves its figures in `folder`."""
    fw = importlib.import_module(framework)
    dist = importlib.import_module(f"{framework}.distributed")
    fw.set_num_threads(1)
    if framework == "torch":
        place = {"rank": int(os.environ["RANK"]), "world_size": 2}
        dist.init_process_group("gloo", f"file://{folder / 'store'}", **place)
    else:
        dist.init_process_group()
    rank = dist.get_rank()
    model, together = trainer(fw, rank, True)
    alone = trainer(fw, rank, False)[1]
    losses = [float(together())]
    # Only the first: once the weights differ by rounding, a ReLU or a maximum may fall otherwise.
    gradients = fw.cat([p.grad.reshape(-1)[:: p.numel() // 50 | 1] for p in model.parameters()])
    losses += [float(together()) for _ in range(2)]
    results: dict[str, Any] = {
        "version": str(fw.__version__),
        "losses": losses,
        "gradients": gradients.tolist(),
        "bytes": sum(p.numel() * p.element_size() for p in model.parameters()),
        "one": [],
        "two": [],
        "bound": [],
    }
    for step in alone, together:
        seconds_per_step(step, 5)
    getattr(fw, "wait_for_jit", lambda: None)()

    def in_step() -> None:  # two ranks that send nothing still go at the pace of the slower
        alone()
        dist.barrier()

    for turn in range(TURNS):
        dist.barrier()
        results["bound"].append(seconds_per_step(in_step, steps))
        results["two"].append(seconds_per_step(together, steps))
        finished = folder / f"turn{turn}"
        if rank == 0:
            results["one"].append(seconds_per_step(alone, steps))
            finished.touch()
        while not finished.exists():  # a rank that waits in a collective may spin
            time.sleep(0.02)
    if rank == 0:
        (folder / "results.json").write_text(json.dumps(results))
    dist.destroy_process_group()


def run_round(python: str, framework: str, steps: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        script = [__file__, "--rank-of", framework, "--folder", folder, "--steps", str(steps)]
        environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        if framework == "torch":
            environment.setdefault("GLOO_SOCKET_IFNAME", "lo")
            jobs = [([python, *script], {**environment, "RANK": rank}) for rank in "01"]
        else:
            launch = [python, "-m", "surefoot.distributed.launch", "--nproc_per_node", "2"]
            jobs = [([*launch, *script], environment)]
        processes = [subprocess.Popen(command, env=variables) for command, variables in jobs]
        try:
            while None in (codes := [process.poll() for process in processes]) and not any(codes):
                time.sleep(0.2)
        finally:
            for process in processes:
                process.terminate()
                process.wait()
        if any(codes):
            sys.exit(f"the {framework} ranks failed")
        results: dict[str, Any] = json.loads(Path(folder, "results.json").read_text())
        return results


def require_agreement(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name in "losses", "gradients":
        error = np.abs(np.subtract(ours[name], theirs[name])).max() / np.abs(theirs[name]).max()
        if not error < 1e-4:
            sys.exit(f"the frameworks' {name} differ by {error:.1e} of the largest")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", help="an interpreter that has PyTorch")
    parser.add_argument("--rounds", type=int, default=2, help="launches of each framework")
    parser.add_argument("--steps", type=int, default=5, help="in each timing")
    parser.add_argument("--rank-of", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(options.rounds, options.steps) < 1:
        parser.error("--rounds and --steps must be at least 1")
    if options.rank_of:
        return work(options.rank_of, options.folder, options.steps)
    pythons = {"surefoot": sys.executable, "torch": options.torch_python}
    rounds: dict[str, list[dict[str, Any]]] = {name: [] for name in pythons if pythons[name]}
    for _ in range(options.rounds):
        for name, results in rounds.items():
            results.append(run_round(pythons[name], name, options.steps))
        if options.torch_python:
            require_agreement(rounds["surefoot"][-1], rounds["torch"][-1])
    print("| | One rank, images/s | Two ranks, images/s | Ratio (range) | With only a barrier |")
    print("|---" * 5 + "|")
    for name, results in rounds.items():
        keys = "one", "two", "bound"
        one, two, bound = (np.concatenate([result[key] for result in results]) for key in keys)
        ratios = 2 * one / two
        title = {"surefoot": "Surefoot {} on MPI", "torch": "PyTorch {} on Gloo"}[name]
        print(
            f"| {title.format(results[0]['version'])} | {BATCH / np.median(one):,.0f} "
            f"| {2 * BATCH / np.median(two):,.0f} "
            f"| {np.median(ratios):.2f}x ({ratios.min():.2f} to {ratios.max():.2f}) "
            f"| {np.median(2 * one / bound):.2f}x |"
        )
    checked = "agree with PyTorch's" if options.torch_python else "were not checked"
    print(f"\nEach step averages {rounds['surefoot'][0]['bytes']:,} bytes of gradients.")
    print(f"The target is {TARGET}x. Losses and gradients {checked}.")


if __name__ == "__main__":
    main()

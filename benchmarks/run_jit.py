"""Time hot fused kernels compiled and interpreted, in turn, and check that their bits agree."""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot.nn import functional as F

Kernel = Callable[[Any, Any], Any]


def _softmax(x: Any, _: Any) -> Any:
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


def _layer_norm(x: Any, y: Any) -> Any:
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * y[0] + y[1]


def _adam(x: Any, y: Any) -> Any:
    first, second = x * 0.9 + y * 0.1, x * x * 0.999 + y * y * 0.001
    return x * 0.99 - 0.01 * first / (second.sqrt() / 0.3 + 1e-8)


def _shuffled(x: Any, _: Any) -> Any:
    return x.reindex(x.shape, ["i0", "(i1 * 5 + i0) & 1023"], 0, ["i1 > 1000"])


KERNELS: dict[str, Kernel] = {
    "Scale, shift and ReLU": lambda x, y: (x * y[0] + y[1] + y).relu(),
    "Polynomial": lambda x, y: (((x * 0.1 + 0.2) * x + 0.3) * x + 0.4) * x + y,
    "Ten pointwise ops": lambda x, y: (((x * y + 1.5).tanh() * x - y).abs() * -0.25).exp() / 3 + x,
    "GELU by its formula": lambda x, _: 0.5 * x * (1 + (0.79788 * (x + 0.044715 * x**3)).tanh()),
    "Gated SiLU": lambda x, y: F.silu(x) * y,
    "Adam update": _adam,
    "Huber loss": lambda x, y: F.huber_loss(x, y, reduction="sum"),
    "Masked column sums": lambda x, y: sf.where(x > y, (x - y) * x, y * 0.1).sum(0),
    "Softmax from basic ops": _softmax,
    "Layer norm from basic ops": _layer_norm,
    "Reindex with a condition": _shuffled,
}


def seconds_for(kernel: Kernel, x: Any, y: Any, mode: str) -> float:
    sf.set_jit(mode)
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 0.05:
        result = kernel(x, y)
        sf.synchronize()
        del result
        count += 1
    return elapsed / count


def speed_up(kernel: Kernel, rows: int, rounds: int) -> float:
    x, y = sf.randn(rows, 1024), sf.randn(rows, 1024)
    sf.synchronize()
    results = []
    for mode in "off", "sync":
        sf.set_jit(mode)
        results.append(kernel(x, y).clone().numpy().tobytes())
        seconds_for(kernel, x, y, mode)
    if results[0] != results[1]:
        raise SystemExit("the compiled kernel and the interpreter disagree")
    return statistics.median(
        seconds_for(kernel, x, y, "off") / seconds_for(kernel, x, y, "sync") for _ in range(rounds)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    sf.set_num_threads(options.threads)
    print("| Kernel | 256x1024 | 4096x1024 |\n|---|---|---|")
    ratios = []
    for title, kernel in KERNELS.items():
        ratios += [speed_up(kernel, rows, options.rounds) for rows in (256, 4096)]
        print(f"| {title} | {ratios[-2]:.2f}x | {ratios[-1]:.2f}x |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")


if __name__ == "__main__":
    main()

"""Times Surefoot on a GPU, beside PyTorch if the Python that is named has it with CUDA."""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import models


class Workload(NamedTuple):
    step: Callable[[], Any]
    least_bytes: int = 0  # that a step must read and write


def pointwise(fw: Any) -> Workload:
    x, y = fw.randn(1 << 26), fw.randn(1 << 26)
    return Workload(lambda: ((x * y + 1).tanh() * 0.5 - y).relu() + x.sigmoid(), 3 * x.nbytes)


def layer_norm(fw: Any) -> Workload:
    x, skip, weight = fw.randn(1 << 16, 1024), fw.randn(1 << 16, 1024), fw.randn(1024)
    functional = fw.nn.functional
    return Workload(
        lambda: functional.gelu(functional.layer_norm(x + skip, (1024,), weight, weight)),
        3 * x.nbytes,
    )


def _training(fw: Any, model: Any, optimizer: Any, inputs: Any, labels: Any) -> Workload:
    def step() -> Any:
        optimizer.zero_grad()
        with fw.autocast("cuda", fw.bfloat16):
            loss = fw.nn.functional.cross_entropy(model(inputs), labels.flatten())
        loss.backward()
        optimizer.step()
        return loss

    return Workload(step)


def resnet50(fw: Any) -> Workload:
    nn = fw.nn

    def normalised(before: int, after: int, size: int, stride: int = 1) -> list[Any]:
        return [
            nn.Conv2d(before, after, size, stride, size // 2, bias=False),
            nn.BatchNorm2d(after),
        ]

    class Bottleneck(nn.Module):  # type: ignore[misc, name-defined]
        def __init__(self, before: int, width: int, stride: int) -> None:
            super().__init__()
            self.body = nn.Sequential(
                *(*normalised(before, width, 1), nn.ReLU(inplace=True)),
                *(*normalised(width, width, 3, stride), nn.ReLU(inplace=True)),
                *normalised(width, 4 * width, 1),
            )
            skip = normalised(before, 4 * width, 1, stride) if before != 4 * width else []
            self.skip = nn.Sequential(*skip)

        def forward(self, x: Any) -> Any:
            return fw.relu(self.body(x) + self.skip(x))

    layers, before = [*normalised(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(count):
            layers.append(Bottleneck(before, width, 2 if block == 0 and width > 64 else 1))
            before = 4 * width
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 1000))
    optimizer = fw.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    return _training(fw, model, optimizer, fw.randn(64, 3, 224, 224), fw.randint(0, 1000, (64,)))


def gpt2(fw: Any) -> Workload:
    model = models.gpt(fw, layers=12, width=768, heads=12, context=1024, vocabulary=50304)
    tokens = fw.randint(0, 50304, (8, 1024))
    return _training(fw, model, fw.optim.AdamW(model.parameters(), lr=1e-4), tokens, tokens)


TARGETS = {pointwise: 2.0, layer_norm: 2.0, resnet50: 1.0, gpt2: 1.0}


def measure(fw: Any, workload: Workload) -> float:
    """The median seconds of a step. An event runs Surefoot's deferred work, and does not wait."""
    rounds = []
    for _ in range(7):
        start = time.perf_counter()
        for _ in range(10):
            result = workload.step()
            fw.cuda.Event().record()
            del result
        fw.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / 10)
    return statistics.median(rounds[2:])


def work(framework: str) -> None:
    """Print, as JSON, the seconds and the least bytes of each workload."""
    fw = importlib.import_module(framework)
    results = {}
    if fw.cuda.is_available():
        fw.set_default_device("cuda")
        for make in TARGETS:
            workload = make(fw)
            results[make.__name__] = measure(fw, workload), workload.least_bytes
    print(json.dumps(results))


def results_of(python: str, framework: str) -> dict[str, list[float]]:
    result = subprocess.run([python, __file__, "--work", framework], capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{framework} failed: {result.stderr.strip()[-2000:]}", file=sys.stderr)
        return {}
    return dict(json.loads(result.stdout.splitlines()[-1]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch")
    parser.add_argument("--bandwidth", type=float, default=3350, help="GB/s (default: an H100's)")
    parser.add_argument("--work", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work)
        return 0
    ours = results_of(sys.executable, "surefoot")
    if not ours:
        print("error: Surefoot timed nothing on a GPU; see python -m surefoot --doctor")
        return 1
    theirs = results_of(options.torch_python, "torch")
    print("| Workload | Surefoot, ms | PyTorch, ms | Speed-up | Target | Of the bandwidth |")
    print("|---|---|---|---|---|---|")
    for make, target in TARGETS.items():
        name = make.__name__
        seconds, least_bytes = ours[name]
        other = f"{theirs[name][0] * 1e3:.2f} | {theirs[name][0] / seconds:.2f}" if theirs else "|"
        share = f"{least_bytes / seconds / options.bandwidth / 1e9:.0%}" if least_bytes else ""
        print(f"| {name} | {seconds * 1e3:.2f} | {other} | {target} | {share} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())

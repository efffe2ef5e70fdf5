"""Time the workloads as an `nn.Graph`, beside Surefoot's eager mode and PyTorch's."""

import argparse
import functools
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import models
import run
import workloads
from worker import Worker
from workloads import Step, integers, normal

NAMES = list(workloads.WORKLOADS)


def _graph(fw: Any, function: Callable[..., Any], **attributes: Any) -> Any:
    graph = type("Step", (fw.nn.Graph,), {"build": staticmethod(function)})()
    vars(graph).update(attributes)
    graph.config.set_cache_size(32)  # decoding has a plan for each position
    return graph


def _training(fw: Any, model: Any, optimizer: Any, inputs: Any, classes: int = 10) -> Step:
    count = len(inputs) if inputs.is_floating_point() else inputs.numel()
    labels, criterion = integers(fw, 101, classes, count), fw.nn.CrossEntropyLoss()

    def build(x: Any, y: Any) -> Any:
        loss = criterion(model(x), y)
        loss.backward()
        return loss

    graph = _graph(fw, build, model=workloads.initialised(fw, model))
    graph.add_optimizer(optimizer)
    return workloads.restarting(model, lambda: graph(inputs, labels))


def _gradient(fw: Any, function: Callable[..., Any], *inputs: Any) -> Step:
    def build(*leaves: Any) -> Any:
        with fw.enable_grad():
            return fw.autograd.grad(function(*leaves), leaves)

    graph, leaves = _graph(fw, build), [tensor.requires_grad_() for tensor in inputs]
    return lambda: graph(*leaves)[0]


def _compile(fw: Any, function: Any) -> Any:
    optimizer = getattr(function, "__self__", None)
    if not isinstance(optimizer, fw.optim.Optimizer):
        return _graph(fw, function)
    pairs = [(parameter, parameter.grad) for parameter in optimizer.param_groups[0]["params"]]

    def build() -> None:
        for parameter, gradient in pairs:
            parameter.grad = gradient

    graph = _graph(fw, build)
    graph.add_optimizer(optimizer)
    return graph


def use_graphs(fw: Any) -> None:
    """Make the workloads put each whole step in a graph."""
    fw.compile = lambda function: _compile(fw, function)
    warnings.filterwarnings("ignore", ".*had to be recorded")
    vars(workloads).update(_training=_training, _gradient=_gradient)


def compare_speed(names: list[str], options: Any) -> None:
    variants = {"surefoot.graph": sys.executable, "surefoot": sys.executable}
    variants |= {"torch": options.torch_python} if options.torch_python else {}
    workers = [Worker(python, name, options.threads) for name, python in variants.items()]
    others = list(variants)[1:]
    run.row("Workload", "Graph, ms", *(f"Speed-up over {name} (range)" for name in others))
    print("|---" * (2 + len(others)) + "|")
    for name in names:
        times = run.measure(name, workers, options)
        ours, cells = times["surefoot.graph"], []
        for other in others:
            ratios = sorted(slow / fast for slow, fast in zip(times[other], ours, strict=True))
            cells.append(f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})")
        run.row(workloads.WORKLOADS[name].__doc__, f"{statistics.median(ours) * 1e3:.4g}", *cells)


def compare_costs(threads: int) -> None:
    import surefoot as sf

    def seconds(step: Step) -> float:
        start = time.perf_counter()
        step()
        return time.perf_counter() - start

    def peak_mib(step: Step) -> float:
        step()
        sf.synchronize()
        sf.memory.reset_peak()
        before = sf.memory.stats()["allocated_bytes"]
        step()
        return (sf.memory.stats()["peak_allocated_bytes"] - before) / 2**20

    sf.set_num_threads(threads)
    model = models.resnet18(sf, 1000, small_images=False).eval()
    graph = _graph(sf, model)
    run.row("ResNet-18 inference", "Eager, MiB", "Graph, MiB")
    print("|---|---|---|")
    for batch in 1, 8:
        image = normal(sf, 100, batch, 3, 224, 224)
        with sf.no_grad():
            peaks = [peak_mib(functools.partial(each, image)) for each in (model, graph)]
        run.row(f"Batch {batch}", *(f"{peak:.1f}" for peak in peaks))

    use_graphs(sf)
    step = workloads.WORKLOADS["resnet_training"](sf)
    first, second, *later = (seconds(step) for _ in range(5))
    print(f"\nResNet-18 training: {first:.2f} s for the first call, {second:.2f} s for the second,")
    print(f"which records again, and {statistics.median(later):.2f} s for a later one.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)}")
    parser.add_argument("--torch-python", help="a Python that has PyTorch, to time that too")
    parser.add_argument("--costs", action="store_true", help="measure memory and the first call")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each variant in a round")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if options.costs:
        compare_costs(options.threads)
    else:
        compare_speed(options.names or NAMES, options)


if __name__ == "__main__":
    main()

"""What `python -m surefoot --doctor` prints: the build, the limits and a self-check."""

import contextlib
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import surefoot as sf
from surefoot import _C, errors, nn
from surefoot.nn import functional as F


def _arithmetic() -> bool:
    values = sf.arange(100_000, dtype=sf.float64)
    return bool((values * 2 + 1).sum().item() == 100_000**2)


def _matrix_product() -> bool:
    column = sf.arange(96, dtype=sf.float32).reshape(96, 1)
    product = (column * sf.ones(96, 80)) @ sf.ones(80, 50)
    return bool(product.tolist() == [[80.0 * row] * 50 for row in range(96)])


def _convolution() -> bool:
    weight = nn.Parameter(sf.ones(8, 4, 3, 3))
    total = F.conv2d(sf.ones(2, 4, 12, 12), weight).mean()
    total.backward()
    if weight.grad is None:
        return False
    return bool(abs(total.item() - 36) < 1e-2 and (weight.grad - 1 / 8).abs().max().item() < 1e-3)


def _training() -> bool:
    inputs = sf.tensor([[-1.0], [0.0], [1.0]])
    model = nn.Linear(1, 1)
    optimizer = sf.optim.SGD(model.parameters(), lr=0.4)
    for _ in range(30):
        optimizer.zero_grad()
        F.mse_loss(model(inputs), 3 * inputs - 2).backward()
        optimizer.step()
    return bool(abs(model(sf.tensor([[2.0]])).item() - 4) < 1e-3)


def _refusal() -> bool:
    try:
        F.cross_entropy(sf.zeros(1, 3), sf.tensor([7]))
    except errors.IndexError:
        return _arithmetic()
    return False


_CHECKS: dict[str, Callable[[], bool]] = {
    "arithmetic": _arithmetic,
    "matrix product": _matrix_product,
    "convolution": _convolution,
    "training": _training,
    "refusing a bad index": _refusal,
}


def _jit() -> str:
    """Compiles a kernel, or loads it from the cache, and compares it with the interpreter."""
    before = sf.jit_status()
    if before.mode == "off":
        return "off"
    if not before.compiler:
        return f"{before.mode}, but there is no C++ compiler, so the interpreter runs every kernel"
    values, results = sf.linspace(-3, 3, 10_000).clone(), []
    for mode in ("off", "sync"):
        sf.set_jit(mode)
        results.append((values * values + 1).log().tolist())
    sf.set_jit(before.mode)
    after = sf.jit_status()
    if after.runs == before.runs:
        reason = after.last_failure.strip().partition("\n")[0]
        return f"{before.mode}, but {after.compiler} fails, so the interpreter serves: {reason}"
    return f"{before.mode}, with {after.compiler}: {'ok' if results[0] == results[1] else 'WRONG'}"


def _cache() -> str:
    status = sf.jit_status()
    if status.cache_problem:
        return f"{status.cache} is not used: {status.cache_problem}".strip()
    sizes = []
    for entry in Path(status.cache).glob("*.kernel"):
        with contextlib.suppress(OSError):  # another process may be trimming it
            sizes.append(entry.stat().st_size)
    access = "" if os.access(status.cache, os.W_OK) else ", read-only"
    return f"{status.cache} ({len(sizes)} kernels, {sum(sizes) / 2**20:.1f} MiB{access})"


_TEST_KERNEL = 'extern "C" __global__ void kernel(float* x) { *x = math::tanh(*x); }'


def _library(name: str) -> str:
    path, version, problem = _C._cuda_library(name)
    if problem:
        return f"not used: {problem}"
    if name == "nvrtc":
        try:
            _C._cuda_compile(_TEST_KERNEL, 90)
        except errors.Error as error:
            return f"{path} fails: {str(error).partition(': ')[2]}"
    unit = 1000 if name in ("driver", "nvrtc") else 10_000
    return f"ok ({version // unit}.{version % unit // (unit // 100)}, {path})"


def _nccl() -> str:
    from surefoot.distributed._nccl import find

    library, problem = find()
    if library is None:
        return f"not used: {problem}"
    return f"ok ({'.'.join(map(str, library.version))}, {library.path})"


def _mpi() -> str:
    """Loads the library and finds its launcher, but starts neither."""
    from surefoot.distributed import _mpiexec, _session

    try:
        name, version = _session.load_mpi("doctor").get_vendor()
        return f"ok ({name} {'.'.join(map(str, version))}, {_mpiexec.find('doctor')})"
    except errors.Error as error:
        return f"not used: {str(error).partition(': ')[2]}"


def _gpus() -> str:
    found = map(sf.cuda.get_device_properties, range(sf.cuda.device_count()))
    names = [f"{p.name} (sm_{p.major}{p.minor}, {p.total_memory / 2**30:.1f} GiB)" for p in found]
    caution = "; the CUDA back end has been compiled and emulated, but not tested on a GPU"
    return ", ".join(names) + caution if names else "none"


def _on(device: str, check: Callable[[], bool]) -> bool:
    with sf.device(device):
        return check()


def _facts() -> dict[str, object]:
    build = _C._build_info()
    return {
        "version": build["version"],
        "commit": build["commit"],
        "build type": build["build_type"],
        "compiler": build["compiler"],
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "instruction set": build["isa"],
        "threads": sf.get_num_threads(),
        "fusion": "on" if sf.get_fusion() else "off",
        "jit": _jit(),
        "jit cache": _cache(),
        "memory limit": f"{sf.memory.limit() / 2**20:.0f} MiB",
        "cuda driver": _library("driver"),
        **{name: _library(name) for name in ("nvrtc", "cublaslt", "cudnn")},
        "nccl": _nccl(),
        "gpus": _gpus(),
        "mpi": _mpi(),
    }


def doctor() -> int:
    """Print the report, and return the exit status."""
    try:
        facts = _facts()
    except errors.ValueError as error:  # an environment variable is wrong
        print(f"error: {str(error).partition(': ')[2]}", file=sys.stderr)
        return 1
    print("\n".join(f"{name + ':':17}{value}" for name, value in facts.items()), flush=True)

    failures = []
    checks = [(name, "cpu", check) for name, check in _CHECKS.items()]
    if sf.cuda.is_available():
        checks += [(f"{name} on the GPU", "cuda", check) for name, check in _CHECKS.items()]
    for name, device, check in checks:
        try:
            if not _on(device, check):
                failures.append(f"{name}: wrong result")
        except Exception as error:
            failures.append(f"{name}: {type(error).__name__}: {error}")
    print(f"{'self-check:':17}{'FAILED' if failures else 'ok'}", *failures, sep="\n  ")
    return 1 if failures else 0

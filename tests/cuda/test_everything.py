"""The founding cases on a GPU, and each op that the sweep finds, against the CPU.

They compile thousands of kernels, which takes the emulator minutes.
"""

import signal
from random import Random

import pytest

import catalog
import known
import search
import surefoot as sf
import test_cases
from surefoot import _C
from trial import Trials, tensors_in
from values import Arguments, with_specs

OPS = {
    target.path: target
    for target in reversed(list(catalog.targets()))
    if target.is_op and target.owner not in ("cuda", "memory", "random") and not target.is_setting
}
# Their point is the device, the address or the host's own memory.
ON_THE_HOST = {
    *("apply_", "cpu", "cuda", "from_dlpack", "from_numpy", "frombuffer", "numpy", "pin_memory"),
    *("share_memory_", "__array__", "get_rng_state", "record_stream", "load"),
    *(name for name in dir(sf) if name.endswith("Tensor")),
}
# The sweep's matrix has too low a rank, so rounding decides its last singular vector.
ILL_CONDITIONED = {"pca_lowrank"}
PATHS = sorted(
    path
    for path, target in OPS.items()
    if target.name not in ON_THE_HOST | ILL_CONDITIONED and path not in known.ALWAYS_REFUSED
)


@pytest.mark.parametrize("case", test_cases.CASES, ids=lambda case: case["id"])
def test_case(case):
    if "numpy" in case["code"]:
        pytest.skip("it shares memory with NumPy")
    with sf.device("cuda"):
        test_cases.check(case)


def moved(value, device, leaves):
    """With the same strides."""
    if type(value) in (list, tuple):
        return type(value)(moved(item, device, leaves) for item in value)
    if not isinstance(value, sf.Tensor):
        return value
    memory = _C._storage_bytes(value).to(device, copy=True)
    made = _C._view_bytes(memory, value.dtype, value.shape, value.stride(), value.storage_offset())
    if value.requires_grad:
        leaves.append(made.requires_grad_())
    return made


def outcome(target, call, device):
    leaves = []
    values = {name: moved(value, device, leaves) for name, value in Arguments(call).values.items()}
    sf.manual_seed(0)
    # An op that is given a tensor must find the device by itself.
    with sf.device("cpu" if tensors_in(list(values.values())) else device):
        results = tensors_in(target(values))
    assert all(result.device.type in (device, "meta") for result in results)
    if outputs := [result for result in results if result.requires_grad and leaves]:
        seeds = [sf.ones_like(output) for output in outputs]
        results += sf.autograd.grad(outputs, leaves, seeds, materialize_grads=True)
    return [result.detach().cpu() for result in results if not result.is_meta]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", PATHS)
def test_op(path, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # `save` writes files
    target = OPS[path]
    try:
        valid = search.valid_calls(Trials(target, len, set()), Random(target.name.strip("_")))
    finally:
        for timer in signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF:
            signal.setitimer(timer, 0)
    assert valid
    call = with_specs(valid[0], lambda spec: spec._replace(grad="leaf") if spec.inexact else spec)
    try:
        expected = outcome(target, call, "cpu")
    except sf.errors.Error:  # it has no gradient, or writes to a leaf
        call = valid[0]
        expected = outcome(target, call, "cpu")
    got = outcome(target, call, "cuda")
    sf.testing.assert_close(got, expected, rtol=2e-3, atol=1e-4, equal_nan=True)

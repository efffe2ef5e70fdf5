"""Collectives on CUDA tensors, on two ranks with a GPU each. The emulator gets a stand-in NCCL."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

import ranks
import surefoot as sf
from surefoot import distributed as dist
from surefoot.distributed import ReduceOp

FOLDER = os.environ.get("EMULATOR_FOLDER")
HEADERS = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
world = ranks.World(__file__, 2)


@pytest.fixture(autouse=True)
def _nccl(_gpu):
    if sf.cuda.device_count() < 2:
        pytest.skip("NCCL needs a GPU for each of two ranks")
    if FOLDER is None:
        return
    if not (HEADERS / "nccl.h").exists():
        pytest.skip("the stand-in for NCCL needs nccl.h and the CUDA toolkit")
    library, source = Path(FOLDER, "libnccl.so.2"), Path(__file__).with_name("nccl_stand_in.cpp")
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        flags = "-std=c++20", "-fPIC", "-shared", f"-I{HEADERS}", "-ldl"
        subprocess.run(["g++", source, *flags, "-o", f"{library}.{os.getpid()}"], check=True)
        os.replace(f"{library}.{os.getpid()}", library)


def stand_in():
    return ctypes.CDLL(f"{FOLDER}/libnccl.so.2")


def gpu():
    return sf.device("cuda", dist.get_rank())


def numbers(device, *shape, dtype=sf.float32):
    generator = sf.Generator().manual_seed(dist.get_rank())
    return sf.randint(-3, 5, shape, generator=generator).to(dtype).to(device)


def compare(collective, through):
    """Holds a collective on the GPU against the same on the CPU."""
    before = FOLDER and stand_in().stand_in_calls((through or "ncclGroupEnd").encode())
    found = collective(gpu(), dist.new_group(backend="nccl"))
    assert [each.tolist() for each in found] == [each.tolist() for each in collective("cpu", None)]
    if FOLDER:
        after = stand_in().stand_in_calls((through or "ncclGroupEnd").encode())
        assert after > before if through else after == before


@world.cases(
    [
        *((getattr(sf, name), ReduceOp.SUM, True) for name in ("int8", "uint8", "int32", "int64")),
        *((dtype, ReduceOp.AVG, True) for dtype in (sf.float16, sf.bfloat16, sf.complex64)),
        *((sf.float64, op, True) for op in (ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX)),
        *((sf.bool, op, True) for op in (ReduceOp.SUM, ReduceOp.BAND)),
        # What NCCL lacks goes through the host.
        (sf.int16, ReduceOp.SUM, False),
        (sf.int32, ReduceOp.BXOR, False),
        (sf.complex64, ReduceOp.PRODUCT, False),
    ]
)
def test_all_reduce(dtype, op, is_native):
    def collective(device, group):
        tensors = [numbers(device, size, dtype=dtype) for size in (20, 0, 3)]
        for work in [dist.all_reduce(each, op, group, async_op=True) for each in tensors]:
            work.wait()
        return tensors

    compare(collective, "ncclAllReduce" if is_native else None)


@world.cases(
    [
        (lambda x, y, group: dist.broadcast(x, 1, group), "ncclBroadcast"),
        (lambda x, y, group: dist.reduce(x, 1, group=group), "ncclReduce"),
        (lambda x, y, group: dist.all_gather_into_tensor(x, y[1], group), "ncclAllGather"),
        (lambda x, y, group: dist.reduce_scatter_tensor(x[0], y, group=group), "ncclReduceScatter"),
        (lambda x, y, group: dist.reduce_scatter(x[0], list(y), group=group), "ncclReduce"),
        (lambda x, y, group: dist.all_gather(list(x), y[0], group), "ncclSend"),
        (lambda x, y, group: dist.all_to_all_single(x, y, group=group), "ncclRecv"),
        (lambda x, y, group: dist.send(y, 0) if dist.get_rank() else dist.recv(x, 1), None),
        (lambda x, y, group: dist.all_reduce(x), None),  # the default group is Gloo's
    ]
)
def test_the_other_calls(call, through):
    def collective(device, group):
        tensors = numbers(device, 2, 3), numbers(device, 3, 2).t()
        call(*tensors, group)
        return tensors

    compare(collective, through)


@world.case
def test_ranks_that_differ_launch_nothing_and_go_on():
    group, rank = dist.new_group(backend="nccl"), dist.get_rank()
    with pytest.raises(ValueError, match="shape must be the same on every rank, but rank 1"):
        dist.all_reduce(numbers(gpu(), 2 + rank), group=group)
    with pytest.raises(
        ValueError, match="device must be the same on every rank, but rank 1 has cpu"
    ):
        dist.all_reduce(numbers("cpu" if rank else gpu(), 2), group=group)
    with pytest.raises(ValueError, match=r"tensors must be on cuda:., which this rank has used"):
        dist.all_reduce(numbers(f"cuda:{1 - rank}", 2), group=group)
    dist.all_reduce(total := sf.ones(1, device=gpu()), group=group)
    assert total.item() == 2


@world.cases(
    [
        ("ncclGetUniqueId", "ncclGetUniqueId failed with status 2, injected", False),
        ("ncclCommInitRank", "ncclCommInitRank failed with status 2", False),
        ("ncclAllReduce", "ncclAllReduce failed with status 2", True),
        ("ncclCommGetAsyncError", "NCCL failed with status 2", True),
        ("time-out", "timed out after 2 s waiting for rank", True),
    ]
    if FOLDER
    else []
)
def test_a_fault_aborts_and_changes_nothing(fault, message, aborts):
    group, tensor = dist.new_group(backend="nccl"), numbers(gpu(), 3)
    if fault == "time-out":
        dist.all_reduce(tensor.clone(), group=group)
        group._timeout = 2.0
    if dist.get_rank() == 0 or fault == "ncclCommGetAsyncError":
        stand_in().stand_in_fail(fault.encode(), 2)
    before = stand_in().stand_in_calls(b"ncclCommAbort")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sf._C, "_cuda_is_reached", lambda event: False)  # the kernel never ends
        with pytest.raises(dist.DistBackendError, match=message):
            dist.all_reduce(tensor, group=group)
    stand_in().stand_in_fail(fault.encode(), 0)  # the other rank's may have come first
    assert tensor.tolist() == numbers("cpu", 3).tolist()
    assert not aborts or stand_in().stand_in_calls(b"ncclCommAbort") == before + 1

"""Memory, devices, streams, failures and exchange."""

import copy
import io
import pickle
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from comparing import noise

import surefoot as sf
from harness import python
from surefoot import cuda, errors


def still_works():
    assert (sf.ones(3, device="cuda") * 2).sum().item() == 6


@pytest.fixture
def _two_gpus():
    if cuda.device_count() < 2:
        pytest.skip("there is only one GPU")


def test_description():
    x = sf.tensor([1, 2], device="cuda")
    assert (repr(x), x.type()) == ("tensor([1, 2], device='cuda:0')", "surefoot.cuda.LongTensor")
    assert isinstance(cuda.FloatTensor([1]), cuda.FloatTensor)
    found = cuda.get_device_properties(0)
    assert cuda.get_device_capability() == (found.major, found.minor)
    assert 0 < cuda.mem_get_info()[0] < cuda.mem_get_info()[1] == found.total_memory
    assert sf.accelerator.current_accelerator() == sf.device("cuda")
    assert sf.backends.cudnn.version() >= 90000


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: x + sf.ones(2), ValueError, "one device, got 'cuda:0' and 'cpu'"),
        (lambda x: x.numpy(), TypeError, "numpy: the tensor must be on the CPU, got one on 'cuda"),
        (np.asarray, TypeError, "use tensor.cpu()"),
        (lambda x: x.to("cuda:99"), ValueError, "to: the index of a GPU must be in [0, "),
        (lambda x: sf.set_default_device(99), ValueError, "set_default_device: the index of a GPU"),
        (lambda x: x.pin_memory(), TypeError, "pin_memory: the tensor must be on the CPU"),
        (lambda x: x[x.long() * 5], IndexError, "must be in [-2, 2), got 5"),
        (lambda x: x.long() // 0, ZeroDivisionError, "floor_divide: "),
        (lambda x: cuda.set_device("cpu"), ValueError, "cuda.set_device: device must be a CUDA"),
        (lambda x: cuda.Event().elapsed_time(cuda.Event()), ValueError, "enable_timing=True"),
        (lambda x: x.new_zeros(1 << 45), MemoryError, "new_zeros: out of memory"),
    ],
)
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call(sf.ones(2, device="cuda"))
    assert sf.get_default_device().type == "cpu"
    still_works()


def test_an_upload_reads_the_host_at_the_call():
    """There are more bytes than the staging memory holds, so it must wait to use that again."""
    host = sf.zeros(5_000_001).pin_memory()
    assert (host.is_pinned(), host[7:].is_pinned(), host.clone().is_pinned()) == (True, True, False)
    copies = [host.fill_(number).cuda(non_blocking=True) for number in range(5)]
    for number, each in enumerate(copies):
        assert each.cpu().aminmax() == (number, number)


@pytest.mark.parametrize("size", [3, 50])
def test_a_transfer_keeps_the_order_in_memory(size):
    x = noise(2, 4, size, size).contiguous(memory_format=sf.channels_last)
    for part in x, x[1:], x[:, 1:, ::2]:
        moved = part.cuda()
        assert moved.is_contiguous(memory_format=sf.channels_last)
        assert moved.cpu().stride() == moved.stride()
        assert sf.equal(moved.cpu(), part)


def test_a_steady_loop_reuses_memory():
    x = noise(300, 300).cuda()
    cuda.reset_peak_memory_stats()
    start, counts = cuda.memory_allocated(), []
    for _ in range(3):
        (x[:, :2] @ x[:2]).sum().item()
        counts.append(cuda.memory_stats()["num_device_alloc"])
    assert counts[0] == counts[2]
    assert cuda.memory_allocated() == start <= cuda.max_memory_allocated() - x.nbytes
    cuda.empty_cache()
    assert cuda.memory_reserved() == start < cuda.max_memory_reserved()


def test_out_of_memory_empties_the_cache_and_then_raises():
    def block(mebibytes):
        return sf.frombuffer(bytearray(mebibytes << 20), dtype=sf.uint8).cuda()

    room = cuda.memory_allocated() + (25 << 20)
    cuda.set_per_process_memory_fraction(room / cuda.mem_get_info()[1])
    try:
        block(16)
        held = block(20)
        with pytest.raises(cuda.OutOfMemoryError, match=r"allocate 8.00 MiB with 2\d.\d+ MiB in"):
            block(8)
        assert held[-1].item() == 0
    finally:
        cuda.set_per_process_memory_fraction(1)
    still_works()


def test_the_driver_runs_out_of_memory(emulator):
    out_of_memory = 2
    cuda.empty_cache()
    emulator.fail("cuMemAlloc", out_of_memory)
    still_works()
    emulator.fail("cuModuleLoadData", out_of_memory)
    assert sf.ones(1, dtype=sf.int8, device="cuda").bitwise_not().item() == -2
    emulator.fail("cuMemAlloc", out_of_memory, 2)
    with pytest.raises(cuda.OutOfMemoryError, match="to: out of memory: could not allocate"):
        sf.ones(123456).to("cuda")
    still_works()


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("cuLaunchKernel", 2),
        ("cublasLtMatmulAlgoGetHeuristic", 3),
        ("cublasLtMatmul", 3),
        ("cudnnPlan", 4004),
        ("cudnnBackendExecute", 4004),
    ],
)
def test_a_call_that_runs_out_of_memory_is_tried_again(emulator, call, status):
    def work(size):
        x = sf.ones(1, 1, len(call), size).cuda()
        return sf.nn.functional.conv2d(x @ x.mT, x[..., :1]).sum().item()

    emulator.fail(call, status)
    assert work(101) == 101 * len(call) ** 2
    emulator.fail(call, status, 99)
    with pytest.raises(cuda.OutOfMemoryError, match=r"with .* in use and .* free of 256.00 MiB"):
        work(102) if call != "cudnnPlan" else sf.conv1d(*[sf.ones(1, 1, 77).cuda()] * 2)
    emulator.fail(call, status, 0)
    still_works()


@pytest.mark.parametrize("call", ["cuLaunchKernel", "cuMemcpyDtoH", "cublasLtMatmul"])
def test_a_failed_call_raises(emulator, call):
    x = sf.ones(2, 2).cuda()
    emulator.fail(call, 13)
    with pytest.raises(errors.InternalError, match=call):
        (x @ x + 1).tolist()
    assert emulator.library.emulator_context_depth() == 0
    still_works()


@pytest.mark.usefixtures("_two_gpus")
def test_several_gpus():
    x = noise(4, 4).cuda(0).requires_grad_()
    with cuda.device(1):
        y = x.cuda()
        assert (y.device, sf.eye(2, device="cuda").get_device()) == (sf.device("cuda", 1), 1)
    assert cuda.current_device() == 0
    (y @ sf.ones_like(y)).sum().backward()
    assert (x.grad.device, x.grad.tolist()) == (x.device, [[4] * 4] * 4)
    with pytest.raises(ValueError, match="one device, got 'cuda:0' and 'cuda:1'"):
        x + y


def test_threads():
    x, totals = sf.ones(40, 40, device="cuda"), {}

    def work(number):
        totals[number] = [(x * number @ x).sum().item() for _ in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {number: [64000 * number] * 20 for number in range(3)}


def test_streams_and_events():
    start, end, side = cuda.Event(True), cuda.Event(True), cuda.Stream()
    start.record()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        assert cuda.current_stream() is side
        x = sf.ones(10000, device="cuda")
        x.record_stream(side)
        side.record_event(end)
    assert cuda.current_stream() is cuda.default_stream()
    assert start.elapsed_time(end) > 0
    assert end.query()
    assert side.query()


def test_a_forked_child_raises_and_keeps_its_cpu():
    code = """
        import os, warnings, surefoot as sf
        warnings.simplefilter("ignore", DeprecationWarning)
        x = sf.ones(3).cuda()
        pending = sf.ones(10000, device="cuda")
        if os.fork() == 0:
            for call in x.tolist, lambda: x * 2, pending.cpu, sf.ones(1).cuda, sf.cuda.synchronize:
                try:
                    call()
                except RuntimeError as error:
                    print("'spawn'" in str(error))
            del x
            sf.synchronize()
            print(sf.ones(10000).sum().item(), flush=True)
            os._exit(0)
        print(os.wait()[1], x.tolist())
    """
    assert python(code).split("\n") == [*["True"] * 5, "10000.0", "0 [1.0, 1.0, 1.0]"]


def test_dlpack():
    class Producer:
        def __dlpack_device__(self):
            return x.__dlpack_device__()

        def __dlpack__(self, **options):
            streams.append(options["stream"])
            return x.t().__dlpack__(**options)

    x, streams = sf.zeros(2, 3).cuda(), []
    shared = sf.from_dlpack(Producer())
    shared[2, 0] = 5
    assert (streams, shared.device, x.tolist()) == ([1], x.device, [[0, 0, 5], [0, 0, 0]])
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()


def test_dlpack_waits_only_for_another_stream(emulator):
    x = sf.ones(2).cuda()
    for stream, waits in (None, 0), (1, 0), (-1, 0), (0x7F00, 1):
        before = emulator.calls("cuStreamSynchronize")
        x.__dlpack__(stream=stream)
        assert emulator.calls("cuStreamSynchronize") - before == waits


@pytest.mark.parametrize(
    ("map_location", "device"),
    [(None, "cuda:0"), ("cpu", "cpu"), ({"cuda:0": "cpu"}, "cpu"), (lambda s, _: s, "cpu")],
)
def test_checkpoints(map_location, device):
    x, file = noise(4, 6).cuda(), io.BytesIO()
    sf.save([x, x[1:, 2]], file)
    whole, part = sf.load(io.BytesIO(file.getvalue()), map_location=map_location)
    whole[1, 2] = 7
    assert (str(part.device), part.tolist()) == (device, [7, *x[2:, 2].tolist()])


def test_copies_stay_on_the_gpu():
    x = noise(3, 2).cuda()
    for made in pickle.loads(pickle.dumps(x)), copy.deepcopy(x):
        assert (made.device, made.tolist()) == (x.device, x.numpy(force=True).tolist())


def test_kernels_are_cached_on_disk(emulator):
    code = f"""
        import ctypes, surefoot as sf
        (sf.ones(3, device="cuda") * 2).sum().item()
        print(ctypes.CDLL({emulator.library._name!r}).emulator_calls(b"nvrtcCompileProgram"))
    """
    still_works()
    assert python(code) == "0"


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"EMULATED_GPUS": "0"}, "NVIDIA's driver sees no GPU; check CUDA_VISIBLE_DEVICES"),
        ({"EMULATED_DRIVER": "11080"}, "NVIDIA's driver supports only CUDA 11.8, and 12.1 is"),
        ({"EMULATED_DRIVER": "12040"}, "libnvrtc.so.12 was not found; install surefoot[cuda]"),
    ],
)
def test_what_is_missing_is_named(emulator, variables, reason):
    code = """
        import surefoot as sf
        try:
            sf.ones(1).cuda()
        except RuntimeError as error:
            print(sf.cuda.is_available(), error)
    """
    assert python(code, **variables).startswith(f"False cuda: there must be a GPU, but {reason}")


def test_the_libraries_are_of_one_release(emulator, tmp_path):
    """An earlier folder wins over a newer release, and cuBLASLt follows NVRTC."""
    library = Path(emulator.library._name)
    for name in "libnvrtc.so.12", "libcublasLt.so.12", "libcublasLt.so.13":
        (tmp_path / name).symlink_to(library)
    code = """
        import os, surefoot as sf
        print(*(os.path.basename(sf._C._cuda_library(name)[0]) for name in ("nvrtc", "cublaslt")))
    """
    found = python(code, SUREFOOT_CUDA_PATH=f"{tmp_path}:{library.parent}", EMULATED_NVRTC="12")
    assert found == "libnvrtc.so.12 libcublasLt.so.12"

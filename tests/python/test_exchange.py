"""Sharing memory with NumPy, and through DLPack."""

import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import surefoot as sf
from harness import python, read
from surefoot.utils.dlpack import to_dlpack

DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "uint16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
PARTS = ["x", "x.T", "x[1:, ::2]", "x[1, 2, ...]", "x[:1]"]
LARGE = 20_001

imports = pytest.mark.parametrize("share", [sf.from_numpy, sf.as_tensor, sf.from_dlpack])
exports = pytest.mark.parametrize("share", [sf.Tensor.numpy, np.asarray, np.from_dlpack])


def assert_shared(tensor, array):
    assert (tensor.shape, tensor.tolist()) == (array.shape, array.tolist())
    assert (tensor.data_ptr(), read(tensor).dtype) == (array.ctypes.data, array.dtype)
    tensor.fill_(1)
    assert (array == 1).all()


@imports
@pytest.mark.parametrize("dtype", DTYPES)
def test_import_shares_memory(share, dtype):
    for part in PARTS:
        array = eval(part, {"x": np.arange(12).reshape(3, 4).astype(dtype)})
        assert_shared(share(array), array)
    assert share(np.zeros((2, 0), dtype)).shape == (2, 0)


@exports
@pytest.mark.parametrize("dtype", DTYPES)
def test_export_shares_memory(share, dtype):
    for part in PARTS:
        tensor = eval(part, {"x": sf.arange(12).view(3, 4).to(getattr(sf, dtype))})
        assert_shared(tensor, share(tensor))
    assert share(sf.zeros(2, 0)).shape == (2, 0)


def test_bfloat16():
    array = np.array([[1.5, -3], [2, 256]], ml_dtypes.bfloat16).T
    tensor = sf.from_numpy(array)
    assert tensor.dtype is sf.bfloat16
    assert_shared(tensor, array)
    assert_shared(tensor[0, 1], tensor[0, 1].numpy())
    again = sf.from_dlpack(tensor)
    assert (again.dtype, again.data_ptr()) == (sf.bfloat16, tensor.data_ptr())


def test_bools_borrowed_from_other_bytes_count_as_one():
    tensor = sf.from_numpy(np.array([0, 2, 255], "uint8").view(bool))
    assert (tensor.sum().item(), (~tensor).tolist()) == (2, [True, False, False])
    assert tensor.nonzero().tolist() == [[1], [2]]


@exports
def test_exported_memory_stays_current_and_earlier_results_do_not_change(share):
    tensor = sf.arange(LARGE) * 2
    before, clone = tensor + 1, tensor.clone()
    array = share(tensor)
    after, later_clone = tensor + 1, tensor.clone()
    array[:] = 0
    assert [t[-1].item() for t in (before, after, clone, later_clone)] == [40001] * 2 + [40000] * 2
    tensor += 5
    assert (array == 5).all()


def test_two_tensors_over_one_array_may_overlap():
    array = np.arange(LARGE)
    sf.from_numpy(array[1:]).copy_(sf.from_numpy(array[:-1]))
    np.testing.assert_array_equal(array[1:], np.arange(LARGE - 1))


@imports
def test_a_tensor_keeps_its_array_alive_and_no_longer(share):
    array = np.ones(LARGE)
    reference = weakref.ref(array)
    view = share(array)[1:]
    result = view * 2
    del array
    gc.collect()
    assert reference() is not None
    del view
    assert (reference(), result.sum().item()) == (None, 40000)


@exports
def test_an_array_keeps_its_memory_alive_and_no_longer(share):
    gc.collect()
    before = sf.memory.stats()["allocated_bytes"]
    tensor = sf.ones(LARGE)
    array = share(tensor)
    tensor.data = sf.zeros(1)
    del tensor
    sf.zeros(LARGE).numpy()
    assert array.sum() == LARGE
    del array
    assert sf.memory.stats()["allocated_bytes"] == before


@imports
@pytest.mark.parametrize(
    "code",
    [
        "x.zero_()",
        "x[1:].add_(1)",
        "x[[0]] = 2",
        "x[x > 0] = 2",
        "x.uniform_()",
        "x.detach().view(sf.int64).scatter_(0, sf.tensor([0]), 2)",
        "sf.exp(x, out=x)",
        "x.numpy()[0] = 2",
        "np.from_dlpack(x)[0] = 2",
    ],
)
def test_read_only_memory_refuses_writes(share, code, tmp_path):
    np.save(tmp_path / "ones.npy", np.ones(3))
    x = share(np.load(tmp_path / "ones.npy", mmap_mode="r"))
    with pytest.raises(ValueError, match="read-only"):
        exec(code, {"sf": sf, "np": np, "x": x})
    assert x.clone().add_(x).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("array", "kind", "message"),
    [
        (np.arange(3)[::-1], ValueError, "negative stride"),
        (np.arange(3, dtype=">i4"), ValueError, "byte order"),
        (np.zeros(13, "uint8")[1:].view("int32"), ValueError, "aligned"),
        (np.zeros(3, "i4,i1")["f0"], ValueError, "multiples of its element size"),
        (np.zeros(3, "uint32"), TypeError, "got uint32"),
        (np.array([2**63 - 1], "uint64"), TypeError, "got uint64"),
    ],
)
def test_what_cannot_be_shared_is_refused_or_copied(array, kind, message):
    with pytest.raises(kind, match=f"^from_numpy: .*{message}"):
        sf.from_numpy(array)
    assert sf.as_tensor(array).tolist() == sf.tensor(array).tolist() == array.tolist()


def test_copies_share_nothing():
    array, tensor = np.ones(2), sf.ones(2)
    sf.tensor(array).zero_()
    np.array(tensor)[:] = 0
    assert array.tolist() == tensor.tolist() == [1, 1]


def test_a_capsule_is_good_for_one_use():
    tensor = sf.ones(2)
    capsule = to_dlpack(tensor)
    assert sf.from_dlpack(capsule).data_ptr() == tensor.data_ptr()
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        sf.from_dlpack(capsule)


@exports
def test_a_tensor_with_history_must_be_detached(share):
    with pytest.raises((RuntimeError, BufferError), match="detach"):
        share(sf.ones(2, requires_grad=True))


def test_shared_memory_may_be_alive_at_exit():
    python("""
        import numpy as np, surefoot as sf
        ring = [sf.from_numpy(sf.ones(3).numpy()), np.from_dlpack(sf.from_dlpack(np.ones(3)))]
        ring += [ring, sf.ones(3).__dlpack__()]
    """)


def test_a_capsule_that_cannot_be_read_only_is_refused():
    array = np.zeros(3)
    array.flags.writeable = False
    with pytest.raises(BufferError, match="read-only"):
        sf.utils.dlpack.to_dlpack(sf.from_numpy(array))
    assert not np.from_dlpack(sf.from_numpy(array)).flags.writeable


@pytest.mark.parametrize("borrow", [sf.from_dlpack, lambda t: sf.from_numpy(t.numpy())])
def test_a_long_chain_of_loans_is_freed(borrow):
    before = sf.memory.stats()["allocated_bytes"]
    tensor = sf.ones(3)
    for _ in range(100_000):
        tensor = borrow(tensor)
    assert tensor.tolist() == [1, 1, 1]
    del tensor
    assert sf.memory.stats()["allocated_bytes"] <= before

"""Reading and assigning with subscripts, against NumPy."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import surefoot as sf
from harness import examples, read


def check(shape, key, convert=sf.tensor):
    array = np.arange(math.prod(shape)).reshape(shape)
    tensor = sf.tensor(array)
    entries = key if isinstance(key, tuple) else (key,)
    ours = tuple(convert(e) if isinstance(e, np.ndarray) else e for e in entries)
    ours = ours if isinstance(key, tuple) else ours[0]
    np.testing.assert_array_equal(read(tensor[ours]), array[key], strict=True)
    values = np.asarray(-1 - np.arange(array[key].size).reshape(array[key].shape))
    for value in values, 7, values[:1] if values.ndim else values:
        array[key] = value
        tensor[ours] = sf.tensor(value) if isinstance(value, np.ndarray) else value
        np.testing.assert_array_equal(read(tensor), array)
    array[key] += 1
    tensor[ours] += 1
    np.testing.assert_array_equal(read(tensor), array)


KEYS = """
    ()
    -1, 2, 3
    ..., None, 1
    ::-1, 3:0:-2, -99:99:3
    2:1
    ::2**70
    np.int32(1), np.int64(2):
    [2, 0, 2]
    []
    [True, False, True]
    :, [[0], [3]], [1, -1]
    [0, 1], :, [4, 4]
    [0, 1], None, [2, 3]
    [1, 2], ::-1
    ..., range(2)
    np.array([1, 0], "int8"), ..., np.array([[2], [3]], "int32")
    np.array(1)
    np.eye(3, 4, dtype=bool)
    :, np.eye(4, 5, dtype=bool)
    np.eye(3, 4, dtype=bool), [0, 1, 2]
    np.arange(60).reshape(3, 4, 5) % 7 == 0
    np.zeros(3, bool)
    True
    False
    :, True, [1, 2]
"""


@pytest.mark.parametrize("convert", [sf.tensor, np.asarray], ids=["tensors", "arrays"])
@pytest.mark.parametrize("key", [line.strip() for line in KEYS.strip().splitlines()])
def test_subscripts(key, convert):
    check((3, 4, 5), eval(f"np.s_[{key}]"), convert)


@examples(150)
@given(st.data(), npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5))
def test_random_basic_subscripts(data, shape):
    check(shape, data.draw(npst.basic_indices(shape, allow_newaxis=True)))


@examples(100)
@given(st.data(), npst.array_shapes(max_dims=4, max_side=5))
def test_random_advanced_subscripts(data, shape):
    arrays = data.draw(npst.integer_array_indices(shape))
    check(
        shape,
        tuple(data.draw(st.just(a) | st.slices(n)) for a, n in zip(arrays, shape, strict=True)),
    )


def test_an_integer_is_applied_before_index_tensors():
    """This is PyTorch's rule. NumPy counts the integer among them, and gives (2, 4)."""
    assert sf.zeros(3, 4, 5)[0, :, [1, 2]].shape == (4, 2)


def test_assignment_converts_its_value():
    x = sf.zeros(2, 2, dtype=sf.int32)
    x[0] = [1, 2]
    x[[1]] = np.array([[[3.5, -4.5]]])
    assert (x.tolist(), x.dtype) == ([[1, 2], [3, -4]], sf.int32)


def test_the_index_may_be_the_tensor_written_to():
    x = sf.tensor([1, 2, 0])
    x[x] = x * 10
    assert x.tolist() == [0, 10, 20]


@pytest.mark.parametrize(
    ("key", "kind", "message"),
    [
        ("2", IndexError, "must be in [-2, 2), got 2"),
        ("0, -4", IndexError, "dimension 1 must be in [-3, 3), got -4"),
        ("2**70", IndexError, "must be in [-2, 2)"),
        ("[0, 1, 2]", IndexError, "got 2"),
        (":, sf.tensor([0, -(2**63)])", IndexError, "got -9223372036854775808"),
        ("0, 0, 0", IndexError, "too many indices"),
        ("..., ...", IndexError, "at most one ellipsis"),
        ("[0, 1], [0, 1, 2]", IndexError, "must broadcast together"),
        ("sf.ones(3).bool()", IndexError, "must have shape (2,), got (3,)"),
        ("sf.ones(1)", IndexError, "integer or bool dtype, got float32"),
        ("1.0", IndexError, "got float"),
        ("'a'", IndexError, "got str"),
        ("::0", ValueError, "must not be 0"),
        ("0.5:", TypeError, "got float"),
    ],
)
def test_bad_subscripts_change_nothing(key, kind, message):
    x = sf.ones(2, 3)
    for code in f"x[{key}]", f"x[{key}] = 0":
        with pytest.raises(kind, match=f"^index: .*{re.escape(message)}"):
            exec(code, {"sf": sf, "x": x})
    assert (x.sum().item(), x._version) == (6, 0)


def test_a_list_of_slices_or_tensors_is_a_tuple_of_subscripts():
    x = sf.arange(12).view(3, 4)
    assert x[[slice(None), slice(0, 1)]].tolist() == [[0], [4], [8]]
    assert x[[sf.tensor([0, 1]), sf.tensor([1, 2])]].tolist() == [1, 6]
    assert x[[sf.tensor(0), sf.tensor(1)]].shape == (2, 4)
    assert x[[[0, 1], [1, 2]]].shape == (2, 2, 4)

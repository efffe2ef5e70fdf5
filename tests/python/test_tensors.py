"""Making tensors, promotion, views, writes, and tensors as Python objects."""

import copy
import itertools
import operator
import pickle
import weakref

import numpy as np
import pytest

import surefoot as sf
from harness import read

CODES = dict(
    zip(
        ["b1", "u1", "i1", "i2", "i4", "i8", "f2", "bf", "f4", "f8", "c4", "c8"],
        [
            *[sf.bool, sf.uint8, sf.int8, sf.int16, sf.int32, sf.int64],
            *[sf.float16, sf.bfloat16, sf.float32, sf.float64, sf.complex64, sf.complex128],
        ],
        strict=True,
    )
)
PROMOTION = """
    b1 u1 i1 i2 i4 i8 f2 bf f4 f8 c4 c8
    u1 u1 i2 i2 i4 i8 f2 bf f4 f8 c4 c8
    i1 i2 i1 i2 i4 i8 f2 bf f4 f8 c4 c8
    i2 i2 i2 i2 i4 i8 f2 bf f4 f8 c4 c8
    i4 i4 i4 i4 i4 i8 f2 bf f4 f8 c4 c8
    i8 i8 i8 i8 i8 i8 f2 bf f4 f8 c4 c8
    f2 f2 f2 f2 f2 f2 f2 f4 f4 f8 c4 c8
    bf bf bf bf bf bf f4 bf f4 f8 c4 c8
    f4 f4 f4 f4 f4 f4 f4 f4 f4 f8 c4 c8
    f8 f8 f8 f8 f8 f8 f8 f8 f8 f8 c8 c8
    c4 c4 c4 c4 c4 c4 c4 c4 c4 c8 c4 c8
    c8 c8 c8 c8 c8 c8 c8 c8 c8 c8 c8 c8
"""
SCOPE = {"sf": sf, "np": np, "T": sf.tensor}


def test_promotion_and_conversion_between_all_dtypes():
    pairs = itertools.product(CODES.values(), repeat=2)
    for (a, b), code in zip(pairs, PROMOTION.split(), strict=True):
        x = sf.tensor([0, 1, 1], dtype=a)
        product = x * sf.tensor([1, 1, 0], dtype=b)
        assert (product.dtype, product.tolist()) == (CODES[code], [0, 1, 0]), (a, b)
        assert (x.to(b).dtype, x.to(b).tolist()) == (b, [0, 1, 1]), (a, b)


@pytest.mark.parametrize(
    ("code", "dtype", "expected"),
    [
        ("T(True)", "b1", True),
        ("T([True, 2])", "i8", [1, 2]),
        ("T([[1], [2.5]])", "f4", [[1], [2.5]]),
        ("T([1, 2j])", "c4", [1, 2j]),
        ("T([[], []])", "f4", [[], []]),
        ("T(range(3))", "i8", [0, 1, 2]),
        ("T([2**63 - 1, -(2**63)])", "i8", [2**63 - 1, -(2**63)]),
        ("T([0.1], dtype=sf.float64)", "f8", [0.1]),
        ("T([np.float64(0.1), 1])", "f8", [0.1, 1]),
        ("T([T(1), T(2.5)])", "f4", [1, 2.5]),
        ("T([np.arange(2), [2, 3]])", "i8", [[0, 1], [2, 3]]),
        ("T([np.zeros(2), [0.1, 3]])", "f8", [[0, 0], [0.1, 3]]),
        ("T([np.zeros(2), [0.1, 3]], dtype=sf.float64)", "f8", [[0, 0], [0.1, 3]]),
        ("T([[0.1, 3], np.zeros(2)])", "f8", [[0.1, 3], [0, 0]]),
        ("T(np.arange(3, dtype='>i4')[::-1])", "i4", [2, 1, 0]),
        ("sf.Tensor([1, 2])", "f4", [1, 2]),
        ("sf.Tensor(1, 2)", "f4", [[0, 0]]),
        ("sf.full((2,), 7)", "i8", [7, 7]),
        ("sf.arange(5, 0, -2)", "i8", [5, 3, 1]),
        ("sf.arange(0, 1, 0.25)", "f4", [0, 0.25, 0.5, 0.75]),
        ("sf.linspace(0, 1, 3)", "f4", [0, 0.5, 1]),
        ("sf.eye(2, 3, dtype=sf.int8)", "i1", [[1, 0, 0], [0, 1, 0]]),
        # Numbers and 0-d tensors widen a tensor only to a higher category.
        ("T([200]).byte() + 100", "u1", [44]),
        ("T([1]).int() + T(1)", "i4", [2]),
        ("T([1]).half() + T(1).double()", "f2", [2]),
        ("T([1]) + T(1).double()", "f8", [2]),
        ("T([1]) * 0.5", "f4", [0.5]),
        ("T([True]) + 1", "i8", [2]),
        ("T([1.0]).double() * 1j", "c8", [1j]),
        ("T([3]) / T([2])", "f4", [1.5]),
        ("np.float64(2) * T([1.0])", "f4", [2]),
        ("T([2**53 + 1]) + 0", "i8", [2**53 + 1]),
        ("T([-(2**63)]) // -1", "i8", [-(2**63)]),
        ("T([200, 200]).byte().sum()", "i8", 400),
        ("T([-1.9, 1.9]).long()", "i8", [-1, 1]),
        ("T([0.5, sf.nan, -0.0]).bool()", "b1", [True, True, False]),
        ("sf.ones(5000).half().sum()", "f2", 5000),
        ("sf.ones(0, 2).sum(0)", "f4", [0, 0]),
        ("sf.ones(2, 0) @ sf.ones(0, 1)", "f4", [[0], [0]]),
        ("sf.ones(2, 0) + sf.ones(1)", "f4", [[], []]),
        ("T(3).sum(0)", "i8", 3),
    ],
)
def test_values_and_dtypes(code, dtype, expected):
    result = eval(code, SCOPE)
    assert (result.dtype, result.tolist()) == (CODES[dtype], expected)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "floordiv",
        "mod",
        "and_",
        "or_",
        "xor",
        "lt",
        "le",
        "eq",
        "ne",
        "gt",
        "ge",
        "truediv",
    ],
)
@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_operators_match_numpy(name, dtype):
    a, b = np.array([[-120], [0], [7]], dtype), np.array([-4, 2, 64], dtype)
    apply = getattr(operator, name)
    assert apply(sf.tensor(a), sf.tensor(b)).tolist() == apply(a, b).tolist()
    assert apply(sf.tensor(a), 8).tolist() == apply(a, 8).tolist()
    assert apply(-5, sf.tensor(b)).tolist() == apply(-5, b).tolist()
    assert apply(a, sf.tensor(b)).tolist() == apply(a, b).tolist()


@pytest.mark.parametrize(
    ("code", "shape", "stride", "shares"),
    [
        ("x.view(4, -1)", (4, 6), (6, 1), True),
        ("x.permute(2, 0, 1)", (4, 2, 3), (1, 12, 4), True),
        ("x[:, :, ::2].reshape(6, 2)", (6, 2), (4, 2), True),
        ("x[:, :1].expand(-1, 5, -1)", (2, 5, 4), (12, 0, 1), True),
        ("x.diagonal(0, 1, 2)", (2, 3), (12, 5), True),
        ("x.view(sf.int32)", (2, 3, 4), (12, 4, 1), True),
        ("x.detach().contiguous().float().data", (2, 3, 4), (12, 4, 1), True),
        ("x.mT.flatten()", (24,), (1,), False),
        ("x.mT.contiguous()", (2, 4, 3), (12, 3, 1), False),
        ("x.mT.clone()", (2, 4, 3), (12, 1, 4), False),
        ("x.mT + 0", (2, 4, 3), (12, 1, 4), False),
        ("x[None].to(memory_format=sf.channels_last)", (1, 2, 3, 4), (24, 1, 8, 2), False),
    ],
)
def test_geometry_and_sharing(code, shape, stride, shares):
    x = sf.ones(2, 3, 4)
    result = eval(code, SCOPE | {"x": x})
    x.zero_()
    assert (result.shape, result.stride(), not result.any()) == (shape, stride, shares)


@pytest.mark.parametrize("size", [5, 331])
@pytest.mark.parametrize(
    "code",
    ["x += x.T", "x[1:] = x[:-1]", "x[:-1] -= x[1:]", "x *= x[0]", "x[...] = x.T", "x -= x[1, 1]"],
)
def test_a_write_reads_its_overlapping_source_first(code, size):
    array = np.arange(size * size).reshape(size, size)
    tensor = sf.tensor(array)
    earlier = tensor + 1
    exec(code, {"x": tensor})
    np.testing.assert_array_equal(read(earlier), array + 1)
    exec(code, {"x": array})
    np.testing.assert_array_equal(read(tensor), array)


def test_out_and_data():
    x, out = sf.ones(2), sf.empty(0, dtype=sf.float64)
    assert sf.add(x, x, out=out) is out
    assert (out.tolist(), out.dtype) == ([2, 2], sf.float64)
    view = x[:]
    x.data = out
    out += 1
    assert (x.tolist(), view.tolist()) == ([3, 3], [1, 1])


def test_python_protocols():
    x = sf.tensor([[1, 2], [3, 4]])
    assert (len(x), [row.tolist() for row in x], 3 in x, 5 in x) == (2, x.tolist(), True, False)
    assert (int(x[0, 1]), float(x[1, 0]), complex(x[0, 0]), "abc"[x[0, 0]]) == (2, 3, 1, "b")
    assert {x: 1}[x] == 1
    assert (x == None, x != "x") == (False, True)  # noqa: E711
    x.note = "kept"
    assert x.contiguous().note == "kept"
    reference = weakref.ref(x)
    del x
    assert reference() is None


class Tagged(sf.Tensor):
    pass


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", CODES.values(), ids=str)
@pytest.mark.parametrize("part", ["x", "x.T[1:]", "x[1, 1]", "x[:0]"])
def test_copies_are_equal_and_independent(duplicate, dtype, part):
    x = eval(part, {"x": sf.arange(6).view(2, 3).to(dtype)}).as_subclass(Tagged)
    x.tag, values = "kept", x.tolist()
    made = duplicate(x)
    x.zero_()
    assert (type(made), made.tag, made.dtype, made.tolist()) == (Tagged, "kept", dtype, values)


def test_deepcopy_keeps_sharing_and_gradients():
    x = sf.ones(3, requires_grad=True)
    x.sum().backward()
    whole, part = copy.deepcopy([x, x.detach()[1:]])
    part.zero_()
    assert (whole.tolist(), whole.grad.tolist(), x.tolist()) == ([1, 0, 0], [1] * 3, [1] * 3)


def test_meta_tensors_have_shapes_and_gradients_but_no_memory():
    x = sf.ones(1 << 20, 1 << 20, device="meta", requires_grad=True)
    (x @ x).relu()[1:].sum().backward()
    assert (x.grad.shape, x.grad.is_meta) == (x.shape, True)
    with pytest.raises(sf.errors.Error, match="meta"):
        x[0, 0].item()

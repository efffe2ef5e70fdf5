"""`surefoot.testing`."""

import math
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot.testing import assert_allclose, assert_close, make_tensor

X = sf.tensor([[1.0, 2.0], [3.0, math.inf]])


@pytest.mark.parametrize(
    ("actual", "expected", "options", "message"),
    [
        (X + 1e-6, sf.nn.Parameter(X), {}, None),
        ({"a": [1.0, None, np.ones(2)]}, {"a": (1.0 + 1e-9, None, np.ones(2))}, {}, None),
        (X * math.nan, X * math.nan, {"equal_nan": True}, None),
        (X, X.double(), {"check_dtype": False}, None),
        (X + 0.5, X, {"rtol": 0, "atol": 0.5}, None),
        (X * math.nan, X * math.nan, {}, "Mismatched elements: 4 / 4 (100.0%)"),
        (X * 2, X, {}, "Greatest absolute difference: 3.0 at index (1, 0)"),
        (X.clamp(max=9), X, {}, "Mismatched elements: 1 / 4"),
        (sf.tensor([2**60 + 1]), sf.tensor([2**60]), {}, "Tensor-likes are not equal!"),
        (X, X.double(), {}, "attribute 'dtype'"),
        (X, X[0], {}, "attribute 'shape'"),
        (X, X.T.contiguous().T, {"check_stride": True}, "attribute 'stride()'"),
        ({"a": [1, 2]}, {"a": [1, 3]}, {}, "for item ['a'][1]"),
        ([1], [1, 2], {}, "length of the sequences"),
        ({"a": 1}, {"b": 1}, {}, "keys of the mappings"),
        (1.0, 2.0, {"msg": str.upper}, "SCALARS ARE NOT CLOSE"),
    ],
)
def test_assert_close(actual, expected, options, message):
    if message is None:
        assert assert_close(actual, expected, **options) is None
    else:
        with pytest.raises(AssertionError, match=re.escape(message)):
            assert_close(actual, expected, **options)


@pytest.mark.parametrize(
    ("dtype", "options", "low", "high"),
    [
        (sf.bool, {}, 0, 1),
        (sf.uint8, {"exclude_zero": True}, 1, 9),
        (sf.int8, {"low": 120, "high": 1000}, 120, 127),
        (sf.int64, {"noncontiguous": True}, -9, 9),
        (sf.float32, {"low": 1, "high": 2, "requires_grad": True}, 1, 2),
        (sf.float16, {"low": -math.inf, "high": math.inf}, -65504, 65504),
    ],
)
def test_make_tensor(dtype, options, low, high):
    sf.manual_seed(0)
    made = make_tensor((40, 50), dtype=dtype, device="cpu", **options)
    assert (made.shape, made.dtype) == ((40, 50), dtype)
    assert made.is_contiguous() != ("noncontiguous" in options)
    assert made.requires_grad == ("requires_grad" in options)
    assert [made.min().item(), made.max().item()] == pytest.approx([low, high], rel=0.01)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: assert_close(X, X, rtol=1), ValueError, "both rtol and atol"),
        (lambda: assert_close(X, 1.0), TypeError, "got Tensor and float"),
        (lambda: assert_allclose([1.0], [1.001]), AssertionError, "not close"),
        (lambda: make_tensor(2, dtype=sf.int8, device="cpu", low=200), ValueError, "less than"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=message):
        call()

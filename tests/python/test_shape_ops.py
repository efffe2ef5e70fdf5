"""Shapes, joining, indexing and creation: what replaying PyTorch's samples leaves out."""

import itertools
import math
import multiprocessing
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import errors
from surefoot import tensor as T

HUGE = 2**63 - 1


def grid(*shape):
    return sf.arange(float(math.prod(shape))).reshape(shape)


VALUES = [
    (lambda: grid(4).roll(HUGE), [1, 2, 3, 0]),
    (lambda: grid(4).roll((1, -HUGE - 1, 1), (0, 0, 0)), [2, 3, 0, 1]),
    (lambda: grid(2, 2).rot90(-HUGE), [[1, 3], [0, 2]]),
    (lambda: grid(3).unfold(0, 2, HUGE), [[0, 1]]),
    (lambda: sf.repeat_interleave(T([0, 2, 0, 1, 0])), [1, 1, 3]),
    (lambda: grid(2).repeat_interleave(T([2])), [0, 0, 1, 1]),
    (lambda: T(sf.zeros(2**57, 0).repeat_interleave(T([2]), 0).shape), [2**58, 0]),
    (lambda: sf.cat(grid(4).tensor_split([3, 1])), [0, 1, 2, 1, 2, 3]),
    (lambda: T(sf.broadcast_shapes(1, 3)), [3]),
    (lambda: T(sf.broadcast_shapes((1, 3))), [1, 3]),
    (lambda: sf.zeros(5, 2).fill_diagonal_(1, wrap=True), [[1, 0], [0, 1], [0, 0], [1, 0], [0, 1]]),
    (lambda: sf.zeros(2, 2, 2).fill_diagonal_(1).flatten(), [1, 0, 0, 0, 0, 0, 0, 1]),
    (lambda: grid(3).index_fill(0, T([-1]), 7), [0, 1, 7]),
    (lambda: grid(1, 3).take_along_dim(T([[-1], [0]]), 1), [[2], [0]]),
    (lambda: grid(3).scatter(0, T([2, 2]), 3, reduce="multiply"), [0, 1, 18]),
    (lambda: grid(3).scatter(0, T([2, 2]), T([1.0, 2.0]), reduce="add"), [0, 1, 5]),
    (lambda: T([[1j, 2]]).H.imag, [[-1], [0]]),
    (lambda: sf.logspace(0, 3, 4, dtype=sf.int64), [1, 10, 100, 1000]),
    (lambda: sf.arange(0.5, 3.5, out=sf.empty(0, dtype=sf.int64)), [0, 1, 2]),
    (lambda: sf.ones(2, out=sf.zeros(2, dtype=sf.bool)), [True, True]),
    (lambda: T(sf.empty(1, 2, 3, 4, memory_format=sf.channels_last).stride()), [24, 1, 8, 2]),
    (lambda: sf.nn.functional.pad(grid(1, 4), (2, -1), "circular"), [[1, 2, 0, 1, 2]]),
    (lambda: sf.batch_gather(grid(2, 2), T([1, 0])), [[2, 3], [0, 1]]),
    (lambda: sf.batch_gather(grid(2, 3, 1), T([[2], [0]])), [[[2]], [[3]]]),
    (lambda: sf.slice(grid(2, 5), [[None, None, None], (0, 5, 2)]), [[0, 2, 4], [5, 7, 9]]),
    (lambda: sf.slice(grid(4), [(None, 0, -2)]), [3, 1]),
    (lambda: sf.slice_update(grid(4), T([7, 8]), [(1, 3, 1)]), [0, 7, 8, 3]),
    (lambda: sf.broadcast_like(grid(2), grid(2, 2)), [[0, 1], [0, 1]]),
    (lambda: sf.broadcast_like(grid(2), grid(2, 2), [1]), [[0, 0], [1, 1]]),
    (lambda: sf.broadcast_like(grid(2, 1), grid(2, 2), broadcast_axes=[1]), [[0, 0], [1, 1]]),
    (lambda: sf.cast(T([1.5]), sf.int8), [1]),
    (lambda: sf.in_top_k(T([2, 1, 0]), grid(3, 3), 2), [True, True, False]),
    (lambda: sf.in_top_k(T([1, 0]), T([[1, 1], [1, math.nan]]), 1), [True, False]),
    (lambda: sf.nms(T([[0, 0, 2, 2], [0, 0, 2, 3], [0, 1, 2, 4.0]]), T([3, 2, 1.0]), 0.4), [0, 2]),
    (lambda: sf.nn.functional.nms(sf.ones(0, 4), sf.ones(0), 0.5), []),
    (lambda: grid(2, 2).t().resize_(3), [0, 1, 2]),
    (lambda: grid(3)[1:].resize_(2, 2), [[1, 2], [0, 0]]),
    (lambda: grid(4).as_strided_((2,), (2,), 1), [1, 3]),
    (lambda: sf.empty(0).set_(grid(6).untyped_storage(), 1, (2,), (3,)), [1, 4]),
    (lambda: sf.empty(0).set_(source=grid(3)[1:].storage()), [0, 1, 2]),
    (lambda: grid(2).set_(), []),
    (lambda: grid(2, 2).t().apply_(lambda x: x * x), [[0, 4], [1, 9]]),
    (lambda: sf.frombuffer(b"\0\0\1\0\2\0", dtype=sf.int16, offset=2), [1, 2]),
]


@pytest.mark.parametrize(("call", "expected"), VALUES)
def test_values(call, expected):
    assert call().tolist() == expected


@pytest.mark.parametrize(("n", "r"), [(0, 1), (1, 3), (5, 3), (4, 4), (40, 39)])
def test_combinations_match_itertools(n, r):
    assert sf.combinations(sf.arange(n), r).tolist() == [
        list(row) for row in itertools.combinations(range(n), r)
    ]
    assert sf.combinations(sf.arange(n % 7), r % 7, with_replacement=True).tolist() == [
        list(row) for row in itertools.combinations_with_replacement(range(n % 7), r % 7)
    ]


@pytest.mark.parametrize("length", [0, 1, 2, 9])
@pytest.mark.parametrize("beta", [0, 5, 20, 30, 600])
def test_windows_match_numpy(length, beta):
    for periodic in (False, True):
        span = length + (periodic and length > 1)
        kaiser = sf.kaiser_window(length, periodic, beta, dtype=sf.float64)
        np.testing.assert_allclose(kaiser.numpy(), np.kaiser(span, beta)[:length], rtol=1e-11)
        hann = sf.hann_window(length, periodic)
        np.testing.assert_allclose(hann.numpy(), np.hanning(span)[:length], atol=1e-7)


# Each gets a 2 by 3 float32 tensor, which it must leave as it was.
REFUSALS = [
    (lambda x: x.repeat_interleave(-1), "repeat_interleave: repeats must be at least 0, got -1"),
    (lambda x: x.repeat_interleave(T([1, -2]), 0), "repeats[1] must be at least 0, got -2"),
    (lambda x: x.repeat_interleave(T([HUGE, HUGE]), 0), "repeats must add up to less than 2**59"),
    (lambda x: x.repeat_interleave(HUGE), "repeat_interleave: a size must fit in 64 bits"),
    (lambda x: x.repeat_interleave(T([1, 2]), 0, output_size=9), "output_size must be 3"),
    (lambda x: x.repeat_interleave(T([1, 2]), 1), "repeats must be one count or a vector of 3"),
    (lambda x: x.repeat_interleave(T([2.0])), "repeats must have an integer dtype, got float32"),
    (lambda x: x.tile(-1), "tile: dims must be at least 0 in each dimension, got (-1,)"),
    (lambda x: x.roll(1, 2), "roll: dims must be in [-2, 1], got 2"),
    (lambda x: x.swapaxes(0, 2), "swapaxes: axis1 must be in [-2, 1], got 2"),
    (lambda x: x.unfold(1, 2, 0), "unfold: step must be at least 1, got 0"),
    (lambda x: x.unfold(1, 4, 1), "unfold: size must be in [0, 3], got 4"),
    (lambda x: x.tensor_split(HUGE), "tensor_split: there must be at most 4194304 pieces"),
    (lambda x: x.hsplit(2), "hsplit: sections must be a positive divisor of 3"),
    (lambda x: x[0].H, "H: input must have 2 dimensions, got shape (3,)"),
    (lambda x: x.diag_embed(-HUGE - 1), "diag_embed: -offset must fit in 64 bits"),
    (lambda x: sf.block_diag(x, x[None]), "block_diag: tensors[1] must have 0 to 2 dimensions"),
    (lambda x: sf.meshgrid(x[0], indexing="yx"), "meshgrid: indexing must be one of 'ij', 'xy'"),
    (lambda x: sf.cartesian_prod(x[0], x[0].int()), "cartesian_prod: tensors[1] must have the"),
    (lambda x: sf.combinations(sf.ones(999), 500), "the number of combinations must fit in 64"),
    (lambda x: sf.broadcast_shapes((2,), "a"), "broadcast_shapes: each shape must be an integer"),
    (lambda x: x.index_copy_(0, T([0, 2]), x), "index_copy_: index[1] must be in [0, 2), got 2"),
    (lambda x: x.index_fill_(0, T([0, -3]), 1), "index_fill_: index[1] must be in [-2, 2), got -3"),
    (lambda x: x.int().index_fill_(0, T([0]), 2**40), "index_fill_: value must"),
    (lambda x: x.scatter_(0, T([[0]]), 1, reduce="sum"), "scatter_: reduce must be one of 'add'"),
    (lambda x: x.scatter_reduce_(0, T([[1, 9]]), x, "amax"), "index[0, 1] must be in [0, 2)"),
    (lambda x: x.take_along_dim(T([6])), "take_along_dim: indices[0] must be in [-6, 6), got 6"),
    (lambda x: x[None].fill_diagonal_(1), "fill_diagonal_: input must be a matrix or have"),
    (lambda x: sf.batch_gather(x, T([[0], [3]])), "batch_gather: indices[1, 0] must be in [0, 3)"),
    (lambda x: sf.slice(x, [(0, 1, 0)]), "slice: the step of a slice must not be 0"),
    (lambda x: sf.slice(x, [(0, 1)]), "slice: slice_tup_list[0] must be a (start, stop, step)"),
    (lambda x: sf.slice_update(x, x, [(0, 1, 1)]), "slice_update: update must have shape (1, 3)"),
    (lambda x: sf.broadcast_like(x[0], x, [1]), "broadcast_like: input must have shape (2, 1) or"),
    (lambda x: sf.in_top_k(T([0, 3]), x, 1), "in_top_k: targets[1] must be in [0, 3), got 3"),
    (lambda x: sf.nms(x, x[0], 0.5), "nms: boxes must have shape (n, 4), got (2, 3)"),
    (lambda x: sf.hann_window(-1), "hann_window: window_length must be at least 0, got -1"),
    (lambda x: sf.kaiser_window(3, beta=math.nan), "kaiser_window: beta must be finite, got nan"),
    (lambda x: sf.frombuffer(bytes(4), dtype=sf.int16, count=3), "count must be in [0, 2]"),
    (lambda x: sf.frombuffer(bytes(4), dtype=sf.int8).zero_(), "must be writable"),
    (lambda x: x.resize_(-1), "resize_: size must be at least 0 in each dimension, got (-1,)"),
    (lambda x: x.share_memory_().resize_(7), "resize_: size must fit the 6 elements of a storage"),
    (lambda x: x.requires_grad_().resize_(6), "resize_: the tensor must not require grad"),
    (lambda x: x.as_strided_((7,), (1,)), "as_strided_: size (7,) with stride (1,)"),
    (lambda x: x.set_(x.storage(), 5, (2,)), "must stay within a storage of 6 elements"),
    (lambda x: x.set_(T([1])), "set_: source must have the dtype of input, float32, got int64"),
    (lambda x: x.apply_(str), "apply_: "),
    (lambda x: x.pin_memory(), "pin_memory: there must be a GPU"),
    (lambda x: x.record_stream(None), "record_stream: the tensor must be on a GPU"),
    (lambda x: x.type("surefoot.Float"), "type: dtype must be a type like 'surefoot.FloatTensor'"),
    (lambda x: x.new(-1), "new: size must be at least 0 in each dimension, got (-1,)"),
    (lambda x: sf.LongTensor(x), "LongTensor: the tensor must have dtype int64, got float32"),
]


@pytest.mark.parametrize(("call", "message"), REFUSALS)
def test_refusal_changes_nothing(call, message):
    x = grid(2, 3)
    with pytest.raises(errors.Error, match=re.escape(message)):
        call(x)
    assert x.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("call", "is_view"),
    [
        (lambda x: x.ravel(), True),
        (lambda x: x.swapdims(0, 1), True),
        (lambda x: x.H, True),
        (lambda x: x.unfold(1, 2, 1), True),
        (lambda x: x.tensor_split(2, 1)[1], True),
        (lambda x: x.vsplit([1])[1], True),
        (lambda x: sf.atleast_3d(x), True),
        (lambda x: sf.meshgrid(x[0], x[1])[1], True),
        (lambda x: sf.broadcast_tensors(x, sf.ones(2, 1, 1))[0], True),
        (lambda x: sf.slice(x, [(0, 1, 1)]), True),
        (lambda x: sf.empty(0).set_(x), True),
        (lambda x: x.new(x), True),
        (lambda x: x[:, 0].ravel(), False),
        (lambda x: x.roll(0), False),
        (lambda x: x.rot90(4), False),
        (lambda x: x.tile(1), False),
        (lambda x: x.repeat_interleave(1), False),
        (lambda x: x.diag(), False),
        (lambda x: sf.hstack([x]), False),
        (lambda x: sf.block_diag(x), False),
        (lambda x: sf.broadcast_like(x, x), False),
    ],
)
def test_which_results_are_views(call, is_view):
    x = sf.zeros(2, 3)
    result = call(x)
    x += 1
    assert bool(result.any()) is is_view


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("scatter", (0, T([[1, 0, 1]]), 9)),
        ("scatter_add", (0, T([[1, 0, 1]]), grid(1, 3))),
        ("scatter_reduce", (1, T([[1, 1], [0, 2]]), grid(2, 2), "mean")),
        ("index_add", (0, T([1]), grid(1, 3))),
        ("index_copy", (1, T([2]), grid(2, 1))),
        ("index_fill", (1, T([2, 0]), T(8))),
    ],
)
def test_in_place_and_out_forms_agree(name, args):
    x = grid(2, 3)
    expected = getattr(x, name)(*args).tolist()
    out = sf.empty(0)
    assert getattr(sf, name)(x, *args, out=out) is out
    assert out.tolist() == expected != x.tolist() == grid(2, 3).tolist()

    base = sf.stack([x, x], -1)
    view = base[..., 1]
    assert getattr(view, name + "_")(*args) is view
    assert [part.tolist() for part in base.unbind(-1)] == [x.tolist(), expected]


def scatter_reduce(reduce, include_self):
    index = T([[1, 1, 0], [1, 2, 0], [1, 2, 0]])
    return lambda x: x.scatter_reduce(0, index, x.cos() + 1, reduce, include_self=include_self)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.unfold(1, 2, 1),
        lambda x: x.roll(2).rot90(),
        lambda x: x.repeat_interleave(T([2, 0, 1]), 1).tile(2),
        lambda x: sf.cat(x.tensor_split([2, 1])),
        lambda x: sf.block_diag(x, x[0], x.trace()),
        lambda x: x.diag_embed(1, 2, 0),
        lambda x: sf.cartesian_prod(x[0], x[1]),
        lambda x: sf.combinations(x[0], 2, True),
        lambda x: x.clone().fill_diagonal_(2),
        lambda x: x.index_fill(1, T([0, 0, 2]), x[1, 1]),
        lambda x: x.index_copy(0, T([2]), x[:1] * 2),
        lambda x: sf.batch_gather(x, T([[0, 0], [1, 2], [2, 1]])),
        lambda x: sf.slice_update(x.clone(), x[:1], [(2, 3, 1)]),
        lambda x: x.clone().as_strided_((2, 2), (1, 1)),
        *itertools.starmap(
            scatter_reduce, itertools.product(["sum", "prod", "mean", "amax", "amin"], [1, 0])
        ),
    ],
)
def test_first_and_second_derivatives(call):
    def loss_and_slope(point):
        x = T(point, requires_grad=True)
        loss = call(x).sin().sum()
        return x, loss, sf.autograd.grad(loss, x, create_graph=True)[0]

    point, direction = np.random.default_rng(0).uniform(0.5, 2, (2, 3, 3))
    x, _, slope = loss_and_slope(point)
    along = (slope * T(direction)).sum()
    (curvature,) = sf.autograd.grad(along, x)
    ahead, behind = (loss_and_slope(point + step * direction) for step in (1e-6, -1e-6))
    assert along.item() == pytest.approx((ahead[1] - behind[1]).item() / 2e-6, abs=1e-6)
    estimate = (ahead[2] - behind[2]).detach().numpy() / 2e-6
    np.testing.assert_allclose(curvature.numpy(), estimate, atol=1e-5)


def test_tied_extremes_share_the_gradient_equally():
    x, src = sf.ones(2, requires_grad=True), sf.ones(3, requires_grad=True)
    x.scatter_reduce(0, T([0, 0, 0]), src, "amax").sum().backward()
    assert (x.grad.tolist(), src.grad.tolist()) == ([0.25, 1], [0.25] * 3)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_write_to_shared_memory():
    x = grid(2, 2) + 1
    row, copy, array = x[1], x.clone(), x.numpy()
    assert not x.is_shared()
    assert x.share_memory_().share_memory_() is x
    assert (row.is_shared(), copy.is_shared(), x.clone().is_shared()) == (True, False, False)
    doubled = x * 2

    child = multiprocessing.get_context("fork").Process(target=x.mul_, args=(10,))
    child.start()
    child.join()
    assert row.tolist() == [30, 40]
    assert copy.tolist() == array.tolist() == (doubled / 2).tolist() == [[1, 2], [3, 4]]


def test_storage_is_that_of_all_views():
    x = grid(2, 3)
    storage = x[1].storage()
    storage[0] = 7
    assert (list(storage), x[0, 0].item()) == ([7, 1, 2, 3, 4, 5], 7)
    assert x.untyped_storage().nbytes() == len(storage.untyped()) == 24
    assert x[1].untyped_storage().data_ptr() == x.data_ptr() != storage.clone().data_ptr()


def test_frombuffer_shares_memory():
    buffer = bytearray(3)
    sf.frombuffer(buffer, dtype=sf.uint8, count=1, offset=1).fill_(5)
    assert list(buffer) == [0, 5, 0]


def test_legacy_types():
    x = sf.LongTensor([1, 2])
    assert (type(x), x.dtype, x.type()) == (sf.Tensor, sf.int64, "surefoot.LongTensor")
    assert (isinstance(x, sf.LongTensor), isinstance(x, sf.FloatTensor)) == (True, False)
    assert sf.FloatTensor(2, 3).shape == x.new(sf.Size([2, 3])).shape == (2, 3)
    assert x.type(sf.BoolTensor).dtype is x.type("torch.BoolTensor").dtype is sf.bool
    assert (x.new([1.5]).tolist(), x.get_device(), x.is_pinned()) == ([1], -1, False)

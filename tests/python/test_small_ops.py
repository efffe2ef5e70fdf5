"""The short cuts for small tensors, modules and optimizers behave as the general ways do."""

import gc
import inspect
import weakref

import numpy as np
import pytest

import surefoot as sf
from harness import read

COPIES = 4100  # of a tensor, which together are too many for any short cut

FORMULAS = {
    "add": lambda a, b: a + b,
    "scalars": lambda a, b: sf.add(a, b, alpha=3) * 2,
    "compare": lambda a, b: a > b,
    "select": lambda a, b: sf.where(a > 0, a, b),
    "long": lambda a, b: sf.nn.functional.mish(a.to(sf.promote_types(a.dtype, sf.half))) / b,
    "cast": lambda a, b: a.to(sf.int16) + b.bool(),
}
# How to cut two operands from the last three dimensions of (..., 4, 5, 6).
OPERANDS = {
    "same": (np.s_[...], np.s_[...]),
    "one element": (np.s_[..., 1:2, 2:3, 3:4], np.s_[..., 1:2, 0:1, 3:4]),
    "number": (np.s_[...], np.s_[..., 1:2, 2:3, 3:4]),
    "row": (np.s_[...], np.s_[..., 1:2, 2:3, :]),
    "column": (np.s_[..., 3:4], np.s_[...]),
    "outer": (np.s_[..., :1, :, :1], np.s_[..., 2:3, 1:2, :]),
    "three axes": (np.s_[...], np.s_[..., 2:3, :]),
    "stepped": (np.s_[..., ::2], np.s_[..., 1::2]),
    "offset": (np.s_[..., 1:3, :, :], np.s_[..., 2:, :, :]),
    "gaps": (np.s_[..., 1:4], np.s_[..., 2:5]),
}


def sample(seed, dtype, *shape):
    return sf.tensor(np.random.default_rng(seed).standard_normal(shape) * 4).to(dtype)


def assert_same_bits(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(read(got.double()), read(expected.double()))


@pytest.mark.parametrize("dtype", [sf.float32, sf.float64, sf.bfloat16, sf.int8, sf.int64], ids=str)
@pytest.mark.parametrize("cuts", OPERANDS.values(), ids=OPERANDS)
def test_a_small_map_gives_the_bits_of_a_large_one(dtype, cuts):
    a, b = (sample(seed, dtype, 4, 5, 6)[cut] for seed, cut in enumerate(cuts))
    for formula in FORMULAS.values():
        copies = COPIES // sf.broadcast_shapes(a.shape, b.shape).numel() + 1
        large = formula(a.expand(copies, *a.shape), b.expand(copies, *b.shape))
        assert_same_bits(formula(a, b), large[-1])


@pytest.mark.parametrize("dtype", [sf.float32, sf.float16], ids=str)
@pytest.mark.parametrize("shape", [(1, 4096), (3, 1025), (2, 513), (100, 37), (2048, 2), (511, 1)])
def test_a_map_of_several_tiles(dtype, shape):
    x, row, column = (sample(0, dtype, *s) for s in (shape, shape[1:], (shape[0], 1)))
    assert_same_bits(x + row, sf.tensor(read(x) + read(row)))
    assert_same_bits(column * x, sf.tensor(read(column) * read(x)))
    assert_same_bits(x * 0.5, sf.tensor(read(x) / 2))
    assert_same_bits(sf.full(shape, 3, dtype=dtype), sf.tensor(np.full_like(read(x), 3)))


def test_a_small_result_lies_as_its_first_operand_does():
    x = sample(0, sf.float32, 3, 3)
    assert [t.stride() for t in (x.t() + x, x + x.t(), x[0] + x.t())] == [(1, 3), (3, 1), (1, 3)]
    np.testing.assert_array_equal(read(x + x.t()), read(x) + read(x).T)


@pytest.mark.parametrize("dims", [(0,), (1,), (2,), (3,), (0, 2), (1, 2), (0, 3), (1, 2, 3)])
def test_small_sums(dims):
    x = sample(0, sf.int64, 3, 1, 4, 5)
    np.testing.assert_array_equal(read(x.sum(dims)), read(x).sum(dims))


@pytest.mark.parametrize("length", [1, 2, 7, 33, 512, 513])
def test_a_short_row_is_summed_as_in_a_large_tensor(length):
    x = sample(0, sf.float32, COPIES // length + 2, length)
    assert_same_bits(x[1:3].sum(1), x.sum(1)[1:3])


@pytest.mark.parametrize("cuts", OPERANDS.values(), ids=OPERANDS)
def test_small_writes_to_a_part(cuts):
    x, y = sample(0, sf.int16, 4, 5, 6), sample(1, sf.int16, 4, 5, 6)
    for cut in cuts:
        expected = read(x)
        x[cut] = y[cut] + 1
        expected[cut] = read(y)[cut] + 1
        np.testing.assert_array_equal(read(x), expected)


def test_small_writes_leave_clones_alone_and_reach_arrays():
    x = sf.arange(6.0)
    before = x.clone()
    x[1:3] = sf.tensor([7.0, 8.0])
    array = x.numpy()
    x.mul_(2)
    x[4:] = sf.from_numpy(array[3:5])
    assert array.tolist() == [0, 14, 16, 6, 6, 8]
    assert before.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_new_tensor_inherits_nothing_from_a_dead_one():
    old = sf.ones(1, requires_grad=True) * 1
    old.note, old.grad = "kept", sf.ones(1)
    died = []
    reference = weakref.ref(old, died.append)
    del old
    new = sf.ones(1) + 1
    assert (died, reference(), vars(new), new.grad) == ([reference], None, {}, None)
    assert weakref.getweakrefcount(new) == 0


def test_a_tensor_in_a_cycle_is_collected():
    x = sf.ones(1)
    x.itself = x
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_a_finalizer_runs_once():
    class Noted(sf.Tensor):
        def __del__(self):
            seen.append(self.note)

    seen = []
    Noted(1).note = "subclass"
    sf.Tensor.__del__ = lambda self: seen.extend(vars(self).values())
    try:
        sf.ones(1).note = "first"
        sf.ones(1).note = "second"
    finally:
        del sf.Tensor.__del__
    assert seen == ["subclass", "first", "second"]


def test_an_accumulator_gives_its_leaf():
    x = sf.ones(1, requires_grad=True)
    node = (x * 2).grad_fn
    x._grad = sf.ones(1)
    assert node.next_functions[0][0].variable._grad is x.grad
    assert not hasattr(node, "variable")


def test_size_items():
    size = sf.ones(2, 3, 4).shape
    assert (size[-1], size.__getitem__(0), size[1:], type(size[::2])) == (4, 2, (3, 4), sf.Size)
    assert hash(size) == hash((2, 3, 4))
    with pytest.raises(IndexError):
        size[3]


def test_a_module_call_notices_changes():
    module, x = sf.nn.Identity(), sf.ones(1)
    assert module(input=x) is x
    module.forward = lambda x: x + 1
    assert module(x).item() == 2
    with module.register_forward_hook(lambda _, __, y: y * 5):
        assert module(x).item() == 10
    with sf.nn.modules.module.register_module_forward_pre_hook(lambda _, args: args[0] * 3):
        assert module(x).item() == 4
    assert module(x).item() == 2
    assert str(inspect.signature(module)) == "(*args, **kwargs)"
    module.forward = module
    with pytest.raises(RecursionError):
        module(x)


@pytest.mark.parametrize(
    ("name", "value"), [("lr", -1.0), ("lr", float("nan")), ("eps", -1), ("betas", (0.9, 1.0))]
)
def test_an_option_that_goes_wrong_between_steps_is_refused(name, value):
    parameter = sf.ones(2, requires_grad=True)
    parameter.grad = sf.ones(2)
    optimizer = sf.optim.Adam([parameter])
    optimizer.step()
    optimizer.step()
    optimizer.param_groups[0][name] = value
    for _ in range(2):
        with pytest.raises(ValueError, match=f"Adam: {name} must"):
            optimizer.step()
    assert optimizer.state[parameter]["step"] == 2


def test_a_tensor_option_is_checked_at_every_step():
    lr = sf.tensor(0.1)
    optimizer = sf.optim.SGD([sf.ones(2, requires_grad=True)], lr)
    optimizer.step()
    lr.neg_()
    with pytest.raises(ValueError, match="SGD: lr must"):
        optimizer.step()

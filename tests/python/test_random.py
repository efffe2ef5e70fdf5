"""Seeded generators and the distributions."""

import copy
import math
import pickle

import numpy as np
import pytest

import surefoot as sf
from harness import engine, python, read

N = 100_003
DRAWS = [
    # code, mean, variance, least, greatest
    ("sf.rand(N)", 1 / 2, 1 / 12, 0, 1 - 2**-24),
    ("sf.rand(N, dtype=sf.float64)", 1 / 2, 1 / 12, 0, 1),
    ("sf.rand(N, dtype=sf.float16)", 1 / 2, 1 / 12, 0, 1 - 2**-11),
    ("sf.rand(N, dtype=sf.bfloat16)", 1 / 2, 1 / 12, 0, 1 - 2**-8),
    ("sf.randn(N)", 0, 1, -7, 7),
    ("sf.randn(N, dtype=sf.float64)", 0, 1, -7, 7),
    ("sf.randn(N, dtype=sf.complex64).imag", 0, 1 / 2, -7, 7),
    ("sf.randint(-2, 4, (N,))", 1 / 2, 35 / 12, -2, 3),
    ("sf.randint(-3 << 61, 3 << 61, (N,)) / 2.0**61", 0, 3, -3, 3),
    ("sf.randperm(N) / N", 1 / 2, 1 / 12, 0, 1),
    ("sf.empty(N).uniform_(2, 8)", 5, 3, 2, 8),
    ("sf.empty(N, 2)[:, 1].normal_(3, 2)", 3, 4, -11, 17),
    ("sf.full((N,), 0.25).bernoulli()", 1 / 4, 3 / 16, 0, 1),
    ("sf.nn.functional.dropout(sf.ones(N), 0.75)", 1, 3, 0, 4),
]


def draw(code, seed=0):
    sf.manual_seed(seed)
    return read(eval(code).double())


@pytest.mark.parametrize(("code", "mean", "variance", "least", "greatest"), DRAWS)
def test_distributions(code, mean, variance, least, greatest):
    sample = draw(code)
    assert least <= sample.min() <= sample.max() <= greatest
    assert sample.mean() == pytest.approx(mean, abs=5 * math.sqrt(variance / N))
    assert sample.var() == pytest.approx(variance, rel=0.03)
    following = read(eval(code).double())
    for other in np.roll(sample, 1), following, draw(code, 1), np.roll(draw(code, 1), 1):
        assert abs(np.corrcoef(sample, other)[0, 1]) < 5 / math.sqrt(N)


@pytest.mark.parametrize("code", [row[0] for row in DRAWS])
def test_numbers_depend_on_the_seed_alone(code):
    with engine(fusion=False, threads=1):
        expected = draw(code)
    with engine(fusion=True, threads=3):
        np.testing.assert_array_equal(draw(code), expected)


def test_a_deferred_draw_keeps_its_numbers():
    expected = draw("sf.rand(N)").astype("float32")
    sf.manual_seed(0)
    pending = sf.rand(N)
    sf.manual_seed(1)
    assert pending[77].item() == expected[77]
    np.testing.assert_array_equal(read(pending[5::3] * 1), expected[5::3])
    np.testing.assert_array_equal(read(pending), expected)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda generator: pickle.loads(pickle.dumps(generator)),
        lambda generator: sf.Generator().set_state(generator.get_state()),
    ],
)
def test_a_generator_resumes_from_its_state_and_leaves_the_default_alone(duplicate):
    default = sf.get_rng_state()
    generator = sf.Generator().manual_seed(-1)
    sf.rand(3, generator=generator)
    twin = duplicate(generator)
    assert sf.equal(sf.randn(5, generator=generator), sf.randn(5, generator=twin))
    assert twin.initial_seed() == 2**64 - 1
    assert sf.equal(sf.get_rng_state(), default)


def test_randperm_is_a_permutation():
    assert sf.equal(sf.randperm(N).sort().values, sf.arange(N))


def test_a_seed_gives_the_same_numbers_in_another_process():
    printed = python("import surefoot as sf; sf.manual_seed(5); print(sf.randn(3).tolist())")
    assert printed == str(draw("sf.randn(3)", 5).tolist())


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("sf.manual_seed(2**64)", OverflowError),
        ("sf.manual_seed('1')", TypeError),
        ("sf.set_rng_state(sf.zeros(3, dtype=sf.uint8))", ValueError),
        ("sf.rand(-1)", ValueError),
        ("sf.rand(2, dtype=sf.int64)", TypeError),
        ("sf.randint(3, 3, (2,))", ValueError),
        ("sf.zeros(2).normal_(0, -1)", ValueError),
        ("sf.tensor([0.5, 1.5]).bernoulli()", ValueError),
    ],
)
def test_a_refused_draw_does_not_advance_the_generator(code, kind):
    state = sf.get_rng_state()
    with pytest.raises(kind):
        eval(code)
    assert sf.equal(sf.get_rng_state(), state)

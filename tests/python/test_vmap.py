"""`vmap`, and `fork_rng`."""

import pytest

import surefoot as sf

X = sf.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (lambda: sf.vmap(sf.dot)(X, X), [5, 50]),
        (lambda: sf.vmap(sf.dot, (1, None))(X, X[:, 1]), [12, 17, 22]),
        (lambda: sf.vmap(sf.neg, out_dims=-1)(X), (-X.T).tolist()),
        (lambda: sf.vmap(sf.vmap(sf.mul))(X, X), (X * X).tolist()),
        (lambda: sf.vmap(sf.mul)(X, other=2), (2 * X).tolist()),
        (
            lambda: sf.vmap(lambda d: d["x"] * d["k"], ({"x": 0, "k": None},))({"k": 0, "x": X[0]}),
            [0] * 3,
        ),
        (lambda: sf.vmap(lambda x: {"top": x.max(0)})(X)["top"].values, [2, 5]),
        (lambda: sf.vmap(lambda x: (x, X[0]), out_dims=(0, None))(X)[1], [0, 1, 2]),
    ],
)
def test_maps(call, want):
    assert call().tolist() == want


def test_gradients_and_empty_batches():
    x = X.clone().requires_grad_()
    sf.vmap(sf.dot)(x, x).sum().backward()
    assert x.grad.equal(2 * X)
    assert sf.vmap(sf.outer)(X[:0], X[:0]).shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: sf.vmap(3), TypeError, "func must be callable"),
        (lambda: sf.vmap(sf.neg, chunk_size=0), ValueError, "chunk_size must be at least 1"),
        (lambda: sf.vmap(sf.neg, 2)(X), IndexError, "in_dims must be in"),
        (lambda: sf.vmap(sf.neg, (0, 0))(X), ValueError, "in_dims must have an entry"),
        (lambda: sf.vmap(sf.add)(X, X.T), ValueError, "in_dims must name .* all of one size"),
        (lambda: sf.vmap(sf.add)(X, 1), TypeError, "an input .* must be a tensor, got int"),
        (lambda: sf.vmap(sf.nonzero)(X), ValueError, "func must return one shape"),
        (lambda: sf.vmap(sf.neg, out_dims=None)(X), ValueError, "a result .* must not vary"),
        (lambda: sf.vmap(sf.rand_like)(X), ValueError, "randomness must be 'same' or"),
    ],
)
def test_refuses(call, kind, message):
    with pytest.raises(kind, match=f"^vmap: {message}"):
        call()


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_randomness(randomness):
    mapped = sf.vmap(sf.rand_like, randomness=randomness)
    first = mapped(X)
    assert first[0].equal(first[1]) == (randomness == "same")
    assert not mapped(X).equal(first)


@pytest.mark.parametrize("enabled", [True, False])
def test_fork_rng(enabled):
    with sf.random.fork_rng([], enabled):
        inside = sf.rand(4)
    assert sf.rand(4).equal(inside) == enabled
    with pytest.raises(ValueError, match="fork_rng: devices must all be available, got 0"):
        sf.random.fork_rng([0])

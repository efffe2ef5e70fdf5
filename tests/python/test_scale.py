"""What only shows at large sizes: sums that drift, and temporaries that grow too fast."""

import pytest

import surefoot as sf
import surefoot.nn.functional as F

N = 3_000_000


def table_gradient(values, labels):
    table = sf.zeros(4, 1, requires_grad=True)
    F.embedding(labels, table).backward(values[:, None])
    return table.grad[0]


def kernel_gradient(values, labels):
    weight = sf.ones(1, 1, 1, requires_grad=True)
    F.conv1d(values.view(1, 1, -1), weight).sum().backward()
    return weight.grad


@pytest.mark.parametrize(
    "total",
    [
        lambda x, i: x.sum(),
        lambda x, i: x.mean() * N,
        lambda x, i: x.view(-1, 2).sum(0).sum(),
        lambda x, i: x.cumsum(0)[-1],
        lambda x, i: x.norm(1),
        lambda x, i: x.dot(sf.ones(N)),
        lambda x, i: (x.expand(8, N) @ sf.ones(N, 8))[0, 0],
        lambda x, i: sf.zeros(4).index_add(0, i, x)[0],
        lambda x, i: sf.zeros(4).scatter_add(0, i, x)[0],
        lambda x, i: sf.zeros(4).scatter_reduce(0, i, x, "sum")[0],
        lambda x, i: sf.zeros(4).index_put((i,), x, accumulate=True)[0],
        lambda x, i: sf.bincount(i, x),
        lambda x, i: F.avg_pool1d(x[None], N) * N,
        lambda x, i: F.l1_loss(x, sf.zeros(N), reduction="sum"),
        table_gradient,
        kernel_gradient,
    ],
)
def test_float32_sums_of_millions_do_not_drift(total):
    got = total(sf.full((N,), 0.7), sf.zeros(N, dtype=sf.int64))
    assert got.dtype == sf.float32
    assert got.item() == pytest.approx(0.7 * N, rel=2e-5)


def embedding_backward(values, labels):
    table = sf.zeros(len(labels), 2, requires_grad=True)
    F.embedding(labels, table).sum().backward()
    return table.grad


@pytest.mark.parametrize(
    "op",
    [
        lambda x, i: x.sort().values,
        lambda x, i: x.topk(len(x) // 2).values,
        lambda x, i: i.unique(return_inverse=True, return_counts=True)[1],
        lambda x, i: sf.bincount(i),
        lambda x, i: x.cumsum(0),
        lambda x, i: x.cumprod(0),
        lambda x, i: x.median(),
        lambda x, i: i.mode().values,
        lambda x, i: x.quantile(0.3),
        lambda x, i: sf.searchsorted(x.sort().values, x),
        lambda x, i: sf.isin(i, i + 1),
        lambda x, i: x.repeat_interleave(i % 3),
        lambda x, i: sf.multinomial(x, len(x), replacement=True),
        embedding_backward,
    ],
)
def test_memory_grows_with_the_input(op):
    """With fusion off, every temporary takes its full size."""

    def peak(size):
        values, labels = sf.rand(size), sf.randint(size, (size,))
        sf.memory.reset_peak()
        before = sf.memory.stats()["allocated_bytes"]
        op(values, labels)
        return sf.memory.stats()["peak_allocated_bytes"] - before

    fusion = sf.get_fusion()
    sf.set_fusion(False)
    try:
        assert peak(200_000) <= 13 * peak(20_000)
    finally:
        sf.set_fusion(fusion)

"""Ops on global tensors give what one process computes, in every layout."""

import pytest

import ranks
import surefoot as sf
import surefoot.nn.functional as F
from spreading import B, P, S, bytes_sent, check_op, everyone, labels, numbers, spread

row = ranks.World(__file__, 3)
mesh = ranks.World(__file__, 4)


def written(change):
    """The tensor after an in-place `change` of a copy."""

    def function(x, *others):
        copy = x.clone()
        change(copy, *others)
        return copy

    return function


def view_then_write(x):
    base = x.clone()
    row, flat = base[1], base.view(-1)
    base.mul_(3)
    flat[::2].add_(1)
    return row * 1, flat * 1, base


def running(x, weight):
    mean, variance = weight.detach() * 0, weight.detach() * 0 + 1
    return F.batch_norm(x, mean, variance, weight, weight, True, 0.3), mean, variance


def renormed(indices, weight):
    table = weight.detach().clone().requires_grad_()
    return F.embedding(indices, table, max_norm=0.5).detach(), table.detach()


def into_out(x, y):
    fitting, empty = x.detach().clone(), y.new_empty(0)
    sf.add(x.detach(), y.detach(), out=fitting)
    sf.mul(x.detach(), y.detach(), out=empty)
    return fitting, empty


def second_derivative(x, w):
    (slope,) = sf.autograd.grad((x @ w).tanh().sum(), x, create_graph=True)
    return slope


class Cube(sf.autograd.Function):
    @staticmethod
    def forward(ctx, x, y):
        ctx.save_for_backward(x, y)
        return x**3 * y, x.sum(0)

    @staticmethod
    def backward(ctx, first, second):
        x, y = ctx.saved_tensors
        return 3 * x * x * y * first + second, (x**3 * first).sum(0)


def checkpointed(x, w):
    segment = lambda x: F.dropout(x @ w, 0.3).softmax(0)  # noqa: E731
    return sf.utils.checkpoint.checkpoint(segment, x, use_reentrant=False)


M, V, IMAGES, HEADS = (5, 4), (4,), (4, 3, 4, 4), (3, 4, 2, 2)
CLASSES = labels(4, 5)

# A shape stands for random numbers that require a gradient.
OPS = {
    "add": (lambda x, y: x + 2 * y, M, V),
    "sub": (lambda x, y: (x - y, 1 - x, x + sf.tensor(2.0)), M, (5, 1)),
    "mul and div": (lambda x, y: (x * y, x / y, 2 / x, -x), M, M),
    "empty parts": (lambda x, y: ((x * y).relu(), x.sum(0), x.mean(0), x.t()), (2, 1), (1,)),
    "where": (lambda x, y: (sf.where(x > 0, x, y), sf.max(x, y), x.floor().long()), M, V),
    "matmul": (sf.matmul, M, (4, 7)),
    "vectors": (lambda x, v: (x @ v, v @ x.T, v.dot(v), x.mv(v)), M, V),
    "batched matmul": (sf.matmul, (3, 5, 4), (1, 4, 3)),
    "bmm": (lambda x, y: sf.baddbmm(x.bmm(y), x, y, beta=2), (3, 2, 4), (3, 4, 2)),
    "linear": (F.linear, M, (3, 4), (3,)),
    "addmm": (lambda x, w, b: sf.addmm(b, x, w, beta=2, alpha=3), M, (4, 3), (3,)),
    "einsum": (lambda x, y: sf.einsum("...ik,kj->...ji", x, y), (3, 3, 4), (4, 3)),
    "sums": (lambda x: (x.sum(), x.mean(), x.sum(1), x.mean((0, 2), keepdim=True)), (5, 3, 4)),
    "extremes": (lambda x: (x.max(), *x.min(0), x.amax(1), x.argmax(1)), M),
    "two stages": (lambda x: (x.norm(), x.norm(1, 0), x.detach().max(), (x > 1).any(0)), M),
    "moments": (lambda x: (x.var(0), x.std(), x.logsumexp(-1), x.detach().logsumexp(0)), M),
    "lines": (lambda x: (x.softmax(0), x.log_softmax(-1), x.cumsum(1), *x.topk(2)), M),
    "order": (lambda x: (x.flip(0), x.roll(1, 1), x.tril(), x.sort(0)[0]), (3, 4, 3)),
    "reshape": (lambda x: (x.view(12, 4), x.reshape(3, 2, 8), x.flatten(), x[None]), (6, 2, 4)),
    "uneven reshape": (lambda x: (x.view(-1), x.unflatten(1, (2, 2)), x.T.reshape(2, 10)), M),
    "permute": (lambda x: (x.permute(2, 0, 1), x.mT.contiguous(), x.movedim(0, -1)), (5, 3, 4)),
    "expand": (lambda x: (x.expand(2, 5, 3), x.repeat(2, 1, 3), x.squeeze(1)), (5, 1)),
    "cuts": (lambda x: (*x.chunk(2), *x.split([1, 3], 1), x.unbind(1)[2], x.narrow(0, 1, 2)), M),
    "joins": (lambda x, y: (sf.cat([x, y]), sf.cat([x, y], -1), sf.stack([x, y], 1)), M, M),
    "slices": (lambda x: (x[1], x[:, 1:3], x[..., -1], x[:9, None, ::2], x[[0, 2]]), M),
    "by index": (lambda x, i: (x.gather(1, i[:, None]), x[i], x.index_select(1, i)), M, CLASSES),
    "layer norm": (lambda x, w: (F.layer_norm(x, V, w, w), F.rms_norm(x, V, w)), (3, 3, 4), V),
    "batch norm": (running, (5, 3, 3), (3,)),
    "other norms": (
        lambda x, w: (F.group_norm(x, 1, w), F.batch_norm(x, w.detach(), w.detach() ** 2, w)),
        IMAGES,
        (3,),
    ),
    "convolution": (lambda x, w, b: F.conv2d(x, w, b, padding=1), IMAGES, (3, 3, 2, 2), (3,)),
    "grouped": (
        lambda x, w: (F.conv1d(x, w, groups=3), F.conv_transpose1d(x, w)),
        (3, 3, 4),
        (3, 1, 2),
    ),
    "pooling": (
        lambda x: (F.max_pool2d(x, 2), F.adaptive_avg_pool2d(x, 1), F.pad(x, (1, 1))),
        IMAGES,
    ),
    "embedding": (
        lambda i, w: (F.embedding(i, w, padding_idx=2), F.one_hot(i, 7)),
        labels(7, 4, 3),
        (7, 3),
    ),
    "attention": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k * 2, is_causal=True),
        HEADS,
        HEADS,
    ),
    "masked attention": (lambda q, m: F.scaled_dot_product_attention(q, q, q, m), HEADS, (4, 2, 2)),
    "attention dropout": (
        lambda q: F.scaled_dot_product_attention(q, q, q, None, 0.4, True),
        HEADS,
    ),
    "cross entropy": (
        lambda x, t: (F.cross_entropy(x, t, ignore_index=2), F.nll_loss(x, t, reduction="sum")),
        M,
        CLASSES,
    ),
    "weighted classes": (
        lambda x, t, w: F.cross_entropy(x, t, w.detach().abs(), label_smoothing=0.1),
        M,
        CLASSES,
        V,
    ),
    "soft targets": (
        lambda x, t: (
            F.cross_entropy(x, t.softmax(1)),
            F.kl_div(x, t.exp(), reduction="batchmean"),
        ),
        M,
        M,
    ),
    "pointwise losses": (
        lambda x, t: (
            F.mse_loss(x, t),
            F.l1_loss(x, t, weight=t.detach().abs()),
            F.binary_cross_entropy_with_logits(x, t),
        ),
        M,
        M,
    ),
    "random": (lambda x: (F.dropout(x, 0.4), sf.randn_like(x), x.detach().clone().uniform_()), M),
    "in place": (written(lambda x, y: x.add_(y).mul_(y.detach()).add_(1).relu_()), M, V),
    "assignment": (written(lambda x, y: (x.__setitem__(1, y), x.__setitem__((..., 0), 2))), M, V),
    "masked assignment": (written(lambda x: x.__setitem__(x > 0, 0.5)), M),
    "write through views": (
        written(lambda x, y: (x.T[1:3].T[2:].mul_(2), x.diagonal().copy_(y))),
        M,
        V,
    ),
    "a tensor as an index": (written(lambda x, i: x[i[0]].mul_(2)), M, CLASSES),
    "renormed embedding": (renormed, labels(7, 4), (7, 3)),
    "other spellings": (lambda x: (sf.dropout(x, 0.5, True), sf.linalg.norm(x, 1, 0)), M),
    "views see writes": (view_then_write, M),
    "out": (into_out, M, V),
    "no rule": (lambda x: (x.trace(), sf.linalg.inv(x[:4]), x.median(), x.cummax(0)[0]), M),
    "shapes from data": (lambda x: (x[x > 0], (x > 0).nonzero(), x.detach().round().unique()), M),
    "second derivative": (second_derivative, M, (4, 3)),
    "custom function": (lambda x, y: Cube.apply(x, y)[0], M, V),
    "checkpoint": (checkpointed, M, (4, 3)),
}


def check(name, placement, most):
    function, *given = OPS[name]
    inputs = [numbers(*x, seed=i) if isinstance(x, tuple) else x for i, x in enumerate(given)]
    check_op(function, inputs, placement, most)


@row.cases([(name,) for name in OPS])
def test_on_three_ranks(name):
    check(name, everyone(), 16)


@row.cases([(name,) for name in OPS])
def test_with_a_rank_outside(name):
    check(name, sf.placement("cpu", [2, 1]), 1)


@mesh.cases([(name,) for name in OPS])
def test_on_a_mesh(name):
    check(name, everyone(), 2)


FREE = [
    (sf.matmul, [((6, 6), S(0)), ((6, 6), B)], S(0)),
    (sf.matmul, [((6, 6), B), ((6, 6), S(1))], S(1)),
    (sf.matmul, [((9, 3), S(1)), ((3, 9), S(0))], P),
    (sf.matmul, [((6, 6), P), ((6, 6), B)], P),
    (F.linear, [((6, 6), S(1)), ((6, 6), S(1)), ((6,), B)], P),
    (sf.add, [((6, 6), S(1)), ((6,), B)], S(1)),
    (sf.add, [((6, 6), P), ((6, 6), P)], P),
    (sf.add, [((6, 6), B), ((6, 6), B)], B),
    (lambda x: x.sum(0), [((6, 6), S(0))], P),
    (lambda x: x.view(6, 3, 2).transpose(0, 1), [((6, 6), S(1))], S(0)),
    (lambda x: x[:, 1:].softmax(-1), [((7, 6), S(0))], S(0)),
    (lambda x: F.dropout(F.layer_norm(x, (6,))), [((7, 6), S(0))], S(0)),
    (lambda x, w: F.max_pool2d(F.conv2d(x, w), 2), [(IMAGES, S(0)), ((2, 3, 1, 1), B)], S(0)),
    (lambda q: F.scaled_dot_product_attention(q, q, q), [(HEADS, S(1))], S(1)),
]


@row.cases([(index,) for index in range(len(FREE))])
def test_what_needs_no_conversion_moves_nothing(index):
    function, operands, wanted = FREE[index]
    given = [spread(numbers(*shape), everyone(), [sbp]) for shape, sbp in operands]
    results = []
    assert bytes_sent(lambda: results.append(function(*given))) == 0
    assert results[0].sbp == (wanted,)


@row.case
def test_the_smaller_operand_moves():
    for rows, columns, wanted in (300, 3, S(0)), (3, 300, S(1)):
        x, w = (
            spread(numbers(rows, 6), everyone(), [S(0)]),
            spread(numbers(6, columns), everyone(), [S(1)]),
        )
        assert (x @ w).sbp == (wanted,)


@row.cases([(ranks,) for ranks in ([0, 1, 2], [1, 2])])
def test_bad_contents_in_one_part_raise_on_every_rank(ranks):
    placement = sf.placement("cpu", ranks)
    x, table = spread(numbers(6, 4), placement, [S(0)]), spread(numbers(4, 2), placement, [S(0)])
    bad = spread(sf.tensor([0, 1, 2, 3, 0, 9]), placement, [S(0)])
    for call, kind, message in [
        (lambda: F.cross_entropy(x, bad), IndexError, r"cross_entropy: target.*got 9 .*rank 2"),
        (lambda: F.embedding(bad, table), IndexError, "embedding: input.*got 9"),
        (lambda: 1 // (bad - 9), ZeroDivisionError, "rank 2"),
        (lambda: sf.linalg.inv(x[:4] * 0), sf.errors.LinAlgError, "singular"),
        (lambda: x @ x, ValueError, r"matmul: .*\(6, 4\)"),
    ]:
        with pytest.raises(kind, match=message):
            call()
        assert bad.sum().item() == 15

"""Gradients of each family of ops, and the machinery of the backward pass."""

import gc
import re
import weakref

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F
from harness import check_gradients, noise, read
from surefoot.autograd import Function, grad
from surefoot.autograd.function import once_differentiable
from surefoot.errors import AutogradError

M, V, IMAGE, LINE, VOLUME = (3, 4), (4,), (2, 2, 5, 6), (2, 2, 7), (1, 2, 4, 5, 3)
SCOPE = {
    "sf": sf,
    "F": F,
    "T": sf.tensor,
    "labels": sf.tensor([2, 0, 3]),
    "weight": sf.tensor([0.5, 1, 2, 3], dtype=sf.float64),
    "mask": sf.tensor([[1, 0, 0, 1], [0, 1, 1, 1], [0, 0, 1, 0]]).bool(),
}
ANYWHERE = """exp expm1 sin cos tan atan sinh cosh tanh asinh sigmoid erf erfc abs square neg
    frac relu"""
ACTIVATIONS = """relu6 hardtanh leaky_relu elu celu selu gelu silu mish softplus logsigmoid
    hardsigmoid hardswish"""

# A formula in x, y and z, and their shapes. Statements may come before the result.
REAL = [
    *[(f"x.{op}()", M) for op in ANYWHERE.split()],
    *[(f"F.{op}(x * 3)", M) for op in ACTIVATIONS.split()],
    *[
        (f"(x * x + 1.1).{op}()", M)
        for op in ["sqrt", "rsqrt", "log", "log1p", "log2", "log10", "acosh"]
    ],
    ("x.sign() * x, x.floor() + x, (x * x + 1).reciprocal()", M),
    *[(f"(x / 4).{op}()", M) for op in ["asin", "acos", "atanh", "erfinv"]],
    *[
        (f"sf.{op}(x, y)", (3, 1), V)
        for op in ["add", "sub", "mul", "div", "maximum", "minimum", "atan2"]
    ],
    ("F.gelu(x, approximate='tanh')", M),
    ("sf.remainder(x, y), sf.fmod(x, y), x.div(y, rounding_mode='floor')", M, V),
    ("x.abs() ** y, x**3, 2**x, x.abs() ** -0.5, 1 / x, 2 - x", M, ()),
    ("sf.where(mask, x, y), x.masked_fill(mask, 2), x.clamp(y, y + 1)", M, V),
    ("x.lerp(y, z), x.addcmul(y, z, value=2), x.addcdiv(y, z)", M, V, (3, 1)),
    # Reductions
    *[
        (f"x.{op}(), x.{op}(1), x.{op}(0, True)", M)
        for op in ["sum", "mean", "prod", "amax", "amin"]
    ],
    ("(x * mask).prod(1)", M),
    ("x.var(), x.std(1), x.var(0, correction=0), x.logsumexp(1), x.cumsum(1)", M),
    ("x.norm(), x.norm(1, 0), x.norm(3.0, 1), x.norm(sf.inf)", M),
    ("x.max(1).values, x.min(0).values, x.sort(1).values, x.topk(2).values", M),
    ("x.softmax(0), x.log_softmax(1)", M),
    ("x.sum(1), x.permute(2, 0, 1).sum((0, 2))", (2, 3, 4)),
    # Views and copies
    ("x.T.reshape(2, 6), x[1:, ::2], x[-1], x[None, ..., 2], x.diagonal(1), x[::-1]", M),
    ("x.expand(2, 3, 4), x.repeat(2, 1, 2), x.flip(0, 1), x.squeeze()", (3, 1)),
    ("x.as_strided((3, 3), (1, 2), 1), x.as_strided((2, 2), (0, 3))", M),
    ("sf.cat([x, y, x], 1), sf.stack([x, x * y], 1)", M, (3, 1)),
    ("x.split([1, 3], 1)[1], *x.unbind(0)[::2], x.chunk(2)[0], x.tril(), x.triu(1)", M),
    *[(f"F.pad(x, (2, 1), '{m}')", LINE) for m in ["constant", "reflect", "replicate", "circular"]],
    # Indices
    ("x[T([0, 2, 0])], x[mask], x[T([[0], [2]]), T([1, 1, 3])], x.masked_select(mask)", M),
    ("x.gather(1, T([[0, 0], [3, 1]])), x.index_select(1, T([3, 3, 0]))", M),
    ("x.scatter(1, T([[0, 2], [3, 1]]), y), x.scatter_add(1, T([[0, 0], [3, 1]]), y)", M, M),
    ("x.index_add(0, T([2, 2]), y, alpha=2), x.index_put([T([1, 1])], y, True)", M, (2, 4)),
    ("F.embedding(T([[0, 2], [2, 2]]), x)", M),
    ("sf.gather_nd(x, T([[0, -1], [0, 3], [2, 1]])), sf.gather_nd(x, T([[1], [1]]))", M),
    ("sf.scatter_nd(T([[0], [-1], [0]]), x, (5, 4))", M),
    ("sf.tensor_scatter_nd_update(x, T([[-1], [0]]), y)", M, (2, 4)),
    ("sf.tensor_scatter_nd_update(x, T([[-1, 2], [0, 0]]), y)", M, (2,)),
    # Writes
    ("t = x.clone(); t[1:].mul_(t[:2]); t", M),
    ("t = x.clone(); v = t[0]; t.mul_(y); v", M, V),
    ("t = x.clone(); t.T[1].sin_(); t.exp_(); t[2] = 0; t", M),
    ("t = x * 1; t[T([2, 0])] = y; t[mask] = 3; t", M, V),
    ("t = x.new_zeros(3, 4); v = t[1]; t[:, 1:] += x; t[1].mul_(x[0, 0]); t, v", (1, 3)),
    ("t = x.clone(); a, b, c = t.unbind(); a.mul_(2); b.copy_(c); t, a", M),
    ("t = x.T.clone(); t.diagonal().fill_(y); t.relu_(); t", M, ()),
    ("t = x.clone(); t.t_(); t[0].mul_(3); t.unsqueeze_(0); t", M),
    # Products
    ("x @ y", M, (4, 2)),
    ("x @ y, y @ x.T, y @ y, sf.dot(y, y)", M, V),
    ("x @ y", (2, 1, 3, 4), (3, 4, 2)),
    ("F.linear(x, y, z)", (2, 3, 4), (5, 4), (5,)),
    ("F.conv1d(x, y, z, 2, 1)", LINE, (3, 2, 3), (3,)),
    ("F.conv2d(x, y, z, (2, 1), (1, 2), (1, 2))", IMAGE, (3, 2, 2, 3), (3,)),
    ("F.conv2d(x, y, padding='same', groups=2)", IMAGE, (4, 1, 3, 2)),
    ("F.conv3d(x, y, stride=2, padding=1)", VOLUME, (2, 2, 2, 3, 2)),
    ("F.conv_transpose1d(x, y, z, 2, 1, 1)", LINE, (2, 3, 3), (3,)),
    ("F.conv_transpose2d(x, y, stride=2, groups=2, dilation=2)", IMAGE, (2, 2, 2, 2)),
    # Norms
    ("F.batch_norm(x, None, None, y, z, True)", IMAGE, (2,), (2,)),
    ("F.batch_norm(x, weight, weight, y, z)", M, V, V),
    ("F.layer_norm(x, (5, 6), y, z), F.layer_norm(x, (6,))", IMAGE, (5, 6), (5, 6)),
    # Resampling and pooling
    *[
        (f"F.interpolate(x, 4, mode='{m}'), F.interpolate(x, scale_factor=1.7, mode='{m}')", shape)
        for m, shape in [
            ("nearest", IMAGE),
            ("nearest-exact", VOLUME),
            ("linear", LINE),
            ("bilinear", IMAGE),
            ("trilinear", VOLUME),
            ("bicubic", IMAGE),
            ("area", IMAGE),
        ]
    ],
    ("F.interpolate(x, (7, 3), mode='bilinear', align_corners=True)", IMAGE),
    *[
        (formula.replace("Nd", f"{n}d"), shape)
        for n, shape in enumerate([LINE, IMAGE, VOLUME], 1)
        for formula in [
            "F.avg_poolNd(x, 2), F.avg_poolNd(x, 3, 2, 1, True, False)",
            "F.adaptive_avg_poolNd(x, 3), F.max_poolNd(x, 2, 1, 0, 2)",
            "F.max_poolNd(x, 2), F.max_poolNd(x, 3, 2, 1, ceil_mode=True)",
            "F.max_unpoolNd(*F.max_poolNd(x, 2, return_indices=True), 2, output_size=x.shape)",
        ]
    ],
    # Losses
    *[
        (f"F.cross_entropy(x, {target}, reduction='{reduction}'{options})", M, M)
        for reduction in ["none", "sum", "mean"]
        for target, options in [
            ("labels", ""),
            ("labels.int()", ", weight=weight, ignore_index=0"),
            ("labels", ", weight=weight, ignore_index=3, label_smoothing=0.2"),
            ("y.softmax(1)", ", weight=weight, label_smoothing=0.2"),
        ]
    ],
    ("F.cross_entropy(x, T([[0, 1, -100], [3, 3, 2]]), weight, label_smoothing=0.1)", (2, 4, 3)),
    ("F.cross_entropy(x, T(1)), F.nll_loss(y, labels, weight)", V, M),
    ("F.mse_loss(x, y), F.l1_loss(x, y, reduction='none')", M, M),
    ("F.binary_cross_entropy_with_logits(x, y.sigmoid(), weight, pos_weight=weight)", M, M),
]

COMPLEX = [
    *[
        (f"x.{op}()", M)
        for op in ["exp", "log", "sqrt", "sin", "cos", "tanh", "sigmoid", "abs", "angle", "conj"]
    ],
    ("x * y, x / y, x - 2j * y, x**2, x**y", M, V),
    ("x.real * x.imag, sf.view_as_real(x), sf.complex(x.imag, x.real)", M),
    ("sf.view_as_complex(sf.view_as_real(x) ** 2), x.real * y, x.real.to(x.dtype)", M, V),
    ("x.sum(0), x.mean(), x.var(1), x.norm(), x.cumsum(1)", M),
    ("x @ y, x[T([0, 0])], sf.cat([x, y.T]), sf.where(mask, x, 1j)", M, (4, 2)),
    ("t = x.clone(); t.real.mul_(y.imag); t[1:].mul_(y); t.imag[0] = 0; t", M, V),
    ("F.conv1d(x, y)", LINE, (3, 2, 3)),
]


def check_formula(formula, shapes, is_complex):
    def function(*inputs):
        scope = SCOPE | dict(zip("xyz", inputs, strict=False))
        *statements, result = formula.split("; ")
        exec("\n".join(statements), scope)
        return eval(f"({result},)", scope)

    rng = np.random.default_rng(7)
    check_gradients(function, [noise(rng, shape, is_complex) for shape in shapes])


@pytest.mark.parametrize("row", REAL, ids=lambda row: row[0])
def test_real_derivatives(row):
    check_formula(row[0], row[1:], is_complex=False)


@pytest.mark.parametrize("row", COMPLEX, ids=lambda row: row[0])
def test_complex_derivatives(row):
    check_formula(row[0], row[1:], is_complex=True)


@pytest.mark.parametrize(
    ("formula", "shapes"),
    [
        ("F.conv2d(x, y, z, padding=1)", [(4, 8, 13, 11), (9, 8, 3, 3), (9,)]),
        ("F.conv2d(x, y, stride=2, groups=8)", [(4, 8, 13, 11), (8, 1, 3, 3)]),
        ("F.max_pool2d(x, 2) + F.max_pool2d(x, 3, 2, 1)", [(4, 8, 14, 12)]),
        ("F.batch_norm(x, None, None, y, z, True).relu()", [(4, 8, 13, 11), (8,), (8,)]),
        ("F.layer_norm(x, (67,), y, z).softmax(1)", [(71, 67), (67,), (67,)]),
        ("F.linear(x, y, z).tanh()", [(71, 5), (67, 5), (67,)]),
    ],
)
def test_float32_gradients_agree_with_float64(formula, shapes):
    """The tuned kernels serve float32, where finite differences are too coarse."""

    def gradients(dtype):
        rng = np.random.default_rng(0)
        inputs = [sf.tensor(noise(rng, s), dtype=dtype, requires_grad=True) for s in shapes]
        output = eval(formula, SCOPE | dict(zip("xyz", inputs, strict=False)))
        return map(read, grad(output, inputs, sf.tensor(noise(rng, output.shape), dtype=dtype)))

    for got, expected in zip(gradients(sf.float32), gradients(sf.float64), strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=2e-5 * np.abs(expected).max())


def leaf(*values):
    return sf.tensor(values or (1.0, 2.0), requires_grad=True)


@pytest.mark.parametrize(
    ("formula", "values", "expected"),
    [
        ("x.relu()", [0.0], [0]),
        ("x.abs()", [0.0], [0]),
        ("x**0 + x**1 + x**2", [0.0], [1]),
        ("0.0**x", [1.0], [0]),
        ("x.norm()", [0.0, 0.0], [0, 0]),
        ("x.std()", [1.0, 1.0], [0, 0]),
        ("x.amax()", [1.0, 1.0], [0.5, 0.5]),
        ("x.max(0).values", [1.0, 1.0], [1, 0]),
        ("sf.maximum(x[0], x[1])", [1.0, 1.0], [0.5, 0.5]),
        ("x.prod()", [0.0, 2.0, 3.0], [6, 0, 0]),
        ("x.clamp(0, 1)", [-1.0, 0.5, 2.0], [0, 1, 0]),
        ("x.sigmoid() + x.tanh()", [-200.0, 200.0], [0, 0]),
        ("F.softplus(x)", [-200.0, 200.0], [0, 1]),
        ("x.logsumexp(0)", [-sf.inf, 0.0], [0, 1]),
        ("x[:0] * 2", [1.0], [0]),
        ("x.double() * x.half()", [3.0], [6]),
    ],
)
def test_gradients_at_corners(formula, values, expected):
    x = leaf(*values)
    eval(formula, SCOPE | {"x": x}).sum().backward()
    assert (x.grad.tolist(), x.grad.dtype) == (expected, sf.float32)


def test_third_derivative():
    result = (x := leaf(2.0)) ** 4
    for expected in 32, 48, 48:
        (result,) = grad(result, x, create_graph=True)
        assert result.item() == expected


def test_gradients_accumulate_in_place_and_share_no_memory():
    x, y, seed = leaf(), leaf(), sf.ones(2)
    (x + y).backward(seed)
    first = x.grad
    x.backward(seed)
    assert x.grad is first
    assert [t.tolist() for t in (x.grad, y.grad, seed)] == [[2, 2], [1, 1], [1, 1]]


def test_grad_changes_no_grad_and_backward_only_those_of_its_inputs():
    x, y, unused = leaf(), leaf(), leaf()
    middle = x * 3
    found = grad((middle * y).sum(), [x, middle, unused], allow_unused=True, retain_graph=True)
    assert (found[0].tolist(), found[1].tolist(), found[2]) == ([3, 6], [1, 2], None)
    assert (x.grad, y.grad) == (None, None)
    (middle * y).sum().backward(inputs=[y, y])
    assert (x.grad, y.grad.tolist()) == (None, [3, 6])


def test_grad_modes():
    x = leaf()

    @sf.no_grad()
    def steps():
        yield x * 2
        with sf.enable_grad():
            yield x * 2

    assert [(y.requires_grad, sf.is_grad_enabled()) for y in steps()] == [(0, 1), (1, 1)]
    with pytest.raises(KeyError), sf.no_grad():
        raise KeyError
    with sf.set_grad_enabled(False):
        x[0] += 1
        x.mul_(2)
    assert sf.is_grad_enabled()
    assert (x.tolist(), x.is_leaf, x.requires_grad) == ([4, 4], True, True)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x.add_(1)", "add_: a leaf tensor that requires grad"),
        ("x[0] = 1", "a view of a leaf tensor"),
        ("x[[0]] = 1", "leaf tensor"),
        ("x.unsqueeze_(0)", "a leaf tensor that requires grad"),
        ("sf.add(x, 1, out=sf.zeros(2))", "out= does not support"),
        ("(x * 2).backward()", "a gradient must be given"),
        ("sf.ones(()).backward()", "does not require grad"),
        ("(x * 2).requires_grad_(False)", "only a leaf"),
        ("grad(x.sum(), w)", "allow_unused"),
        ("y = x * 2\nwith sf.no_grad(): v = y[0]\nv.mul_(2)", "taken under no_grad()"),
        ("y = x.exp(); z = (y + w).sum(); y.add_(1); z.backward()", "that exp needs"),
        ("y = x * 2; z = (y.sin() + w).sum(); y[0] = 0; z.backward()", "that sin needs"),
        ("y = x * 2; z = (y * y + w).sum(); y.detach().zero_(); z.backward()", "at version 1"),
        ("m = x > 1; z = x.where(m, w).sum(); m.zero_(); z.backward()", "that where needs"),
        ("y = x.exp(); grad(y.sum(), x); (y + w).sum().backward()", "a second time"),
    ],
)
def test_a_refusal_changes_no_tensor_and_no_grad(code, message):
    x, w = leaf(), leaf()
    with pytest.raises(AutogradError, match=re.escape(message)):
        exec(code, SCOPE | {"x": x, "w": w, "grad": grad})
    assert (x.tolist(), x.grad, w.grad) == ([1, 2], None, None)
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_a_refused_grad_leaves_the_graph_intact():
    x = leaf()
    loss = (x * x).sum()
    with pytest.raises(AutogradError, match="input 1 appears to not have been used"):
        grad(loss, [x, leaf()])
    assert grad(loss, x)[0].tolist() == [2, 4]


def test_backward_frees_what_was_saved_unless_the_graph_is_retained():
    x = sf.zeros(1000, requires_grad=True)
    loss = x.exp().exp().sum()
    loss.backward(retain_graph=True)
    held = sf.memory.stats()["allocated_bytes"]
    loss.backward()
    assert sf.memory.stats()["allocated_bytes"] <= held - 8000


def test_hooks_run_in_order_and_can_be_removed():
    x, seen = leaf(), []
    y = x * 2
    handle = y.register_hook(lambda g: g * 10)
    y.register_hook(lambda g: seen.append(g.tolist()))
    x.register_hook(lambda g: g + 1)
    (y + y).sum().backward(retain_graph=True)
    handle.remove()
    handle.remove()
    y.sum().backward()
    assert (seen, x.grad.tolist()) == ([[20, 20], [1, 1]], [44, 44])


def test_a_hook_survives_freezing_its_leaf():
    x = leaf()
    x.register_hook(lambda g: g * 10)
    x.requires_grad_(False).requires_grad_(True).sum().backward()
    assert x.grad.tolist() == [10, 10]


@pytest.mark.parametrize(
    ("hook", "kind"),
    [(lambda g: 1 // 0, ZeroDivisionError), (lambda g: 3, TypeError), (sf.sum, AutogradError)],
)
def test_a_bad_hook_raises_from_backward(hook, kind):
    x = leaf()
    with x.register_hook(hook), pytest.raises(kind):
        x.sum().backward()
    assert (x.grad, sf.is_grad_enabled()) == (None, True)
    x.sum().backward()
    assert x.grad.tolist() == [1, 1]


class Scale(Function):
    @staticmethod
    def forward(ctx, x, factor, cargo=None):
        ctx.factor, ctx.cargo = factor, cargo
        return x * factor

    @staticmethod
    def backward(ctx, g):
        return g * ctx.factor, None, None


@pytest.mark.parametrize(
    "code",
    [
        "x.register_hook(lambda g, x=x: None)",
        "x = x * 2; x.register_hook(lambda g, x=x: None)",
        "x = x * 2; x.register_hook(lambda g, x=x: None); x.sum().backward()",
        "cargo = []; x = Scale.apply(x, 2, cargo); cargo.append(x)",
        "x = x.exp(); x.retain_grad(); x.sum().backward(create_graph=True)",
        "(x * x).sum().backward(create_graph=True); x.grad",
        "x.me = x",
    ],
)
def test_cycles_are_collected(code):
    scope = {"x": leaf(), "Scale": Scale}
    exec(code, scope)
    reference = weakref.ref(scope["x"])
    scope.clear()
    gc.collect()
    assert reference() is None


def test_a_hook_in_a_cycle_lives_while_a_graph_needs_it():
    x = leaf()
    y = x * 2
    y.register_hook(lambda g, y=y: g * y.detach())
    loss = y.sum()
    del y
    gc.collect()
    loss.backward()
    assert x.grad.tolist() == [4, 8]


def test_retain_grad_follows_an_in_place_op():
    x = leaf()
    y, other = x * 2, x * 2
    y.retain_grad()
    y.mul_(3)
    (y * 5 + other).sum().backward()
    assert (y.grad.tolist(), other.grad, x.grad.tolist()) == ([5, 5], None, [32, 32])


class Polar(Function):
    """Two differentiable outputs, one that is not, and one that is no tensor."""

    @staticmethod
    def forward(ctx, radius, angle):
        x, y, sign = radius * angle.cos(), radius * angle.sin(), radius.sign()
        ctx.save_for_backward(angle, x, y)
        ctx.mark_non_differentiable(sign)
        return x, y, sign, "polar"

    @staticmethod
    def backward(ctx, gx, gy, _sign, _name):
        angle, x, y = ctx.saved_tensors
        return gx * angle.cos() + gy * angle.sin(), gy * x - gx * y


class ExpInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x.exp_())
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


def exp_of_a_row(x):
    whole = x.clone()
    row = whole[1]
    assert ExpInPlace.apply(row) is row
    return whole


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda r, a: Polar.apply(r, a)[:2], [V, V]),
        (lambda r, a: Polar.apply(r, a)[1], [V, V]),
        (lambda x: ExpInPlace.apply(x * 1), [V]),
        (exp_of_a_row, [M]),
        (lambda x: Scale.apply(x, 3).mul_(x), [V]),
    ],
)
def test_function_derivatives(function, shapes):
    rng = np.random.default_rng(0)
    check_gradients(function, [noise(rng, shape) for shape in shapes])


def test_function_outputs():
    *tensors, name = Polar.apply(leaf(), sf.ones(2))
    assert ([t.requires_grad for t in tensors], name) == ([True, True, False], "polar")
    assert tensors[0].grad_fn.name() == "PolarBackward"
    with sf.no_grad():
        assert not Polar.apply(leaf(), leaf())[0].requires_grad


def test_marking_a_tensor_dirty_reveals_a_write_through_numpy():
    class Clear(Function):
        @staticmethod
        def forward(ctx, x):
            x.numpy()[:] = 0
            ctx.mark_dirty(x)
            return x

    hidden = leaf() * 1
    loss = hidden.sin().sum()
    Clear.apply(hidden)
    with pytest.raises(AutogradError, match="that sin needs"):
        loss.backward()


def identity_with(backward):
    parts = {"forward": staticmethod(lambda ctx, x: x), "backward": staticmethod(backward)}
    return type("Identity", (Function,), parts).apply


def test_a_function_that_returns_its_input_has_its_own_gradient():
    x = leaf()
    identity_with(lambda ctx, g: -g)(x).sum().backward()
    assert (x.grad.tolist(), x.is_leaf) == ([-1, -1], True)


def test_a_write_to_its_input_does_not_silently_drop_a_function():
    x = leaf()
    hidden = x * 1
    result = identity_with(lambda ctx, g: -g)(hidden)
    hidden.mul_(2)
    result.sum().backward()
    assert (result.tolist(), x.grad.tolist()) == ([1, 2], [-1, -1])


@pytest.mark.parametrize(
    ("backward", "kind", "message"),
    [
        (lambda ctx, g: (g, g), AutogradError, "a gradient for each of 1 inputs, got 2"),
        (lambda ctx, g: sf.ones(3), AutogradError, "must have shape (2,), got (3,)"),
        (lambda ctx, g: 1.0, TypeError, "must be a tensor or None, got float"),
        (lambda ctx, g: g.view(5), ValueError, "view: "),
    ],
)
def test_a_bad_function_raises_from_backward(backward, kind, message):
    x = leaf()
    with pytest.raises(kind, match=re.escape(message)):
        identity_with(backward)(x).sum().backward()
    assert x.grad is None


def test_once_differentiable():
    x = leaf()
    y = identity_with(once_differentiable(lambda ctx, g: g * 2))(x)
    (first,) = grad((y * y).sum(), x, create_graph=True)
    with pytest.raises(AutogradError, match="no second derivative"):
        first.sum().backward()


def test_a_backward_pass_can_run_inside_another():
    x, w = leaf(), leaf()

    def backward(ctx, g):
        with sf.enable_grad():
            (w * w).backward(g)
        return g

    (identity_with(backward)(x) * 3).sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([3, 3], [6, 12])


def test_a_write_through_data_goes_unnoticed_as_in_pytorch():
    x = sf.tensor([1.0, 2.0], requires_grad=True)
    y = (x * x).sum()
    x.data[0] = 5
    x.data.mul_(2)
    y.backward()
    assert x.grad.tolist() == [20, 8]

    y = (x * x).sum()
    x.data = x.data
    x.detach().mul_(2)
    with pytest.raises(sf.errors.AutogradError, match="modified by an inplace operation"):
        y.backward()


def test_an_earlier_graph_refuses_a_leaf_whose_shape_has_changed():
    x = sf.ones(3, requires_grad=True)
    y = (x + 1).sum()
    x.data = sf.ones(1)
    with pytest.raises(sf.errors.AutogradError, match="must keep its shape"):
        y.backward()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [3]


def test_deleting_a_gradient_sets_it_to_none():
    x = sf.ones(2, requires_grad=True)
    x.sum().backward()
    del x.grad
    assert x.grad is None

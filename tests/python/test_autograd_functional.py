"""Jacobians, Hessians and gradient checks."""

import re

import numpy as np
import pytest

import surefoot as sf
from surefoot.autograd import functional as AF
from surefoot.autograd.gradcheck import GradcheckError, gradcheck, gradgradcheck

A = np.random.RandomState(0).randn(3, 3)
X, V = np.random.RandomState(1).randn(2, 3)
JACOBIAN = np.cos(A @ X)[:, None] * A
HESSIAN = -A.T @ np.diag(np.sin(A @ X)) @ A


def wave(x):
    return (sf.tensor(A) @ x).sin()


def total(x):
    return wave(x).sum()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("derivative", "expected"),
    [
        (lambda x, **k: AF.jacobian(wave, x, **k), JACOBIAN),
        (lambda x, **k: AF.jacobian(wave, x, vectorize=True, **k), JACOBIAN),
        (lambda x, **k: AF.hessian(total, x, **k), HESSIAN),
        (lambda x, **k: AF.vjp(wave, x, sf.tensor(V), **k)[1], V @ JACOBIAN),
        (lambda x, **k: AF.vjp(total, x, **k)[1], JACOBIAN.sum(0)),
        (lambda x, **k: AF.jvp(wave, x, sf.tensor(V), **k)[1], JACOBIAN @ V),
        (lambda x, **k: AF.vhp(total, x, sf.tensor(V), **k)[1], V @ HESSIAN),
        (lambda x, **k: AF.hvp(total, x, sf.tensor(V), **k)[1], HESSIAN @ V),
    ],
)
def test_derivatives(derivative, expected, create_graph):
    x = sf.tensor(X, requires_grad=True)
    result = derivative(x, create_graph=create_graph, strict=True)
    np.testing.assert_allclose(result.tolist(), expected, rtol=1e-10)
    assert (result.requires_grad, x.grad) == (create_graph, None)
    if create_graph:
        assert gradcheck(lambda x: derivative(x, create_graph=True), x)


def test_tuples_nest_and_unused_inputs_give_zeros():
    x = sf.tensor([2.0])
    with sf.no_grad():
        blocks = AF.jacobian(lambda a, b: (a * b * b, a.sum(), a.long()), (x, x))
        second = AF.hessian(lambda a, b: (a * a + b).sum(), (x, x))
        _, pushed = AF.jvp(lambda a, b: (a * 3, sf.ones(2)), (x, x), (x, x))
    assert [[b.tolist() for b in row] for row in blocks] == [
        [[[4]], [[8]]],
        [[1], [0]],
        [[[0]], [[0]]],
    ]
    assert [[b.item() for b in row] for row in second] == [[2, 0], [0, 0]]
    assert [part.tolist() for part in pushed] == [[6], [0, 0]]
    assert AF.jacobian(lambda a: a[:0], x).shape == (0, 1)


def square_with(rule):
    class Square(sf.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return rule(*ctx.saved_tensors, grad)

    return Square.apply


@pytest.mark.parametrize(
    ("func", "dtype", "first", "second"),
    [
        (square_with(lambda x, g: 2 * x * g), sf.float64, True, True),
        (square_with(lambda x, g: 2.01 * x * g), sf.float64, False, True),
        (square_with(lambda x, g: 2 * x.detach() * g), sf.float64, True, False),
        (square_with(lambda x, g: 2 * x * g), sf.complex128, False, True),
        (square_with(lambda x, g: 2 * x.conj() * g), sf.complex128, True, True),
        (lambda x: (x.abs(), x.T, x.shape[0]), sf.complex128, True, True),
        (lambda x: x.detach() * 2, sf.float64, False, True),
    ],
)
def test_gradcheck(func, dtype, first, second):
    sf.manual_seed(0)
    x = sf.randn(3, 2, dtype=dtype).T.requires_grad_()
    before = x.tolist()
    assert gradcheck(func, x, raise_exception=False) is first
    assert (
        gradgradcheck(func, [x], raise_exception=False, gen_non_contig_grad_outputs=True) is second
    )
    assert (x.tolist(), x.grad) == (before, None)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: AF.vjp(wave, x), ValueError, "vjp: v must be given, with shapes [(3,)]"),
        (lambda x: AF.jvp(wave, x, x[:2]), ValueError, "v must have shapes [(3,)], got [(2,)]"),
        (lambda x: AF.hessian(wave, x), ValueError, "one element, got shape (3,)"),
        (lambda x: AF.jacobian(wave, [x]), TypeError, "inputs must be a tensor or a tuple"),
        (lambda x: AF.jacobian(wave, x.long()), TypeError, "floating-point or complex dtype"),
        (lambda x: AF.jacobian(wave, x, strategy="up"), ValueError, "strategy must be one of"),
        (lambda x: AF.hessian(sf.sum, x, strict=True), RuntimeError, "must depend on every input"),
        (lambda x: gradcheck(wave, x.detach()), ValueError, "must require a gradient"),
        (lambda x: gradcheck(wave, x, eps=0), ValueError, "eps must be above 0"),
        (lambda x: gradcheck(wave, x, check_forward_ad=True), NotImplementedError, "forward_ad"),
        (lambda x: gradcheck(lambda x: x * x.detach(), x), GradcheckError, "Jacobian mismatch"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call(sf.tensor(X, requires_grad=True))

"""Products, decompositions and transforms: what the conformance samples leave out."""

import math
import subprocess
import sys

import numpy as np
import pytest

import surefoot as sf
from surefoot import fft, linalg
from surefoot.linalg import LinAlgError

EYE, ONES, ROW = sf.eye(2), sf.ones(2, 2), sf.ones(3)
NAN = sf.tensor([[1.0, math.nan], [0.0, 1.0]])
HUGE = 2**63 - 1


def draw(*shape, dtype=sf.float64):
    generator = np.random.default_rng(shape)
    values = generator.normal(size=shape)
    return sf.tensor(values + 1j * generator.normal(size=shape) if dtype.is_complex else values)


def adjoint(a):
    return a.mT.conj()


def assert_close(got, want, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(got), np.asarray(want), tolerance, tolerance, strict=True)


REFUSALS = [
    (lambda: linalg.inv(ONES), LinAlgError, "inv: A must be invertible"),
    (lambda: sf.stack([EYE, ONES]).inverse(), LinAlgError, "inverse: input[1] must be invertible"),
    (lambda: linalg.solve(ONES, EYE), LinAlgError, "solve: A must be invertible"),
    (lambda: linalg.cholesky(-EYE), LinAlgError, "cholesky: A must be positive-definite"),
    (lambda: linalg.svd(NAN), LinAlgError, "svd: A[0, 1] must be finite, got nan"),
    (lambda: linalg.norm(NAN, 2), LinAlgError, "norm: A[0, 1] must be finite"),
    (lambda: linalg.eigh(NAN, "U"), LinAlgError, "eigh: A[0, 1] must be finite"),
    (lambda: linalg.solve_triangular(0 * EYE, EYE, upper=True), LinAlgError, "solve_triangular: A"),
    (lambda: linalg.solve_triangular(EYE, EYE), TypeError, "solve_triangular: missing the"),
    (lambda: linalg.det([[1.0]]), TypeError, "det: A must be a tensor, got list"),
    (lambda: linalg.det(EYE, EYE), TypeError, "det: takes at most 1 positional"),
    (lambda: linalg.det(EYE, dim=0), TypeError, "det: got an unexpected keyword argument 'dim'"),
    (lambda: linalg.det(EYE.long()), TypeError, "det: A must have dtype float32"),
    (lambda: linalg.eig(sf.ones(2, 3)), ValueError, "eig: A must be square, got shape (2, 3)"),
    (lambda: linalg.qr(EYE, "full"), ValueError, "qr: mode must be one of"),
    (lambda: linalg.solve(EYE, ROW), ValueError, "solve: B must have 2 rows"),
    (lambda: linalg.lstsq(EYE, EYE.double()), TypeError, "lstsq: B must have the dtype of A"),
    (lambda: linalg.pinv(EYE, rtol=ROW), ValueError, "pinv: rtol must broadcast"),
    (lambda: linalg.inv(EYE, out=ROW), ValueError, "inv: out must be empty or have shape (2, 2)"),
    (lambda: linalg.qr(EYE, out=[ROW]), ValueError, "qr: out must hold 2 tensors, got 1"),
    (lambda: linalg.svd(sf.ones(2**20, 1)), MemoryError, "svd: the work must fit"),
    (lambda: linalg.matrix_norm(EYE, 3), ValueError, "matrix_norm: ord must be one of"),
    (lambda: linalg.norm(EYE, dim=2), IndexError, "norm: dim must be in [-2, 1], got 2"),
    (lambda: linalg.vector_norm(ROW, dtype=sf.half), TypeError, "vector_norm: dtype must"),
    (lambda: linalg.vector_norm(ROW[:0], -1), ValueError, "vector_norm: input must not be empty"),
    (lambda: fft.fft(ROW, 0), ValueError, "fft: n must be at least 1, got 0"),
    (lambda: fft.fft(ROW, 2**50), MemoryError, "fft: "),
    (lambda: fft.fft(ROW, HUGE + 1), OverflowError, "fft: n must fit in 64 bits"),
    (lambda: fft.fft(ROW, 2.0), TypeError, "fft: n must be an integer or None, got float"),
    (lambda: fft.fft2(ROW), IndexError, "fft2: dim must be in [-1, 0], got -2"),
    (lambda: fft.irfft(ROW[:1]), ValueError, "irfft: input must give at least 1 point"),
    (lambda: fft.rfft(ROW.cfloat()), TypeError, "rfft: input must have a real dtype"),
    (lambda: ROW.stft(8, return_complex=True), ValueError, "stft: input must have at least 5"),
    (lambda: sf.stft(ROW, 2, 1), ValueError, "stft: return_complex must be given"),
    (lambda: sf.einsum("ij,j", EYE), ValueError, "einsum: operands must be 2 tensors"),
    (lambda: sf.einsum("ij,j", EYE, ROW), ValueError, "einsum: operand 1 must have size 2 or 1"),
    (lambda: sf.einsum("i->ii", ROW), ValueError, "einsum: the output of equation must"),
    (lambda: sf.einsum("i..", ROW), ValueError, "einsum: each part of equation must"),
    (lambda: sf.einsum("i" * 10**5, ROW), ValueError, "einsum: equation must have at most"),
    (lambda: sf.einsum(ROW, [52]), ValueError, "einsum: a subscript must be in [0, 52), got 52"),
    (lambda: sf.tensordot(EYE, EYE, HUGE), ValueError, "tensordot: dims must be in [0, 2]"),
    (lambda: sf.tensordot(EYE, ROW, [[0], [0]]), ValueError, "tensordot: b must have size 2"),
    (lambda: sf.addmm(ROW, EYE, EYE), ValueError, "addmm: input must broadcast"),
    (lambda: sf.addmm(*[EYE.long()] * 3, beta=0.5), TypeError, "addmm: beta must be an integer"),
    (lambda: sf.cross(EYE, EYE), ValueError, "cross: input must have a dimension of size 3"),
    (lambda: sf.cdist(EYE, EYE, math.nan), ValueError, "cdist: p must be at least 0, got nan"),
]


@pytest.mark.parametrize(("call", "kind", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refuses_and_carries_on(call, kind, message):
    with pytest.raises(kind) as caught:
        call()
    assert isinstance(caught.value, sf.errors.Error)
    assert str(caught.value).startswith(message)
    assert linalg.inv(2 * EYE).tolist() == [[0.5, 0], [0, 0.5]]


@pytest.mark.parametrize(
    ("function", "fields"),
    [
        (linalg.svd, "U S Vh"),
        (linalg.qr, "Q R"),
        (linalg.eig, "eigenvalues eigenvectors"),
        (linalg.eigh, "eigenvalues eigenvectors"),
        (lambda a, **out: linalg.lstsq(a, a, **out), "solution residuals rank singular_values"),
    ],
)
def test_named_results_and_their_out(function, fields):
    want = function(draw(3, 3))
    out = [part.new_empty(0) for part in want]
    got = function(draw(3, 3), out=out)
    for name, target, part in zip(fields.split(), out, want, strict=True):
        assert getattr(got, name) is target
        assert target.equal(part)


@pytest.mark.parametrize(
    ("function", "count"),
    [
        *[(f, 1) for f in (linalg.inv, linalg.pinv, sf.inverse, fft.fft2, linalg.det, linalg.norm)],
        *[(f, 2) for f in (linalg.solve, linalg.cross, sf.tensordot)],
        (sf.addmm, 3),
    ],
)
def test_out_may_be_an_input_and_inputs_stay_unchanged(function, count):
    a = draw(3, 3, dtype=sf.cdouble)
    want = function(*[a] * count)
    assert a.equal(draw(3, 3, dtype=sf.cdouble))
    out = a if want.shape == a.shape else want.new_empty(0)
    assert function(*[a] * count, out=out) is out
    assert out.equal(want)


def test_addmm_in_place_skips_input_when_beta_is_zero():
    assert NAN.clone().addmm_(EYE, ONES, beta=0, alpha=2).tolist() == [[2, 2], [2, 2]]


def projector(columns):
    return columns @ adjoint(columns)


def svd_parts(a):
    u, s, vh = linalg.svd(a)
    k = len(s)
    return [u[:, :k] @ vh[:k], s, u[:, :1] @ vh[:1], projector(u[:, k:]), projector(vh[k:].mT)]


def qr_parts(a):
    q, r = linalg.qr(a, "complete")
    return [q[:, : a.shape[1]], r, projector(q[:, a.shape[1] :])]


def eig_parts(a):
    values, vectors = linalg.eig(a)
    return [values.exp().sum(), (vectors * values) @ adjoint(vectors)]


def eigh_parts(a):
    values, vectors = linalg.eigh(a + adjoint(a))
    return [values, projector(vectors[:, :1])]


DIFFERENTIABLE = {
    "inv": ((2, 3, 3), lambda a: [linalg.inv(a)]),
    "det": ((2, 3, 3), lambda a: [linalg.det(a)]),
    "solve": ((3, 3), lambda a: [linalg.solve(a, sf.stack([a * a, a.mT])), linalg.solve(a, a[0])]),
    "solve right": ((2, 3, 3), lambda a: [linalg.solve(a, a[0, :1] ** 2, left=False)]),
    "triangular": ((3, 3), lambda a: [linalg.solve_triangular(a, a.mT, upper=False)]),
    "cholesky": ((3, 4), lambda a: [linalg.cholesky(projector(a), upper=True)]),
    "qr tall": ((4, 2), qr_parts),
    "qr wide": ((2, 4), qr_parts),
    "svd tall": ((4, 2), lambda a: svd_parts(a)[:3]),
    "svd wide": ((2, 4), lambda a: svd_parts(a)[:3]),
    "svd complement": ((4, 2), lambda a: svd_parts(a) + svd_parts(a.mT)),
    "eig": ((3, 3), eig_parts),
    "eigh": ((3, 3), eigh_parts),
    "pinv": (
        (4, 2),
        lambda a: [linalg.pinv(a), linalg.pinv(a.mT), linalg.pinv(projector(a), 1e-9)],
    ),
    "lstsq": ((4, 3), lambda a: linalg.lstsq(a[:, :2], a[:, 2], driver="gelsd")[:2]),
    "norms": ((3, 2), lambda a: [linalg.norm(a, order) for order in ("nuc", 2, -1, "fro")]),
    "fft": ((3, 4), lambda a: [fft.fft(a, 5), fft.ifft2(a, norm="ortho"), fft.fftshift(a)]),
    "rfft": ((3, 4), lambda a: [fft.rfft2(a.real), fft.irfft(a), fft.irfft2(a, (3, 5))]),
    "stft": ((12,), lambda a: [sf.stft(a, 4, 3, 2, a[:2], return_complex=True)]),
    "einsum": ((3, 3), lambda a: [sf.einsum("ii,ij,kj,k->j", a, a, a, a[0])]),
    "cdist": ((5, 3), lambda a: [sf.cdist(a.real[:2], a.real[2:], p) for p in (1, 2, 3, math.inf)]),
}


@pytest.mark.parametrize("dtype", [sf.float64, sf.complex128], ids=str)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_two_derivatives_match_finite_differences(name, dtype):
    shape, function = DIFFERENTIABLE[name]
    start = draw(*shape, dtype=dtype)
    step = 1e-6 * draw(1, *shape, dtype=dtype)[0]

    def loss_and_gradient(a):
        parts = function(a.requires_grad_())
        loss = sum(((part + draw(2, *part.shape)[0]).abs() ** 2).sum() for part in parts)
        return loss, sf.autograd.grad(loss, a, create_graph=True)[0]

    (low, low_gradient), (high, high_gradient) = map(
        loss_and_gradient, (start - step, start + step)
    )
    slope = (loss_and_gradient(start)[1].conj() * step).real.sum()
    assert (high - low).item() / 2 == pytest.approx(slope.item(), rel=1e-5)
    (change,) = sf.autograd.grad(slope, start)
    assert_close((high_gradient - low_gradient).detach() / 2e-6, change / 1e-6, 1e-4)


@pytest.mark.parametrize(
    ("function", "at", "gradient"),
    [
        (linalg.det, [[1.0, 2.0], [2.0, 4.0]], [[4, -2], [-2, 1]]),
        (lambda a: linalg.qr(a).R, 0 * ONES, math.nan * ONES),
        (linalg.eigvalsh, EYE, EYE),
        (linalg.svdvals, EYE, EYE),
        (lambda a: sf.cdist(a, a), ONES, 0 * ONES),
    ],
)
def test_gradient_at_degenerate_points(function, at, gradient):
    a = sf.as_tensor(at).double().requires_grad_()
    function(a).sum().backward()
    assert_close(a.grad, sf.as_tensor(gradient).double())


def test_gradient_of_an_arbitrary_phase_is_refused():
    vectors = linalg.eig(draw(3, 3).requires_grad_()).eigenvectors
    with pytest.raises(sf.errors.AutogradError, match="phase"):
        vectors.imag.sum().backward()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ba,Ab", [(2, 3), (4, 2)]),
        ("iji,jkk->ik", [(2, 3, 2), (3, 4, 4)]),
        ("...ij,...jk", [(5, 1, 2, 3), (4, 3, 2)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (1,)]),
        ("bi,bi->b", [(4, 3), (4, 3)]),
        ("ij,ij,ij->", [(2, 3), (2, 1), (1, 3)]),
        ("ij,jk", [(2, 0), (0, 3)]),
        (",i", [(), (3,)]),
    ],
)
def test_einsum_matches_numpy(equation, shapes):
    operands = [draw(1, *shape)[0] for shape in shapes]
    assert_close(sf.einsum(equation, operands), np.einsum(equation, *map(np.asarray, operands)))


def test_einsum_takes_sublists_and_avoids_large_products():
    a = draw(3, 3)
    assert sf.einsum(a, [0, ...], a, [..., 1], [1, 0]).equal(sf.einsum("i...,...j->ji", a, a))
    assert sf.einsum(a, [0, 0]).equal(a.diagonal().sum())
    long = sf.ones(2**20)
    assert sf.einsum("i,j,i,j", long, long, long, long).item() == 2**40


@pytest.mark.parametrize("upper", [False, True])
def test_large_triangular_system(upper):
    a, b = draw(150, 150) + 30 * sf.eye(150), draw(150, 2)
    assert_close((a.triu() if upper else a.tril()) @ linalg.solve_triangular(a, b, upper=upper), b)


def test_cdist_in_blocks():
    a, b = draw(300, 256), draw(257, 256)
    assert_close(sf.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist"), sf.cdist(a, b))


def test_empty_and_meta_tensors():
    assert linalg.inv(sf.ones(2**40, 0, 0)).shape == (2**40, 0, 0)
    assert linalg.svd(sf.ones(2, 0)).U.equal(EYE)
    assert linalg.qr(sf.ones(2, 0), "complete").Q.equal(EYE)
    assert linalg.pinv(sf.ones(2, 3, device="meta")).shape == (3, 2)
    assert fft.rfft(sf.ones(2, 6, device="meta")).shape == (2, 4)


def test_numpy_is_imported_only_when_needed():
    code = "import sys, surefoot; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

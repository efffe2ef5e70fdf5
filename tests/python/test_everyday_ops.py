"""The less common ops, against numbers that PyTorch 2.13 gives for the same calls."""

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F

EDGES = sf.tensor([-np.inf, np.inf, -1, -0.0, 0, 0.5, 1, np.nan, 3], dtype=sf.float64)


class Inputs:
    """Seeded tensors. The inexact ones are kept, for their gradients."""

    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.leaves = []

    def leaf(self, array):
        self.leaves.append(sf.tensor(array, requires_grad=True))
        return self.leaves[-1]

    def real(self, *shape):
        return self.leaf(self.rng.standard_normal(shape))

    def unit(self, *shape):
        return self.leaf(self.rng.random(shape))

    def complex(self, *shape):
        return self.leaf(self.rng.standard_normal(shape) + 1j * self.rng.standard_normal(shape))

    def gappy(self, *shape):
        return self.leaf(np.where(self.rng.random(shape) < 0.3, np.nan, self.rng.random(shape)))

    def ints(self, *shape):
        return sf.tensor(self.rng.integers(-3, 4, shape))

    def definite(self, size):
        root = self.real(size, size)
        return root @ root.mT + sf.eye(size)


def weighted_sum(tensors):
    """Every element counts with a weight of its own, and NaN and the infinities as numbers."""
    parts = [sf.view_as_real(t.resolve_conj()) if t.is_complex() else t for t in tensors]
    flat = sf.cat([part.flatten().double().nan_to_num(7, 11, -13) for part in parts])
    return (flat * sf.arange(1, len(flat) + 1, dtype=sf.float64).cos()).sum()


def fingerprint(call, count):
    """The weighted sums of the results, and then of their derivatives of each order."""
    inputs = Inputs()
    results = call(inputs)
    sums = [weighted_sum(results if isinstance(results, (tuple, list)) else [results])]
    while len(sums) < count:
        objective = sums[-1] + sums[-1].square() / 8
        options = {"create_graph": True, "materialize_grads": True}
        sums.append(weighted_sum(sf.autograd.grad(objective, inputs.leaves, **options)))
    return [total.item() for total in sums]


RECORDED = [
    (lambda x: sf.deg2rad(x.real(3)), [-0.008920487, 0.02516707, 0.0001600547]),
    (lambda x: sf.rad2deg(x.ints(3)), [38.07063]),
    (lambda x: sf.fix(x.real(4) * 3), [-0.9899925, 0.0]),
    (lambda x: sf.sgn(x.real(3)), [-0.03354335, 0.0]),
    (lambda x: sf.sgn(x.complex(3)), [1.739035, 6.513348, -42.45699]),
    (lambda x: sf.sgn(x.ints(3) > 0), [0.1241555]),
    (lambda x: sf.conj_physical(x.complex(3)), [-0.273297, -0.1582723, 0.006929262]),
    (lambda x: sf.isposinf(EDGES), [-0.4161468]),
    (lambda x: sf.isneginf(EDGES), [0.5403023]),
    (lambda x: sf.signbit(EDGES), [-1.103334]),
    (lambda x: sf.signbit(x.ints(4)), [-0.6536436]),
    (lambda x: sf.isreal(x.complex(2)), [0.0]),
    (lambda x: sf.rsub(x.real(3), x.real(3), alpha=2), [0.943831, -5.329637, -1.545259]),
    (lambda x: sf.hypot(x.real(3), x.real(2, 3)), [-0.5406522, -0.07315461, 1.38006]),
    (lambda x: sf.hypot(EDGES, EDGES[:, None]), [-7.503889]),
    (lambda x: sf.copysign(x.real(3), x.real(3)), [-0.5111063, 1.260529, 0.6866877]),
    (lambda x: sf.copysign(x.ints(3), -0.0), [-0.6644578]),
    (lambda x: sf.heaviside(EDGES, EDGES[:, None]), [19.08706]),
    (lambda x: sf.heaviside(x.ints(5), x.ints(5)), [3.094133]),
    (lambda x: sf.fmax(EDGES, EDGES[:, None]), [-20.72426]),
    (lambda x: sf.fmin(x.real(4), x.real(4)), [-0.9370293, 1.327627, 1.000922]),
    (lambda x: sf.fmax(x.ints(4), x.ints(4)), [1.971745]),
    (lambda x: sf.fmax(x.ints(4) > 0, x.ints(4) > 0), [0.1241555]),
    (lambda x: sf.logaddexp2(EDGES, EDGES[:, None]), [-11.31431]),
    (lambda x: sf.logaddexp2(x.real(4), x.real(4)), [-3.049766, 0.05043265, -0.1446581]),
    (lambda x: sf.float_power(x.unit(3).float(), 2.5), [0.1588835, 0.4699523, -0.4132751]),
    (lambda x: sf.float_power(2, x.ints(3)), [0.3389231]),
    (lambda x: sf.gcd(x.ints(6) * 6, x.ints(6) * 4), [-0.2194217]),
    (lambda x: sf.lcm(x.ints(6).int() * 6, x.ints(6).int() * 4), [23.7725]),
    (lambda x: sf.ldexp(x.real(4), x.real(4)), [-1.580158, 1.765921, 5.113581]),
    (lambda x: sf.frexp(EDGES), [-10.74453]),
    (
        lambda x: sf.frexp(
            sf.tensor([8.0, 7.999999999999999, 5e-324, 1.7e308, -0.3], dtype=sf.float64)
        ),
        [-771.3637],
    ),
    (lambda x: sf.frexp(x.real(4)), [-2.742087, 1.968163, 14.61039]),
    (lambda x: (sf.nextafter(EDGES[2:], EDGES[2:, None]) - EDGES[2:]) * 2**52, [1.920322]),
    (lambda x: sf.logit(x.unit(4)), [6.510381, 140.2308, 177325.9]),
    (lambda x: sf.logit(EDGES), [-0.3545878]),
    (lambda x: sf.logit(x.unit(9), 0.3), [3.14681, 12.48967, 60.23517]),
    (lambda x: sf.xlogy(EDGES, EDGES[:, None]), [25.96633]),
    (lambda x: sf.xlogy(x.real(3), x.unit(3)), [-0.232193, -4.387003, 11.00066]),
    (lambda x: sf.xlogy(2, x.unit(3)), [6.928719, 136.7193, 133240.5]),
    (lambda x: sf.special.xlog1py(EDGES, EDGES[:, None]), [-17.95214]),
    (lambda x: sf.special.entr(EDGES), [13.57309]),
    (lambda x: sf.special.entr(x.unit(3)), [-0.1214539, 1.982491, 35.93314]),
    (lambda x: sf.special.erfcx(x.real(9) * 9), [-4.810673e17, 6.009751e36, 1.887496e75]),
    (lambda x: sf.special.erfcx(EDGES), [0.3464214]),
    (lambda x: sf.special.ndtr(x.real(5)), [-0.8908148, 0.5439974, 0.3211528]),
    (lambda x: sf.special.log_ndtr(x.real(9) * 20), [78.5768, 5428.423, 32630040.0]),
    (lambda x: sf.special.log_ndtr(EDGES), [-6.446641]),
    (lambda x: sf.i0(x.real(9) * 20), [12546160000.0, 5.819836e20, 2.505246e42]),
    (lambda x: sf.special.i1(x.real(9) * 20), [12303490000.0, 5.601255e20, 2.322341e42]),
    (lambda x: sf.special.i0e(x.real(9) * 20), [-0.1426992, -1.094077, -3.722444]),
    (lambda x: sf.special.i1e(x.real(9) * 20), [0.1900894, -0.6636046, 1.630436]),
    (lambda x: sf.polygamma(1, x.real(5) * 3), [-4.7759, 21.90215, 22211.1]),
    (lambda x: x.unit(3).polygamma(3), [-2107969.0, 107341600000000.0, 6.263333e29]),
    (lambda x: sf.mvlgamma(x.unit(3) + 2, 3), [-1.161292, 0.3835913, -2.153273]),
    (lambda x: sf.cummax(x.real(3, 5), 1), [0.1950539, 2.545086, 2.409047]),
    (lambda x: sf.cummin(x.ints(5, 3), 0), [-3.240678]),
    (lambda x: sf.cummax(EDGES.flip(0), 0), [-5.649573]),
    (lambda x: sf.cummin(sf.cat([EDGES, EDGES]), 0), [-34.27341]),
    (lambda x: sf.cummax(x.real(), 0), [0.06793233, 0.2968844, 0.02288658]),
    (lambda x: sf.logcumsumexp(x.real(3, 5) * 100, 1), [-195.319, -11607.08, -42707410.0]),
    (lambda x: sf.logcumsumexp(x.real(4, 2), 0), [1.36028, 1.885637, 1.707308]),
    (
        lambda x: sf.logcumsumexp(sf.tensor([-sf.inf, -sf.inf, 1, sf.inf, 2, sf.nan, 1]), 0),
        [5.324698],
    ),
    (lambda x: sf.kthvalue(x.real(3, 5), 2), [5.492947, 2.151112, 0.3158475]),
    (lambda x: sf.kthvalue(x.real(3, 5), 3, 0, True), [0.06316817, 0.8703371, 0.2234624]),
    (lambda x: sf.kthvalue(x.real(), 1), [0.06793233, 0.2968844, 0.02288658]),
    (lambda x: sf.msort(x.real(3, 2)), [0.1013689, 0.8816916, 0.2256036]),
    (lambda x: sf.nanmedian(EDGES[3:]), [0.2701512]),
    (lambda x: sf.nanmedian(x.real(6)), [0.05667778, -0.3581693, 0.02838935]),
    (lambda x: sf.nanmedian(x.gappy(4, 6), 1), [4.544465, -1.384556, 0.06867472]),
    (lambda x: sf.nanmedian(sf.full((2,), sf.nan)), [3.782116]),
    (lambda x: sf.nanquantile(x.gappy(4, 6), 0.3, 1), [-0.4859963, -0.3676699, 0.03976464]),
    (
        lambda x: sf.nanquantile(
            x.gappy(4, 6),
            sf.tensor([0.1, 0.5], dtype=sf.float64),
            0,
            True,
            interpolation="midpoint",
        ),
        [-0.4471919, 3.880083, 9.398732],
    ),
    (
        lambda x: sf.nanquantile(x.gappy(4, 6), 0.37, interpolation="nearest"),
        [0.262498, 0.522471, 0.06794723],
    ),
    (lambda x: sf.histogram(x.real(20).detach(), 4), [-16.22244]),
    (
        lambda x: sf.histogram(
            x.real(20).detach(), 3, range=(-1, 1), weight=x.unit(20).detach(), density=True
        ),
        [1.177215],
    ),
    (
        lambda x: sf.histogram(x.real(20).detach(), sf.tensor([-1, 0, 0.5, 2], dtype=sf.float64)),
        [0.9232476],
    ),
    (
        lambda x: sf.take(x.real(2, 3).T, sf.tensor([[0, -1], [3, 3]])),
        [0.7979012, -0.6883581, 0.06816628],
    ),
    (
        lambda x: x.real(2, 3).put(sf.tensor([0, -1, 0]), x.real(3), True),
        [0.8492536, 3.212843, 3.166182],
    ),
    (
        lambda x: x.real(2, 3).T.clone().put_(sf.tensor([1, 4]), x.real(2)),
        [0.6220404, 1.254208, 0.3868823],
    ),
    (lambda x: sf.unravel_index(sf.tensor([[1, 22]]), (2, 3, 4)), [0.4805687]),
    (
        lambda x: x.real(2, 3).masked_scatter(x.ints(3) > 0, x.real(7)),
        [1.407861, -0.695746, 0.05469201],
    ),
    (
        lambda x: x.real(2, 3).clone().masked_scatter_(x.ints(2, 3) > 0, x.real(7)),
        [0.8722276, 1.707357, 0.7008552],
    ),
    (
        lambda x: x.real(3, 2).index_reduce(0, sf.tensor([0, 2, 0]), x.real(3, 2), "prod"),
        [-1.088055, -0.1362785, -1.189095],
    ),
    (
        lambda x: x.real(3, 2).index_reduce(
            0, sf.tensor([0, 2, 0]), x.real(3, 2), "mean", include_self=False
        ),
        [-2.138986, 0.1873969, 0.04245902],
    ),
    (
        lambda x: x.real(3, 3).index_reduce(1, sf.tensor([0, 0]), x.real(3, 2), "amax"),
        [1.102053, 5.477728, 10.92484],
    ),
    (
        lambda x: sf.select_scatter(x.real(2, 3), x.real(2), 1, -1),
        [-0.4792003, 0.07636316, 0.0019176],
    ),
    (
        lambda x: sf.slice_scatter(x.real(2, 5), x.real(2, 2), 1, 1, None, 2),
        [-0.7679958, 2.428636, 3.629943],
    ),
    (lambda x: sf.diagonal_scatter(x.real(3, 3), x.real(2), 1), [0.6280365, 4.110679, 6.398687]),
    (lambda x: sf.tril_indices(3, 4, 1), [1.613221]),
    (lambda x: sf.triu_indices(4, 3, -1, dtype=sf.int32), [-0.8042552]),
    (lambda x: sf.flipud(x.real(2, 2)), [0.2642455, -0.5604999, 0.05942402]),
    (lambda x: sf.fliplr(x.real(2, 2)), [-0.6461573, 0.7080921, 0.2098645]),
    (lambda x: sf.diagflat(x.real(1, 2), -1), [-0.06296149, -0.2880099, 0.01986471]),
    (lambda x: sf.adjoint(x.complex(2, 3)), [-2.969024, -0.3479, 0.4158665]),
    (lambda x: x.real(2, 3, 2).sum_to_size(3, 1), [2.470572, -0.4255012, 0.01545722]),
    (lambda x: sf.tensor(sf.empty_strided((2, 3), (1, 2)).stride()), [-0.2919914]),
    (lambda x: sf.arange(6).resize_as_(x.real(2, 2)), [-4.357063]),
    (lambda x: sf.kron(x.real(2, 3), x.real(2)), [2.552474, -0.2168532, -0.6460826]),
    (lambda x: sf.kron(x.real(), x.real(2, 2)), [-0.01151687, 0.03199296, 0.7049561]),
    (lambda x: sf.inner(x.real(2, 3), x.real(4, 3)), [0.5751207, 0.8364088, 1.712185]),
    (lambda x: sf.vdot(x.complex(3), x.complex(3)), [-0.3449408, 0.03751718, 2.179738]),
    (lambda x: sf.linalg.vecdot(x.real(2, 3), x.real(3)), [0.03756826, 0.89466, 3.517115]),
    (
        lambda x: sf.addmv(x.real(1), x.real(2, 3), x.real(3), beta=2, alpha=0.5),
        [0.3416581, 0.896911, 2.150202],
    ),
    (
        lambda x: sf.addr(x.real(3), x.real(2), x.real(3), beta=2, alpha=0.5),
        [-0.3784121, 0.7073209, -0.2308466],
    ),
    (
        lambda x: sf.addbmm(x.real(4), x.real(2, 3, 2), x.real(2, 2, 4), beta=2, alpha=0.5),
        [0.753586, -0.5254404, -0.6840597],
    ),
    (lambda x: sf.vander(x.real(3).detach()), [-0.8175891]),
    (lambda x: sf.linalg.vander(x.real(2, 3), N=4), [-1.038181, -1.511168, 1.458129]),
    (lambda x: sf.renorm(x.real(3, 4), 2, 0, 1.5), [1.969639, 5.854079, -2.159147]),
    (lambda x: sf.pdist(x.real(4, 3)), [-0.2292952, -0.5651932]),
    (lambda x: F.pdist(x.real(4, 3), 1), [-0.83007, 1.01729]),
    (lambda x: sf.corrcoef(x.real(3, 5)), [-0.6003885, 0.7041842, -0.547415]),
    (lambda x: sf.hamming_window(5), [-1.508724]),
    (lambda x: sf.blackman_window(5, False), [-1.353721]),
    (lambda x: sf.bartlett_window(5), [-1.367903]),
    (
        lambda x: F.bilinear(x.real(2, 3, 2), x.real(2, 3, 4), x.real(3, 2, 4), x.real(3)),
        [11.07232, 12.27216, -138.4352],
    ),
    (
        lambda x: F.local_response_norm(x.real(2, 5, 2), 2, 0.5, 0.7, 2),
        [1.43133, 6.631271, 13.79767],
    ),
    (lambda x: F.local_response_norm(x.real(1, 2, 2, 2), 7, 0.5), [0.4336397, 3.593869, 4.492419]),
    (lambda x: F.softmin(x.real(2, 3), 1), [-0.03310278, -0.6569493, 0.08307214]),
    (lambda x: F.tanhshrink(x.real(3)), [-0.07380917, 0.3147128, -0.7017553]),
    (lambda x: F.rrelu(x.real(5)), [-0.6568718, 1.468793, 1.055618]),
    (lambda x: F.lp_pool1d(x.real(1, 2, 5), 2, 2, ceil_mode=True), [0.2469866, 1.942593, 0.911013]),
    (lambda x: F.lp_pool2d(x.unit(1, 2, 4, 4), 1.5, (2, 3), 1), [-1.902948, -0.3636083, 0.2898141]),
    (lambda x: F.lp_pool3d(x.real(1, 2, 2, 2), 2, 2), [1.006396, 0.167316, 1.29186]),
    (lambda x: F.lp_pool1d(x.real(1, 2, 4), sf.inf, 2), [-1.577793, 0.2572792, 0.0480307]),
    (lambda x: F.channel_shuffle(x.real(1, 6, 2), 2), [-1.634364, -1.189556, 0.7106393]),
    (
        lambda x: F.poisson_nll_loss(x.real(5), x.unit(5) * 4, full=True),
        [1.55146, -0.225728, 1.574488],
    ),
    (
        lambda x: F.poisson_nll_loss(x.unit(5), x.unit(5), False, reduction="none"),
        [-3.40741, -4.114435, -1.595227],
    ),
    (
        lambda x: F.gaussian_nll_loss(x.real(2, 3), x.real(2, 3), x.unit(2), True),
        [2.91144, -16.42748, -498.779],
    ),
    (
        lambda x: F.gaussian_nll_loss(
            x.real(2, 3), x.real(2, 3), x.unit(2, 3), eps=0.5, reduction="sum"
        ),
        [2.097083, 3.765299, 28.39811],
    ),
    (
        lambda x: F.gaussian_nll_loss(x.real(2, 3), x.real(2, 3), 2.0),
        [0.3301589, 0.03672989, 0.01263593],
    ),
    (
        lambda x: F.soft_margin_loss(x.real(2, 3), x.real(2, 3).detach().sign()),
        [0.3776485, -0.1294119, 0.06877237],
    ),
    (
        lambda x: F.multilabel_soft_margin_loss(
            x.real(2, 3), x.unit(2, 3), x.unit(3), reduction="none"
        ),
        [0.03234141, 0.0004039648, -0.2657012],
    ),
    (
        lambda x: F.multi_margin_loss(
            x.real(3, 4), sf.tensor([0, 3, 1]), 2, 0.7, x.unit(4).detach(), reduction="none"
        ),
        [0.1646126, -0.8632926],
    ),
    (
        lambda x: F.multi_margin_loss(x.real(4), sf.tensor(2), reduction="none"),
        [0.1590187, 0.3427557],
    ),
    (
        lambda x: F.multi_margin_loss(x.real(4), sf.tensor([2]), reduction="none"),
        [0.1590187, 0.3427557],
    ),
    (
        lambda x: F.multilabel_margin_loss(
            x.real(2, 4), sf.tensor([[3, 0, -1, 1], [1, 1, 2, -1]]), reduction="none"
        ),
        [0.1971419, 0.1208189],
    ),
    (
        lambda x: F.multilabel_margin_loss(x.real(4), sf.tensor([3, 0, -1, 1])),
        [0.6153199, -0.4029761],
    ),
    (
        lambda x: F.triplet_margin_with_distance_loss(
            x.real(3, 2),
            x.real(3, 2),
            x.real(3, 2),
            distance_function=lambda a, b: (a - b).abs().sum(1),
            swap=True,
        ),
        [0.7799066, 0.4890736, 0.0469966],
    ),
    (
        lambda x: F.triplet_margin_with_distance_loss(x.real(3, 2), x.real(3, 2), x.real(3, 2)),
        [0.2981288, 0.1490263, -0.08500843],
    ),
    (lambda x: sf.cumulative_trapezoid(x.real(2, 4), x.real(4)), [0.9360337, 3.756948, 17.33848]),
    (lambda x: sf.cumulative_trapezoid(x.real(4, 2), dx=2, dim=0), [1.41928, 2.521771, 1.412192]),
    (lambda x: sf.gradient(x.real(3, 4)), [-1.228725, -1.539181, 0.7591014]),
    (lambda x: sf.gradient(x.real(2, 4), spacing=[2.0, 0.5]), [0.7010037, 8.588705, 42.01992]),
    (
        lambda x: sf.gradient(x.real(3, 4), spacing=[x.real(4)], dim=1, edge_order=2),
        [1.407587, -4.873637, -0.5294056],
    ),
    (lambda x: sf.gradient(x.ints(5), spacing=2, edge_order=2), [1.198405]),
    (lambda x: sf.linalg.slogdet(x.real(2, 3, 3)), [1.157248, 4.134043, 39.11231]),
    (lambda x: sf.linalg.slogdet(x.complex(3, 3)), [-0.2453996, 0.7784077, 0.7512464]),
    (lambda x: sf.slogdet(sf.ones(2, 2)), [5.409909]),
    (lambda x: sf.logdet(x.definite(3)), [1.080568, -0.08748419, 2.388378]),
    (lambda x: x.real(4, 2, 2).detach().logdet(), [-11.3329]),
    (lambda x: sf.logdet(x.complex(2, 2)), [0.03851657, -0.3695004, 1.429158]),
    (lambda x: x.real(3, 3).det(), [0.2394973, -0.9204775, -0.1224065]),
    (lambda x: sf.matrix_power(x.real(2, 3, 3), 5), [10.74476, 188.7542, 45061.82]),
    (lambda x: sf.linalg.matrix_power(x.real(3, 3), -2), [4.149453, 68.64663, 16841.8]),
    (lambda x: sf.linalg.matrix_power(x.real(2, 3, 3).detach(), 0), [-0.1291834]),
    (lambda x: sf.linalg.matrix_power(x.ints(3, 3), 3), [-14.1401]),
    (
        lambda x: sf.matrix_exp(x.real(2, 3, 3) * sf.tensor([0.01, 4])[:, None, None]),
        [9.285145, 298.3806, 172964.5],
    ),
    (lambda x: sf.linalg.matrix_exp(x.complex(2, 2)), [2.111145, 6.020409, 26.80452]),
    (lambda x: sf.linalg.matrix_rank(x.real(2, 4, 2) @ x.real(2, 5)), [0.2483109]),
    (lambda x: sf.linalg.matrix_rank(x.definite(3), hermitian=True, atol=2.0), [0.5403023]),
    (lambda x: sf.linalg.cond(x.real(3, 4)), [2.301146, -0.5470975, 4.112325]),
    (lambda x: sf.linalg.cond(x.real(2, 3, 3), "fro"), [-1.186414]),
    (lambda x: sf.linalg.cond(sf.ones(2, 2), 1), [5.943325]),
    (
        lambda x: sf.linalg.multi_dot([x.real(3), x.real(3, 5), x.real(5, 2), x.real(2, 4)]),
        [0.9796523, -3.598756, 0.5861353],
    ),
    (lambda x: sf.linalg.multi_dot([x.real(3), x.real(3)]), [0.1704801, 0.2348395, -1.68247]),
    (lambda x: sf.linalg.lu(x.real(2, 3, 3)), [6.167063, 4.90427, 19.82151]),
    (lambda x: sf.linalg.lu(x.real(4, 2)), [1.111289, -0.1909012, 2.219688]),
    (lambda x: sf.linalg.lu(x.complex(2, 4)), [-2.517151, 0.5393307, 0.2578699]),
    (lambda x: sf.linalg.lu(sf.ones(3, 3)), [0.6696613]),
    (lambda x: sf.linalg.lu_factor(x.real(3, 3)), [0.7190948, 4.788718, 11.0869]),
    (lambda x: sf.lu_unpack(*sf.linalg.lu_factor(x.real(4, 4))), [2.080048, -1.591452, 3.223416]),
    (
        lambda x: sf.linalg.lu_solve(*sf.linalg.lu_factor(x.complex(3, 3)), x.complex(3, 2)),
        [0.07120862, -5.339918, -0.7017718],
    ),
    (
        lambda x: sf.linalg.lu_solve(
            *sf.linalg.lu_factor(x.complex(3, 3)), x.complex(2, 3), left=False
        ),
        [-0.5940676, -5.862866, -0.2981536],
    ),
    (
        lambda x: sf.linalg.lu_solve(
            *sf.linalg.lu_factor(x.complex(3, 3)), x.complex(2, 3), left=False, adjoint=True
        ),
        [-2.286293, -3.7539, 0.6442691],
    ),
    (
        lambda x: sf.linalg.lu_solve(
            *sf.linalg.lu_factor(x.complex(3, 3)), x.complex(2, 3, 1), adjoint=True
        ),
        [-0.5799233, -6.621452, -3.63782],
    ),
    (
        lambda x: sf.linalg.cholesky_ex(x.definite(3), upper=True),
        [-0.9983617, -1.766215, -0.7285995],
    ),
    (lambda x: sf.linalg.cholesky_ex(x.real(6, 3, 3) + sf.eye(3)).info, [0.4051528]),
    (lambda x: sf.linalg.inv_ex(x.real(3, 3)), [-0.8851613, -2.883684, -4.833861]),
    (lambda x: sf.linalg.inv_ex(sf.ones(2, 3, 3)).info, [0.2483109]),
    (
        lambda x: sf.cholesky_solve(x.real(3, 2), sf.linalg.cholesky(x.definite(3))),
        [-0.4891106, 1.773877, 0.3404049],
    ),
    (
        lambda x: sf.cholesky_inverse(sf.linalg.cholesky(x.definite(3), upper=True), True),
        [0.5996172, 1.227934, -2.69912],
    ),
    (lambda x: x.definite(2).cholesky(True), [-0.2561176, 0.3325398, -0.03448748]),
    (
        lambda x: sf.triangular_solve(x.real(3, 2), x.real(3, 3), transpose=True)[0],
        [1.041307, -3.965301, 0.05393779],
    ),
    (lambda x: x.real(3, 2).pinverse(), [2.752543, -11.332, -51.25918]),
    (lambda x: sf.qr(x.real(3, 2)), [0.1163519, 0.7400862, -2.212979]),
    (lambda x: sf.svd(x.real(3, 2).detach(), compute_uv=False), [-0.723981]),
    (lambda x: sf.svd_lowrank(x.real(5, 2) @ x.real(2, 4), 2)[1], [2.51983, 0.2281888, 3.010487]),
    (lambda x: sf.pca_lowrank(x.real(5, 3))[1], [0.5837115, 1.062524, -2.642366]),
    (lambda x: sf.fft.fftfreq(5, 0.5), [-0.5490027]),
    (lambda x: sf.fft.fftfreq(4, dtype=sf.float64), [0.5543704]),
    (lambda x: sf.fft.rfftfreq(5), [-0.4792264]),
    (lambda x: sf.fft.hfft(x.complex(4)), [-2.453985, -0.3796011, 0.2182649]),
    (lambda x: sf.fft.hfft(x.complex(2, 4), 5, norm="forward"), [0.7366865, 0.3724275, 0.02703067]),
    (lambda x: sf.fft.ihfft(x.real(5), norm="ortho"), [0.1444256, -0.9093252, 0.1487863]),
    (
        lambda x: sf.istft(x.complex(5, 6), 8, window=sf.hann_window(8, dtype=sf.float64)),
        [0.3244119, 0.2847613, 0.01857951],
    ),
    (
        lambda x: sf.istft(
            x.complex(2, 5, 6), 8, 3, 6, x.unit(6) + 0.5, normalized=True, length=16
        ),
        [-5.799822, 1.678381, -4.941767],
    ),
    (
        lambda x: sf.istft(x.complex(8, 3), 8, 4, center=False, return_complex=True),
        [-0.7753977, 0.913392, 0.3942244],
    ),
    (
        lambda x: sf._foreach_add([x.real(2), x.real(3)], [x.real(2), x.real(3)], alpha=2),
        [-3.099319, 0.7579618, 3.369562],
    ),
    (lambda x: sf._foreach_mul([x.real(2), x.real(3)], [2, 3.5]), [-2.74504, 1.925581, 13.95067]),
    (
        lambda x: sf._foreach_div([x.real(2), x.real(3)], sf.tensor(2.0)),
        [-0.3658114, 0.8871528, 0.2912311],
    ),
    (
        lambda x: sf._foreach_addcdiv(
            [x.real(2), x.real(3)], [x.real(2), x.real(3)], [x.real(2), x.real(3)], [2, 3]
        ),
        [-31.85389, -3548.479, -188927400.0],
    ),
    (
        lambda x: sf._foreach_addcmul([x.real(2)], [x.real(2)], [x.real(2)], value=3),
        [-0.4805076, 1.573631, 1.919367],
    ),
    (
        lambda x: sf._foreach_addcmul(
            [x.real(2), x.real(1)],
            [x.real(2), x.real(1)],
            [x.real(2), x.real(1)],
            sf.tensor([2.0, 3.0]),
        ),
        [0.8147123],
    ),
    (
        lambda x: sf._foreach_lerp_([x.real(2) * 1], [x.real(2)], weight=0.3),
        [0.1767455, 0.2576094, 0.01619621],
    ),
    (
        lambda x: sf._foreach_maximum_([x.real(2) * 1], [x.real(2)]),
        [0.302368, -0.2827554, 0.01605565],
    ),
    (lambda x: sf._foreach_clamp_max([x.real(4)], 0.1), [-0.05535836, 0.1707815, 0.007817787]),
    (lambda x: sf._foreach_pow(2.0, [x.real(2)]), [0.2097685, 0.3476305, 0.08808457]),
    (lambda x: sf._foreach_pow([x.unit(2)], 2.5), [0.15922, 0.4488598, 0.4354078]),
    (lambda x: sf._foreach_norm([x.real(2), x.real(3)], 1), [-0.3937719, 1.188983, 0.5640625]),
    (lambda x: sf._foreach_sqrt([x.unit(2)]), [0.2150638, 0.3683917, 0.09206572]),
    (lambda x: sf._foreach_max([x.unit(2)]), [0.3441519, 0.3170434, 0.02299396]),
    (lambda x: sf._foreach_zero_([x.unit(2).detach()]), [0.0]),
    (lambda x: sf._foreach_copy_([x.unit(2).detach()], [x.real(2).detach()]), [0.302368]),
    (lambda x: sf.asarray(np.arange(3), dtype=sf.float32), [-2.396132]),
    (lambda x: sf.asarray(bytearray(8)), [0.0]),
    (lambda x: sf.asarray([1, 2], requires_grad=False), [-0.2919914]),
    (lambda x: sf.asarray(np.float64(2)), [1.080605]),
    (lambda x: sf.asarray(x.real(2), copy=True), [0.1229073, 0.479396, 0.06056212]),
    (
        lambda x: sf.batch_norm(
            x.real(3, 2), x.real(2), x.real(2), None, None, True, 0.1, 1e-5, False
        ),
        [-0.03055048, 3.092146, -22.30377],
    ),
    (lambda x: sf.constant_pad_nd(x.real(2), (1, 2), 3), [0.5894232, 0.2147129, 0.009225035]),
    (lambda x: sf.embedding(x.real(3, 2), sf.tensor([2, 0])), [-0.4780225, -0.4483407, 0.05755386]),
    (
        lambda x: sf.layer_norm(x.real(2, 3), (3,), x.real(3), x.real(3), 1e-5),
        [0.04638472, 2.876169, 9.222746],
    ),
    (lambda x: sf.max_pool2d(x.real(1, 4, 4), 2), [-0.1576952, -0.462902, 0.05133832]),
]


@pytest.mark.parametrize(("call", "expected"), RECORDED)
def test_values_and_derivatives(call, expected):
    np.testing.assert_allclose(fingerprint(call, len(expected)), expected, rtol=2e-6, atol=1e-7)

"""Each family of generated kernels, against the interpreter."""

import math

import pytest
from comparing import agree, noise

import surefoot as sf
from harness import engine
from surefoot import _C
from surefoot.nn import functional as F

SPECIAL = [0.0, -0.0, 1e-42, 0.5, -1.5, 2.5, 88.7, -104.5, 1e30, math.inf, -math.inf, math.nan]


def fused(x, names):
    """The functions `names` of `x`, side by side, in few kernels."""
    which = sf.arange(len(names), device=x.device).view(-1, 1)
    rows = x.expand(len(names), -1).contiguous()
    result = rows
    for number, name in enumerate(names):
        result = sf.where(which == number, getattr(sf, name)(rows), result)
    return result


@pytest.mark.parametrize("dtype", [sf.float32, sf.float64])
def test_math(dtype):
    x = sf.cat([sf.tensor(SPECIAL), noise(500) * 3]).to(dtype)
    own = "sqrt exp expm1 log log1p tanh sigmoid erf floor ceil trunc round abs neg relu"
    theirs = "sin cos tan asin acos atan sinh cosh asinh acosh atanh log2 log10 erfc"
    for names in own.split(), theirs.split():
        # Where the CPU has fused multiply-adds, our own float32 functions give the same bits.
        same = dtype is sf.float32 and "exp" in names and _C._build_info()["isa"] != "portable"
        tolerance = 0 if same else 1e-6 if dtype is sf.float32 else 1e-14
        got, want = fused(x.cuda(), names).cpu(), fused(x, names)
        sf.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    a, b = noise(2, 5000, dtype=dtype)
    agree(lambda a, b: a.abs() ** b.tanh() + a.atan2(b) + a.hypot(b).copysign(b) + a.fmod(b), a, b)


@pytest.mark.parametrize(
    "dtype", [sf.uint8, sf.int16, sf.int32, sf.int64, sf.float16, sf.bfloat16, sf.complex64]
)
def test_arithmetic_is_exact_in_each_dtype(dtype):
    a, b = noise(2, 40, 128, dtype=dtype)
    agree(lambda a, b: sf.where(a == b, a, (a * b + 3) * a - b[0]), a, b, exact=True)


def test_integers_and_bools():
    a, b = noise(2, 5000, dtype=sf.int64)
    agree(lambda a, b: (a // (b | 1) + a % 7 << 3) ^ ~(a**2 >> b.abs()), a, b)
    agree(lambda a, b: (a > 0) & ~(b < 0) | (a == b), a, b)


LAYOUTS = {
    "dense": lambda x: x,
    "odd length": lambda x: x.view(-1)[:4999],
    "misaligned": lambda x: x.view(-1)[1:4997],
    "short rows": lambda x: x[..., :62],
    "repeated columns": lambda x: x[..., :1].expand(x.shape),
    "repeated rows": lambda x: x[:, :1].expand(x.shape),
    "permuted": lambda x: x.permute(2, 0, 1),
    "reversed": lambda x: x.flip(0, 2),
    "one element": lambda x: x[1, 2, 3],
    "empty": lambda x: x[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    def function(x):
        view = LAYOUTS[layout](x)
        return sf.arange(view.numel(), device=x.device).view(view.shape) * view + 1

    agree(function, noise(7, 13, 64), exact=True)


def test_writes():
    def function(x, y):
        x.mul_(y).add_(2)
        x[:, 4:68] += y[:, :64]
        x.t()[1::2] = y.t()[::2] * 2
        x[1:] = x[:-1]
        return x

    agree(function, *noise(2, 300, 72), exact=True)


def test_random_numbers_are_those_of_the_cpu():
    agree(lambda x: (sf.rand_like(x), F.dropout(x, 0.3)), noise(5000), exact=True)
    agree(lambda x: (sf.randn_like(x), sf.randperm(70, device=x.device).sort().values), noise(50))


SHAPES = [
    (1, 1, 1), (700, 3, 1), (70, 33, 1), (9, 200, 1), (130, 1028, 1), (3, 16388, 1), (1, 70001, 1),
    (900, 2, 3), (1, 700, 5), (3, 90, 64), (1, 3, 20000), (1, 40000, 2), (2, 600, 36),
]  # fmt: skip


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums(shape):
    agree(lambda x: x.sum(1), noise(*shape, dtype=sf.int64).float(), exact=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("amax", sf.float32), ("amin", sf.int64), ("prod", sf.int64), ("sum", sf.bfloat16),
     ("sum", sf.float64), ("all", sf.bool), ("any", sf.bool)],
)  # fmt: skip
def test_other_reductions(name, dtype):
    x = noise(40, 300, dtype=dtype)
    x[0], x[:, 0] = name == "all", name == "all"
    if name == "amax":
        x[3, 7], x[5] = math.nan, -math.inf
    agree(lambda x: [getattr(x, name)(dim) for dim in (0, 1)], x)


@pytest.mark.parametrize("shape", [(1500, 3), (67, 100), (70, 1028)], ids=str)
def test_rows(shape):
    x, weight = noise(*shape), noise(shape[1])
    agree(lambda x: x.softmax(-1), x, gradients=True)
    agree(lambda x, w: F.layer_norm(x * 2, w.shape, w, w), x, weight, gradients=shape[1] > 3)


def test_bits_do_not_depend_on_fusion():
    x = noise(67, 100).cuda()
    results = []
    for fusion in True, False:
        with engine(fusion):
            results.append((x * 2).log_softmax(-1).cpu())
    assert sf.equal(*results)


def test_gathers():
    x, index = noise(6, 3, 20, 20), sf.randint(0, 20, (50,))
    agree(lambda x, i: x[:, :, i], x, index, gradients=True)
    agree(lambda x: F.pad(x, (2, 3, 1, 0), mode="reflect"), x, gradients=True)
    agree(lambda x: F.max_pool2d(x, 3, 2, 1), x, gradients=True)


@pytest.mark.parametrize(
    ("reduce", "dtype"),
    [("sum", sf.float32), ("sum", sf.float64), ("sum", sf.int64), ("prod", sf.int64),
     ("amax", sf.float32), ("amin", sf.float64), ("sum", sf.bool)],
)  # fmt: skip
def test_scatters(reduce, dtype):
    x, values, index = noise(200, dtype=dtype), noise(700, dtype=dtype), sf.randint(0, 190, (700,))
    agree(lambda x, i, v: x.scatter_reduce(0, i, v, reduce), x, index, values)


@pytest.mark.parametrize("shape", [(1, 20000), (300, 6)], ids=str)
def test_the_last_of_equal_indices_wins(shape):
    x, values = noise(shape[0], 50, dtype=sf.float16), noise(*shape, dtype=sf.float16)
    agree(lambda x, i, v: x.scatter(1, i, v), x, sf.randint(0, 50, shape), values, exact=True)


@pytest.mark.parametrize(("shape", "on_request"), [((1, 2000), True), ((300, 6), False)], ids=str)
def test_sums_in_the_order_of_the_cpu(shape, on_request):
    x, index = noise(shape[0], 4), sf.randint(0, 4, shape)
    sf.use_deterministic_algorithms(on_request)
    try:
        agree(lambda x, i, v: x.scatter_add(1, i, v), x, index, noise(*shape), exact=True)
    finally:
        sf.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", [sf.float32, sf.int64, sf.complex128])
def test_scans(dtype):
    for shape in (1, 1, 1), (3, 32, 1), (2, 33, 5), (1, 40000, 1), (2, 3, 17000):
        agree(lambda x: x.cumsum(1), noise(*shape, dtype=dtype))
    agree(lambda x: x.cumprod(1), noise(3, 40, 2, dtype=dtype))


@pytest.mark.parametrize("dtype", [sf.float32, sf.float64, sf.int64, sf.bool])
def test_sorts(dtype):
    for shape in (3, 2, 1), (2, 32, 3), (2, 33, 2), (3, 64, 1), (1, 1500, 1):
        x = noise(*shape, dtype=sf.int64).to(dtype)
        if dtype.is_floating_point and x.numel() > len(SPECIAL):
            x.view(-1)[: len(SPECIAL)] = sf.tensor(SPECIAL)
        agree(lambda x: [x.argsort(1, descending=d, stable=True) for d in (False, True)], x)


def test_sizes_that_depend_on_the_data():
    agree(lambda x: (x.nonzero(), x[x > 2], x.topk(3).values), noise(30, 40, dtype=sf.int64))


def test_64_bit_indices():
    x, index = noise(70, 100), sf.randint(0, 100, (70, 100))
    _C._cuda_set_wide_indices(True)
    try:
        agree(lambda x, i: (x.flip(1) + x[0], x.softmax(1), x.sum(0), x.scatter(1, i, x)), x, index)
    finally:
        _C._cuda_set_wide_indices(False)


def test_new_sizes_and_numbers_compile_nothing(emulator):
    def run(rows, number):
        x = noise(rows, 4 * rows).cuda()
        return ((x + x[0]) * number).softmax(1).sum(0).cpu()

    run(40, 2.0)
    before = emulator.calls("cuModuleLoadData")
    for rows in 41, 50, 63:
        run(rows, rows / 7)
    assert emulator.calls("cuModuleLoadData") == before

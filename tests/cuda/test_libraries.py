"""Products and convolutions: through cuBLASLt and cuDNN, and by our own kernels without them."""

import pytest
from comparing import agree, noise

import surefoot as sf
from harness import python
from surefoot.nn import functional as F

FLOATS = [sf.float32, sf.float64, sf.float16, sf.bfloat16]
NOT_SUPPORTED_BY_CUBLAS, NOT_SUPPORTED_BY_CUDNN = 15, 3000

PRODUCTS = {
    "plain": lambda a, b: a[0, 0] @ b[0, 0],
    "transposed": lambda a, b: b[0, 0].t() @ a[0, 0].t(),
    "one transposed": lambda a, b: a[0, 0] @ a[0, 1].t(),
    "misaligned": lambda a, b: a[0, 0, :, 1:] @ b[0, 0, 1:, 3:],
    "strided": lambda a, b: a[0, 0, :, ::2] @ b[0, 0, ::2, ::3],
    "expanded": lambda a, b: a[0, 0, :1].expand(4, -1) @ b[0, 0, :, :1].expand(-1, 5),
    "vectors": lambda a, b: sf.cat([a[0, 0] @ b[0, 0, :, 2], a[0, 0, 1] @ b[0, 0]]),
    "outer": lambda a, b: a[0, 0, :, :1] @ b[0, 0, :1],
    "batch": lambda a, b: a @ b,
    "one shared": lambda a, b: a[0, 0] @ b[1],
    "crossed batches": lambda a, b: a[:, :1] @ b[:1],
    "permuted batch": lambda a, b: a.transpose(1, 2) @ a.permute(0, 2, 3, 1),
    "bias": lambda a, b: F.linear(a, b[0, 0].t(), b[1, 0, 0]),
    "misaligned bias": lambda a, b: F.linear(a, a[0, 0], b[1, 0, 0, 1:18]),
    "empty": lambda a, b: a[..., :0] @ b[:, :, :0],
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name):
    agree(PRODUCTS[name], noise(2, 3, 17, 24), noise(2, 3, 24, 20))


@pytest.mark.parametrize("dtype", [*FLOATS, sf.int32, sf.complex64])
def test_products_in_each_dtype(dtype):
    x, weight, bias = (noise(*shape, dtype=dtype) for shape in ((19, 40), (33, 40), (33,)))
    agree(F.linear, x, weight, bias, gradients=dtype in (sf.float32, sf.bfloat16))


def test_a_batch_beyond_the_limit_of_a_grid():
    agree(sf.bmm, noise(65540, 1, 2), noise(65540, 2, 1))


@pytest.mark.filterwarnings("ignore:.*cuBLASLt declines")
@pytest.mark.parametrize(("refusals", "size"), [(1, 21), (2, 22)])
def test_products_that_cublas_declines(emulator, refusals, size):
    before = emulator.calls("cublasLtMatmul")
    emulator.fail("cublasLtMatmulAlgoGetHeuristic", NOT_SUPPORTED_BY_CUBLAS, refusals)
    agree(F.linear, noise(size, 35), noise(18, 35), noise(18))
    assert emulator.calls("cublasLtMatmul") - before == 2 - refusals


def test_tf32_only_on_request():
    if not sf.cuda.is_tf32_supported():
        pytest.skip("this GPU has no TF32")
    a, b = noise(2, 128, 128)

    def error():
        return ((a.cuda() @ b.cuda()).cpu() - a @ b).abs().max().item()

    assert error() < 1e-4
    sf.backends.cuda.matmul.allow_tf32 = True
    try:
        assert sf.get_float32_matmul_precision() == "high"
        assert 1e-3 < error() < 0.1
    finally:
        sf.set_float32_matmul_precision("highest")
    assert not sf.backends.cuda.matmul.allow_tf32


CONVOLUTIONS = [
    (F.conv1d, (2, 4, 11), (6, 4, 3), {"stride": 2, "padding": 2}),
    (F.conv2d, (2, 4, 7, 6), (6, 2, 3, 2), {"padding": (1, 0), "dilation": (1, 2), "groups": 2}),
    (F.conv2d, (1, 3, 8, 8), (3, 1, 3, 3), {"stride": (3, 2), "groups": 3}),
    (F.conv2d, (2, 2, 5, 6), (3, 2, 2, 4), {"padding": "same"}),
    (F.conv3d, (2, 2, 4, 5, 3), (3, 2, 2, 3, 1), {"stride": (1, 2, 1), "padding": 1}),
    (F.conv_transpose2d, (2, 4, 3, 4), (4, 4, 3, 3), {"stride": 2, "output_padding": 1}),
    pytest.param(  # this would need a negative padding
        *(F.conv_transpose1d, (2, 2, 5), (2, 2, 3), {"dilation": 3, "output_padding": 2}),
        marks=pytest.mark.filterwarnings("ignore:.*cuDNN declines"),
    ),
]


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize(("function", "input", "weight", "options"), CONVOLUTIONS)
def test_convolutions(function, input, weight, options, enabled):
    sf.backends.cudnn.enabled = enabled
    operands = noise(*input), noise(*weight), noise(weight[0])
    agree(lambda *each: function(*each, **options), *operands, gradients=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_misaligned_convolutions_in_each_dtype(dtype):
    x, weight = noise(3, 3, 5, 5, dtype=dtype), noise(5, 3, 3, 3, dtype=dtype)
    agree(lambda x, w: F.conv2d(x[1:], w[1:]), x, weight)


@pytest.mark.parametrize(("area", "products"), [(8, 2), (6, 0)])
def test_a_window_of_one_element_is_a_product_if_its_rows_are_aligned(emulator, area, products):
    before = emulator.calls("cublasLtMatmul")
    operands = (noise(*shape).bfloat16() for shape in ((3, 8, 2, area // 2), (16, 8, 1, 1), (16,)))
    agree(F.conv2d, *operands, gradients=True)
    assert emulator.calls("cublasLtMatmul") - before == products


def test_half_precision_convolutions_of_a_residual_block():
    shapes = (2, 16, 4, 4), (8, 16, 1, 1), (8, 8, 3, 3)
    agree(
        lambda x, a, b: F.conv2d(F.conv2d(x, a), b, stride=2, padding=1),
        *(noise(*shape).bfloat16() for shape in shapes),
        gradients=True,
    )


@pytest.mark.parametrize(
    ("flags", "refused", "engine"),
    [
        ({}, 0, "unrepeatable"),
        ({"deterministic": True}, 0, "plain"),
        ({"allow_tf32": True}, 0, "quick"),
        ({}, 3, "fallback"),
    ],
)
def test_the_choice_of_a_convolution(emulator, flags, refused, engine):
    """The emulator's first engines lose precision, or want more memory than there is."""
    x, weight = noise(1, 2, 6, 9 + refused), noise(2, 2, 3, 3)
    before = emulator.calls(f"{engine} engine")
    emulator.fail("cudnnPlan", NOT_SUPPORTED_BY_CUDNN, refused)
    with sf.backends.cudnn.flags(enabled=True, **{"allow_tf32": False, **flags}):
        error = (F.conv2d(x.cuda(), weight.cuda()).cpu() - F.conv2d(x, weight)).abs().max()
    assert 1e-5 < error < 0.1 if engine == "quick" else error < 1e-5
    assert emulator.calls(f"{engine} engine") - before == 1
    assert emulator.calls("lossy engine") == 0


def test_a_slow_kernel_is_announced_once(emulator):
    code = f"""
        import ctypes, warnings, surefoot as sf
        fail, F = ctypes.CDLL({emulator.library._name!r}).emulator_fail, sf.nn.functional
        fail(b"cublasLtMatmul", {NOT_SUPPORTED_BY_CUBLAS}, 99)
        fail(b"cudnnBackendExecute", {NOT_SUPPORTED_BY_CUDNN}, 99)
        x = sf.ones(1, 1, 64, 8).cuda()
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            for _ in range(2):
                assert (x @ x.mT).sum() == 64 * 64 * 8 and F.conv2d(x, x).item() == 512
                F.scaled_dot_product_attention(*[x.half()] * 3)
        for each in heard:
            print(each.category.__name__, each.message)
    """
    assert python(code).splitlines() == [
        f"RuntimeWarning {what}, as {library} declines it"
        for what, library in [
            ("a 64 by 8 by 64 product of float32 runs on a slow kernel", "cuBLASLt"),
            ("a convolution of float32 from 1 to 1 channels runs on a slow kernel", "cuDNN"),
            (
                "attention of 64 queries to 64 keys of depth 8 is composed from slower kernels",
                "cuDNN",
            ),
        ]
    ]


def attention(packed, **options):
    """The queries, keys and values lie side by side, as a transformer's one projection has them."""
    query, key, value = packed.transpose(1, 3).unbind(2)
    return F.scaled_dot_product_attention(query, key, value, **options)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("dtype", [sf.float16, sf.bfloat16, sf.float32])
def test_attention(dtype, is_causal):
    packed = noise(2, 64, 3, 2, 16, dtype=dtype)
    agree(lambda x: attention(x, is_causal=is_causal), packed, gradients=True)


def test_attention_with_fewer_keys_and_fewer_heads():
    query, key, value = (noise(1, *shape, 64).bfloat16() for shape in ((4, 128), (2, 64), (2, 64)))
    options = {"enable_gqa": True, "is_causal": True, "scale": 0.1}
    agree(
        lambda *x: F.scaled_dot_product_attention(*x, **options), query, key, value, gradients=True
    )


@pytest.mark.filterwarnings("ignore:.*cuDNN declines")
@pytest.mark.parametrize(("refused", "runs"), [(None, 2), ("forward", 0), ("backward", 1)])
def test_attention_that_cudnn_declines(emulator, refused, runs):
    def function(x):
        emulator.fail("cudnnPlan", NOT_SUPPORTED_BY_CUDNN, int(refused == "forward"))
        result = attention(x)
        emulator.fail("cudnnPlan", NOT_SUPPORTED_BY_CUDNN, int(refused == "backward"))
        return result

    before = emulator.calls("cudnnBackendExecute")
    agree(function, noise(1, 64, 3, 1 + runs, 8).bfloat16(), gradients=True)
    assert emulator.calls("cudnnBackendExecute") - before == runs

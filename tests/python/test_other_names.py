"""Older and rarer names, each held against the op that it stands for."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F
from harness import check_gradients, noise
from surefoot import nn

SINGULAR = sf.tensor([[1.0, 2], [2, 4]])


def x(*shape, is_complex=False):
    return sf.tensor(noise(np.random.default_rng(shape), shape, is_complex))


Z = x(2, 3, 4, is_complex=True)


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        ("F.upsample_nearest(x(1, 2, 3), 5)", "F.interpolate(x(1, 2, 3), 5)"),
        (
            "F.upsample_bilinear(x(1, 2, 3, 3), None, 2)",
            "F.interpolate(x(1, 2, 3, 3), 6, None, 'bilinear', True)",
        ),
        ("F.max_pool2d_with_indices(Z.real, 2)", "F.max_pool2d(Z.real, 2, return_indices=True)"),
        ("F.adaptive_max_pool1d_with_indices(Z.real, 3)", "F.adaptive_max_pool1d(Z.real, 3, True)"),
        ("Z.narrow_copy(1, 1, 2)", "Z[:, 1:]"),
        ("Z.unsafe_chunk(2, 1), sf.unsafe_split(Z, 1)", "Z.chunk(2, 1), Z.split(1)"),
        ("Z.resize(6, 4), Z.resize_as(x(24))", "Z.view(6, 4), Z.flatten()"),
        ("Z.clone().swapaxes_(0, 2), Z.to_dense()", "Z.transpose(0, 2), Z"),
        ("sf.fill_(sf.ones(2), 3)", "sf.full((2,), 3.0)"),
        ("sf.detach_(x(2).requires_grad_() * 2).requires_grad", "False"),
        ("sf.range(1, 3), sf.range(0, 0.5, 0.2)", "sf.arange(1.0, 4), sf.tensor([0, 0.2, 0.4])"),
        ("sf.range(5, 1, -2, dtype=sf.int64)", "sf.tensor([5, 3, 1])"),
        ("Z.permute(2, 0, 1).dim_order(), x(3).expand(2, 3).dim_order()", "(1, 2, 0), (0, 1)"),
        ("sf.from_dlpack(sf.to_dlpack(Z))", "Z"),
        ("sf.functional.einsum('i->', x(3))", "x(3).sum()"),
        ("nn.NLLLoss2d()(x(1, 2, 1, 1), sf.tensor([[[1]]]))", "-x(1, 2, 1, 1)[0, 1, 0, 0]"),
        ("sf.chain_matmul(x(2, 3), x(3, 4), x(4, 1))", "x(2, 3) @ x(3, 4) @ x(4, 1)"),
        ("sf.chain_matmul(x(2, 3))", "x(2, 3)"),
        ("x(3, 2).lu_solve(*sf.lu(x(3, 3)))", "sf.linalg.solve(x(3, 3), x(3, 2))"),
        ("sf.lu(SINGULAR, get_infos=True)[2]", "sf.tensor(2).int()"),
        ("sf.linalg.solve_ex(x(2, 3, 3), x(2, 3)).result", "sf.linalg.solve(x(2, 3, 3), x(2, 3))"),
        (
            "tuple(sf.linalg.solve_ex(sf.stack([sf.eye(2), SINGULAR]), sf.ones(2)))",
            "sf.tensor([[1, 1], [sf.nan] * 2]), sf.tensor([0, 2]).int()",
        ),
        ("sf.linalg.tensorinv(x(2, 3, 6))", "sf.tensor(np.linalg.tensorinv(x(2, 3, 6)))"),
        (
            "sf.linalg.tensorsolve(x(3, 6, 2), x(6), (2, 0))",
            "sf.tensor(np.linalg.tensorsolve(x(3, 6, 2).numpy(), x(6).numpy(), (2, 0)))",
        ),
        ("sf.fft.hfft2(Z, norm='ortho')", "sf.fft.hfft(sf.fft.fft(Z, None, 1), None, 2) / 18**0.5"),
        ("sf.fft.hfftn(sf.fft.ihfftn(Z.real))", "Z.real"),
        ("sf.fft.ihfft2(Z.real)", "sf.fft.ifft2(Z.real)[..., :3]"),
    ],
)
def test_values(got, expected):
    sf.testing.assert_close(eval(got), eval(expected), equal_nan=True)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_gradients_of_a_convolution_as_functions(rank):
    of_input, of_weight = (getattr(nn.grad, f"conv{rank}d_{of}") for of in ("input", "weight"))
    input, weight = x(2, 4, *[4] * rank).requires_grad_(), x(2, 2, *[2] * rank).requires_grad_()
    options = {"stride": 2, "padding": 1, "dilation": 2, "groups": 2}
    output = getattr(F, f"conv{rank}d")(input, weight, **options)
    grad = x(*output.shape)

    def both(input, weight, grad):
        return (
            of_input(input.shape, weight, grad, **options),
            of_weight(input, weight.shape, grad, **options),
        )

    with sf.no_grad():
        got = both(input, weight, grad)
    sf.testing.assert_close(got, sf.autograd.grad(output, (input, weight), grad))
    assert not any(each.requires_grad for each in got)
    check_gradients(both, [each.detach().numpy() for each in (input, weight, grad)])


def test_inference_mode_is_known_to_its_thread():
    ask = sf.is_inference_mode_enabled
    with sf.inference_mode(), sf.no_grad(), ThreadPoolExecutor(1) as pool:
        assert (ask(), pool.submit(ask).result()) == (True, False)
        assert not sf.inference_mode(False)(ask)()
        made = sf.ones(1)
    assert [(inside, ask()) for inside in sf.inference_mode(lambda: (yield ask()))()] == [
        (True, False)
    ]
    assert made.is_inference() is sf.is_inference(made) is False
    (made * sf.ones(1, requires_grad=True)).backward()


def test_a_function_under_other_names():
    class Square(sf.autograd.Function):
        @staticmethod
        def forward(ctx, input):
            ctx.save_for_backward(input)
            ctx.save_for_forward(input)
            return input * input

        @staticmethod
        def vjp(ctx, grad):
            return 2 * grad * ctx.saved_variables[0]

    assert sf.func.jvp(Square.apply, (sf.tensor(3.0),), (sf.tensor(1.0),))[1] == 6


def test_switches():
    assert sf.get_device_module() is sf.get_device_module(sf.device("cpu")) is sf.cpu
    for value in True, False:
        sf.set_anomaly_enabled(value)
        sf.backends.mha.set_fastpath_enabled(not value)
        assert (sf.is_anomaly_enabled(), sf.backends.mha.get_fastpath_enabled()) == (
            value,
            not value,
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sf.range(1, 0)", "range: end must be in reach of 1.0 by steps of 1, got 0.0"),
        ("sf.range(0, 1, 0)", "range: step must be finite and not 0"),
        ("sf.chain_matmul(x(2), x(2, 2))", "chain_matmul: each matrix must have 2 dimensions"),
        ("sf.linalg.lu_factor_ex(SINGULAR, check_errors=True)", "A must have full rank"),
        ("sf.linalg.solve_ex(SINGULAR, SINGULAR, check_errors=True)", "solve_ex: A must"),
        ("sf.linalg.tensorinv(x(2, 3, 5))", "tensorinv: the first 2 dimensions of A must hold"),
        ("sf.linalg.tensorsolve(x(2, 2), x(3))", "tensorsolve: B must have the first sizes of A"),
        ("sf.get_device_module('meta')", "get_device_module: device must be one of"),
        (
            "nn.grad.conv1d_input((1, 1, 4), x(1, 1, 2), x(1, 1, 2))",
            "conv1d_input: grad_output must have shape (1, 1, 3), got (1, 1, 2)",
        ),
        ("nn.grad.conv1d_weight(x(1, 1, 4), (1, 1, -2), Z)", "conv1d_weight: "),
    ],
)
def test_refusals(call, message):
    with pytest.raises(sf.errors.Error, match=re.escape(message)):
        eval(call)

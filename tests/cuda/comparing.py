"""Holds the GPU against the CPU."""

import surefoot as sf

TOLERANCES = {sf.float16: 2e-3, sf.bfloat16: 2e-2, sf.float64: 1e-11, sf.complex128: 1e-11}


def noise(*shape, dtype=sf.float32):
    if dtype.is_floating_point or dtype.is_complex:
        return sf.randn(shape, dtype=dtype)
    return (
        sf.randint(0, 2, shape).bool() if dtype is sf.bool else sf.randint(-9, 9, shape).to(dtype)
    )


def outcome(function, inputs, device, with_gradients):
    leaves = [x.to(device, copy=True) for x in inputs]
    learning = [x.requires_grad_() for x in leaves if with_gradients and x.is_floating_point()]
    sf.manual_seed(1)
    results = function(*leaves)
    results = [results] if isinstance(results, sf.Tensor) else list(results)
    if learning:
        results += sf.autograd.grad(results[0], learning, noise(*results[0].shape).to(results[0]))
    assert {result.device.type for result in results} == {device}
    return [result.detach().cpu() for result in results]


def agree(function, *inputs, exact=False, gradients=False):
    """An error is measured against the largest finite element, as sums differ in their order."""
    expected = outcome(function, inputs, "cpu", gradients)
    for got, want in zip(outcome(function, inputs, "cuda", gradients), expected, strict=True):
        tolerance = scale = 0
        if not exact and want.numel() and (want.is_floating_point() or want.is_complex()):
            tolerance = TOLERANCES.get(want.dtype, 1e-5)
            scale = want.abs().nan_to_num(0, 0, 0).max().item()
        sf.testing.assert_close(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)

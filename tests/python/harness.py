"""What the tests of the core share."""

import contextlib
import os
import subprocess
import sys
import textwrap

import hypothesis
import numpy as np

import surefoot as sf


def examples(count):
    """Hypothesis settings that repeat exactly. `SUREFOOT_TEST_SCALE=100` runs 100x as many."""
    return hypothesis.settings(
        max_examples=count * int(os.environ.get("SUREFOOT_TEST_SCALE", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


@contextlib.contextmanager
def engine(fusion=True, threads=None, jit=None):
    previous = sf.get_fusion(), sf.get_num_threads(), sf.get_jit()
    sf.set_fusion(fusion)
    sf.set_num_threads(threads or previous[1])
    sf.set_jit(jit or previous[2])
    try:
        yield
    finally:
        sf.set_fusion(previous[0])
        sf.set_num_threads(previous[1])
        sf.set_jit(previous[2])


@contextlib.contextmanager
def room_for(size):
    """Lets tensors take only `size` bytes more than they do now."""
    previous = sf.memory.limit()
    sf.memory.set_limit(sf.memory.stats()["allocated_bytes"] + size)
    try:
        yield
    finally:
        sf.memory.set_limit(previous)


def read(tensor):
    """The elements as an array. Unlike `numpy()`, it leaves the tensor's own memory unexposed."""
    return tensor.detach().clone().numpy()


def python(code, **variables):
    """Runs `code` in a new interpreter, which must end cleanly, and returns what it printed.

    A variable that is None is unset.
    """
    environment = {k: v for k, v in {**os.environ, **variables}.items() if v is not None}
    command = [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(code)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def inner(tensor, array):
    """The real inner product, in which a complex number counts as two real ones."""
    product = tensor * sf.tensor(np.conj(array))
    return (product.real if product.is_complex() else product).sum()


def noise(rng, shape, is_complex=False):
    values = rng.standard_normal(shape)
    return np.asarray(values + 1j * rng.standard_normal(shape) if is_complex else values)


def check_gradients(function, arrays, step=1e-6):
    """Holds first and second derivatives against central differences, along random directions."""
    rng = np.random.default_rng(0)

    def weighted_sum(tensors, seed):
        weights = np.random.default_rng(seed)
        return sum(inner(t, noise(weights, t.shape, t.is_complex())) for t in tensors)

    def value(inputs):
        outputs = function(*inputs)
        total = weighted_sum(outputs if isinstance(outputs, tuple) else [outputs], 1)
        # Squaring gives even a linear op an incoming gradient that depends on its inputs.
        return total + total * total / 8

    def gradient(objective, inputs, **options):
        return sf.autograd.grad(objective(inputs), inputs, materialize_grads=True, **options)

    def slope(inputs):
        return weighted_sum(gradient(value, inputs, create_graph=True), 2)

    def leaves(place=None, shift=0):
        return [
            sf.tensor(array + shift if i == place else array, requires_grad=True)
            for i, array in enumerate(arrays)
        ]

    for objective in value, slope:
        for place, found in enumerate(gradient(objective, leaves())):
            array = arrays[place]
            assert (found.shape, read(found).dtype) == (array.shape, array.dtype)
            direction = noise(rng, array.shape, np.iscomplexobj(array))
            ahead, behind = (objective(leaves(place, s * direction)).item() for s in (step, -step))
            scale = 1 + abs(ahead) + np.abs(read(found)).sum()
            np.testing.assert_allclose(
                inner(found, direction).item(),
                (ahead - behind) / (2 * step),
                rtol=0,
                atol=1e-7 * scale,
                err_msg=f"the derivative of the {objective.__name__} for input {place}",
            )

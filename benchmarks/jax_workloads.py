"""The pointwise and MLP workloads for JAX, each step compiled whole."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workloads import Step


def _normal(seed: int, *shape: int, scale: float = 1) -> Any:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32) * np.float32(scale)


def pointwise(jax: Any) -> Step:
    jnp = jax.numpy
    x, y = jnp.array(_normal(0, 1 << 22)), jnp.array(_normal(1, 1 << 22))
    chain = jax.jit(lambda x, y: jnp.exp(jnp.abs(jnp.tanh(x * y + 1.5) * x - y) * -0.25) / 3 + x)
    return lambda: chain(x, y).block_until_ready()


def _training(jax: Any, features: int, width: int, batch: int, update: Any) -> Step:
    """`update` maps a parameter, its two moments, its gradient and the step to the first three."""
    jnp = jax.numpy
    start: list[Any] = []
    for before, after in (features, width), (width, width), (width, 10):
        start.append(_normal(len(start), after, before, scale=before**-0.5))
        start.append(_normal(len(start), after, scale=0.01))
    inputs = jnp.array(_normal(100, batch, features))
    labels = jnp.array(np.random.default_rng(101).integers(0, 10, (batch, 1)))

    def loss_of(parameters: list[Any], x: Any, y: Any) -> Any:
        for layer in 0, 2, 4:
            x = (jax.nn.relu(x) if layer else x) @ parameters[layer].T + parameters[layer + 1]
        return -jnp.take_along_axis(jax.nn.log_softmax(x), y, 1).mean()

    def advance(state: list[Any], count: int, x: Any, y: Any) -> Any:
        loss, grads = jax.value_and_grad(loss_of)([triple[0] for triple in state], x, y)
        return [update(*triple, g, count) for triple, g in zip(state, grads, strict=True)], loss

    compiled = jax.jit(advance, donate_argnums=0)
    state: list[Any] = []
    steps = 0

    def step() -> Any:
        nonlocal state, steps
        if steps % 50 == 0:
            state = [(jnp.array(p), jnp.zeros_like(p), jnp.zeros_like(p)) for p in start]
        state, loss = compiled(state, steps % 50 + 1, inputs, labels)
        steps += 1
        return loss.block_until_ready()

    return step


def small_mlp(jax: Any) -> Step:
    return _training(jax, 32, 32, 32, lambda p, m, v, g, count: (p - 0.01 * g, m, v))


def mlp(jax: Any) -> Step:
    def adam(p: Any, m: Any, v: Any, g: Any, count: Any) -> Any:
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        spread = jax.numpy.sqrt(v / (1 - 0.999**count)) + 1e-8
        return p - 1e-4 / (1 - 0.9**count) * m / spread, m, v

    return _training(jax, 784, 512, 128, adam)


WORKLOADS: dict[str, Callable[[Any], Step]] = {
    workload.__name__: workload for workload in (pointwise, small_mlp, mlp)
}

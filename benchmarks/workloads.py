"""The benchmark's programs, in plain PyTorch style. Each runs unchanged on either framework.

A workload takes the framework's module and returns a step, whose results the two must agree on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Step = Callable[[], Any]


def _normal(fw: Any, seed: int, *shape: int, scale: float = 1) -> Any:
    values = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    return fw.tensor(values * np.float32(scale))


def _training(fw: Any, model: Any, optimizer: Any, *batch_shape: int) -> Step:
    with fw.no_grad():
        for seed, parameter in enumerate(model.parameters()):
            scale = parameter[0].numel() ** -0.5 if parameter.ndim > 1 else 0.01
            parameter.copy_(_normal(fw, seed, *parameter.shape, scale=scale))
    inputs = _normal(fw, 100, *batch_shape)
    labels = fw.tensor(np.random.default_rng(101).integers(0, 10, batch_shape[0]))
    criterion = fw.nn.CrossEntropyLoss()
    start = {name: value.clone() for name, value in model.state_dict().items()}
    steps = 0

    def step() -> Any:
        # Starting over keeps the one batch from being learnt, whose gradients would be subnormal.
        nonlocal steps
        steps += 1
        if steps % 50 == 0:
            model.load_state_dict(start)
        optimizer.zero_grad()
        loss = criterion(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def _mlp(fw: Any, features: int, width: int) -> Any:
    nn = fw.nn
    hidden = nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, 10))


def mlp_sgd(fw: Any) -> Step:
    """MLP 784-512-512-10, batch 128, SGD"""
    model = _mlp(fw, 784, 512)
    return _training(fw, model, fw.optim.SGD(model.parameters(), lr=0.01), 128, 784)


def mlp_adam(fw: Any) -> Step:
    """MLP 784-512-512-10, batch 128, Adam"""
    model = _mlp(fw, 784, 512)
    return _training(fw, model, fw.optim.Adam(model.parameters(), lr=1e-4), 128, 784)


def _cnn(fw: Any, *layers: Any) -> Step:
    model = fw.nn.Sequential(*layers)
    return _training(fw, model, fw.optim.SGD(model.parameters(), 0.001, 0.9), 64, 1, 28, 28)


def cnn(fw: Any) -> Step:
    """MNIST CNN (3x3 convolutions to 32 and 64 channels, pool, 9216-128-10), batch 64, SGD"""
    nn = fw.nn
    features = nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)
    return _cnn(fw, *features, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


def cnn_batch_norm(fw: Any) -> Step:
    """MNIST CNN (two blocks of convolution, batch norm and pool, 1568-10), batch 64, SGD"""
    nn = fw.nn

    def block(before: int, after: int) -> tuple[Any, ...]:
        convolution = nn.Conv2d(before, after, 3, padding=1)
        return convolution, nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)

    return _cnn(fw, *block(1, 16), *block(16, 32), nn.Flatten(), nn.Linear(1568, 10))


def pointwise(fw: Any) -> Step:
    """Ten chained pointwise ops on 4M floats"""
    x, y = _normal(fw, 0, 1 << 22), _normal(fw, 1, 1 << 22)
    return lambda: (((x * y + 1.5).tanh() * x - y).abs() * -0.25).exp() / 3 + x


def small_mlp(fw: Any) -> Step:
    """MLP 32-32-32-10, batch 32, SGD"""
    model = _mlp(fw, 32, 32)
    return _training(fw, model, fw.optim.SGD(model.parameters(), lr=0.01), 32, 32)


def tiny_ops(fw: Any) -> Step:
    """1,000 ops on 16 elements"""
    start, other = _normal(fw, 0, 16), _normal(fw, 1, 16)

    def step() -> Any:
        x = start
        for _ in range(500):
            x = x * 0.5 + other
        return x

    return step


WORKLOADS = {
    workload.__name__: workload
    for workload in (mlp_sgd, mlp_adam, cnn, cnn_batch_norm, pointwise, small_mlp, tiny_ops)
}

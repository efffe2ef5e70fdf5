"""The benchmark's programs, in plain PyTorch style. Each runs unchanged on either framework.

A workload takes the framework's module and returns a step, whose results the two must agree on.
`fw.compile` wraps the part that one would compile; the eager runs make it an identity.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import models

Step = Callable[[], Any]
WORKLOADS: dict[str, Callable[[Any], Step]] = {}
TARGETS: dict[str, float] = {}


def _workload(target: float) -> Callable[[Callable[[Any], Step]], None]:
    """`target` is the speed-up over PyTorch in eager mode that the project aims for."""

    def register(workload: Callable[[Any], Step]) -> None:
        WORKLOADS[workload.__name__] = workload
        TARGETS[workload.__name__] = target

    return register


def normal(fw: Any, seed: int, *shape: int, scale: float = 1) -> Any:
    values = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    return fw.tensor(values * np.float32(scale))


def integers(fw: Any, seed: int, limit: int, *shape: int) -> Any:
    return fw.tensor(np.random.default_rng(seed).integers(0, limit, shape))


def initialised(fw: Any, model: Any) -> Any:
    with fw.no_grad():
        for seed, parameter in enumerate(model.parameters()):
            if parameter.ndim > 1:
                scale = parameter[0].numel() ** -0.5
                parameter.copy_(normal(fw, seed, *parameter.shape, scale=scale))
            elif not (parameter == 1).all():  # a norm's gain stays 1
                parameter.copy_(normal(fw, seed, *parameter.shape, scale=0.01))
    return model


def restarting(model: Any, train: Step) -> Step:
    """Starting over keeps the one batch from being learnt, whose gradients would be subnormal."""
    start = {name: value.clone() for name, value in model.state_dict().items()}
    steps = 0

    def step() -> Any:
        nonlocal steps
        steps += 1
        if steps % 50 == 0:
            model.load_state_dict(start)
        return train()

    return step


def _training(fw: Any, model: Any, optimizer: Any, inputs: Any, classes: int = 10) -> Step:
    forward = fw.compile(initialised(fw, model))
    count = len(inputs) if inputs.is_floating_point() else inputs.numel()
    labels = integers(fw, 101, classes, count)
    criterion = fw.nn.CrossEntropyLoss()

    def step() -> Any:
        optimizer.zero_grad()
        loss = criterion(forward(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return restarting(model, step)


def _gradient(fw: Any, function: Callable[..., Any], *inputs: Any) -> Step:
    """Forward and backward. The step returns the gradient of the first input."""
    forward = fw.compile(function)
    for tensor in inputs:
        tensor.requires_grad_()

    def step() -> Any:
        for tensor in inputs:
            tensor.grad = None
        forward(*inputs).backward()
        return inputs[0].grad

    return step


def _mlp(fw: Any, features: int, width: int) -> Any:
    nn = fw.nn
    hidden = nn.Linear(features, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, 10))


@_workload(4)
def tiny_ops(fw: Any) -> Step:
    """1,000 ops on 16 elements"""
    start, other = normal(fw, 0, 16), normal(fw, 1, 16)

    @fw.compile  # type: ignore[untyped-decorator]
    def chain(x: Any) -> Any:
        for _ in range(50):
            x = x * 0.5 + other
        return x

    def step() -> Any:
        x = start
        for _ in range(10):
            x = chain(x)
        return x

    return step


@_workload(3)
def small_mlp(fw: Any) -> Step:
    """MLP 32-32-32-10, batch 32, SGD"""
    model = _mlp(fw, 32, 32)
    return _training(fw, model, fw.optim.SGD(model.parameters(), lr=0.01), normal(fw, 100, 32, 32))


@_workload(7)
def pointwise(fw: Any) -> Step:
    """Ten pointwise ops, 4M floats"""
    x, y = normal(fw, 0, 1 << 22), normal(fw, 1, 1 << 22)
    chain = fw.compile(lambda x, y: (((x * y + 1.5).tanh() * x - y).abs() * -0.25).exp() / 3 + x)
    return lambda: chain(x, y)


@_workload(6)
def rows(fw: Any) -> Step:
    """RMSNorm and softmax from basic ops, 4096x1024, with backward"""
    weights = normal(fw, 2, 4096, 1024)

    def loss(x: Any, gain: Any) -> Any:
        h = x * fw.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * gain
        e = fw.exp(h - h.max(-1, keepdim=True).values)
        return (e / e.sum(-1, keepdim=True) * weights).sum()

    return _gradient(fw, loss, normal(fw, 0, 4096, 1024), normal(fw, 1, 1024))


@_workload(2.2)
def adamw(fw: Any) -> Step:
    """AdamW, 10M parameters"""
    parameters = [normal(fw, seed, 1000, 1000).requires_grad_() for seed in range(10)]
    for seed, parameter in enumerate(parameters):
        parameter.grad = normal(fw, 10 + seed, 1000, 1000)
    update = fw.compile(fw.optim.AdamW(parameters).step)

    def step() -> Any:
        update()
        return parameters[0].detach()

    return step


@_workload(4)
def windows(fw: Any) -> Step:
    """Upsample, max pool, unpool, average pool, pixel loss, 8x16x64x64, with backward"""
    F, labels = fw.nn.functional, integers(fw, 1, 16, 8, 64, 64)

    def loss(x: Any) -> Any:
        large = F.interpolate(x, scale_factor=2, mode="bilinear")
        pooled, indices = F.max_pool2d(large, 2, return_indices=True)
        scores = F.avg_pool2d(F.max_unpool2d(pooled, indices, 2), 2)
        return F.cross_entropy(scores, labels, reduction="sum")

    return _gradient(fw, loss, normal(fw, 0, 8, 16, 64, 64))


@_workload(2)
def mlp(fw: Any) -> Step:
    """MLP 784-512-512-10, batch 128, Adam"""
    model = _mlp(fw, 784, 512)
    return _training(fw, model, fw.optim.Adam(model.parameters(), 1e-4), normal(fw, 100, 128, 784))


def _with_momentum(fw: Any, model: Any, lr: float, *shape: int) -> Step:
    return _training(fw, model, fw.optim.SGD(model.parameters(), lr, 0.9), normal(fw, 100, *shape))


@_workload(2.5)
def cnn(fw: Any) -> Step:
    """MNIST CNN (32 and 64 channels, 9216-128-10), batch 64"""
    return _with_momentum(fw, models.mnist_cnn(fw), 1e-3, 64, 1, 28, 28)


@_workload(1.8)
def resnet_training(fw: Any) -> Step:
    """ResNet-18 training, 32x32, batch 32"""
    return _with_momentum(fw, models.resnet18(fw, 10, small_images=True), 1e-5, 32, 3, 32, 32)


@_workload(2)
def resnet_inference(fw: Any) -> Step:
    """ResNet-18 inference, 224x224, batch 1"""
    model = fw.compile(initialised(fw, models.resnet18(fw, 1000, small_images=False)).eval())
    image = normal(fw, 100, 1, 3, 224, 224)
    step: Step = fw.no_grad()(lambda: model(image))
    return step


@_workload(1.25)
def gpt_training(fw: Any) -> Step:
    """GPT training, 4 layers of 256, context 128, batch 8"""
    model = models.gpt(fw, 4, 256, 4, 128, 1000)
    optimizer = fw.optim.AdamW(model.parameters(), 1e-5)
    return _training(fw, model, optimizer, integers(fw, 100, 1000, 8, 128), 1000)


@_workload(2.5)
def gpt_decoding(fw: Any) -> Step:
    """GPT decoding with a KV cache, 6 layers of 384, 32 tokens"""
    model = fw.compile(initialised(fw, models.gpt(fw, 6, 384, 6, 128, 1000)).eval())
    caches = [[normal(fw, 2 * i + j, 1, 6, 128, 64) for j in range(2)] for i in range(6)]

    def step() -> Any:
        token = fw.tensor([[1]])
        with fw.no_grad():
            for position in range(64, 96):
                logits = model(token, caches, position)
                token = logits.argmax(-1, keepdim=True)
        return logits

    return step


@_workload(1.1)
def lstm_training(fw: Any) -> Step:
    """LSTM training, 2x256, length 35, batch 20"""
    model = models.lstm(fw, 2, 256, 100)
    optimizer = fw.optim.SGD(model.parameters(), 0.1)
    return _training(fw, model, optimizer, integers(fw, 100, 100, 35, 20), 100)


@_workload(0.95)
def matmul(fw: Any) -> Step:
    """1024^3 matmul"""
    a, b = normal(fw, 0, 1024, 1024, scale=1 / 32), normal(fw, 1, 1024, 1024)
    product = fw.compile(lambda a, b: a @ b)
    return lambda: product(a, b)

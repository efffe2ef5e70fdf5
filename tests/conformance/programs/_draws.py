"""Weights, data and noise from NumPy, since a seed gives other numbers in each framework."""

import numpy as np
import torch

rng = np.random.RandomState(0)


def normal(*shape):
    return torch.from_numpy(rng.standard_normal(shape).astype(np.float32))


def uniform(*shape):
    return torch.from_numpy(rng.random_sample(shape).astype(np.float32))


def integers(low, high, *shape):
    return torch.from_numpy(rng.randint(low, high, shape, dtype=np.int64))


def initialise(model):
    """Redraw every parameter but those that start as a constant, such as a norm's."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.numel() == 1 or parameter.min() < parameter.max():
                fan_in = parameter[0].numel() if parameter.dim() > 1 else 100
                parameter.copy_(normal(*parameter.shape) / fan_in**0.5)
    return model

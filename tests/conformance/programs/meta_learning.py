"""MAML on sine waves with torch.func, then per-sample gradients of the result."""

import torch
from _draws import initialise, uniform
from torch.func import functional_call, grad, vmap

net = torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.Mish(), torch.nn.Linear(16, 1))
params = dict(initialise(net).named_parameters())
optimizer = torch.optim.RAdam(params.values(), lr=0.02)


def error(params, x, y):
    return torch.nn.functional.mse_loss(functional_call(net, params, (x,)), y)


def after_adapting(x, y):
    slopes = grad(error)(params, x[:5], y[:5])
    return error({name: p - 0.02 * slopes[name] for name, p in params.items()}, x[5:], y[5:])


for step in range(10):
    x = uniform(4, 10, 1) * 6 - 3
    y = (1 + uniform(4, 1, 1)) * torch.sin(x + uniform(4, 1, 1))
    loss = vmap(after_adapting)(x, y).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"step {step} query loss {loss:.6f}")

frozen = {name: p.detach() for name, p in params.items()}
for name, each in vmap(grad(error), in_dims=(None, 0, 0))(frozen, x[0], y[0]).items():
    print(name, tuple(each.shape), f"{each.flatten(1).norm(dim=1).median():.6f}")

"""A network solves u'' = -k u in float64, by second derivatives and LBFGS with a line search."""

from collections import OrderedDict

import numpy as np
import torch
from _draws import initialise
from torch.autograd.functional import hessian

torch.set_default_dtype(torch.float64)


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.cos()


class Activation(torch.nn.Module):
    def forward(self, x):
        return Sine.apply(x)


layers = OrderedDict(first=torch.nn.Linear(1, 10), sine=Activation())
layers.update(second=torch.nn.Linear(10, 10), tanh=torch.nn.Tanh(), last=torch.nn.Linear(10, 1))
net = initialise(torch.nn.Sequential(layers))
k = torch.tensor([1.0], requires_grad=True)
x = torch.tensor(np.linspace(0, np.pi, 24)[:, None], requires_grad=True)
optimizer = torch.optim.LBFGS(
    [*net.parameters(), k], max_iter=4, history_size=6, line_search_fn="strong_wolfe"
)


def derivative(u):
    return torch.autograd.grad(u, x, torch.ones_like(u), create_graph=True)[0]


def closure():
    optimizer.zero_grad()
    u = net(x)
    residual = derivative(derivative(u)) + k * u
    loss = 0.1 * residual.square().mean() + torch.mean((u - torch.sin(1.5 * x.detach())) ** 2)
    loss.backward()
    return loss


print("gradcheck", torch.autograd.gradcheck(Sine.apply, (x[:3].detach().requires_grad_(),)))
for step in range(8):
    loss = optimizer.step(closure)
    calls = optimizer.state[optimizer.param_groups[0]["params"][0]]["func_evals"]
    print(f"step {step}: loss {loss.item():.6f}, k {k.item():.6f}, {calls} evaluations")
print(f"u''(1) = {hessian(lambda at: net(at).sum(), torch.ones(1)).item():.6f}")

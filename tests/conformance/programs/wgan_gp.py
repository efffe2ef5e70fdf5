"""A Wasserstein GAN with a gradient penalty, in the idiom of 2018: Variable and typed tensors."""

import numpy as np
import torch
import torch.autograd as autograd
import torch.nn as nn
from _draws import initialise, rng
from torch.autograd import Variable

Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
BATCH, LATENT, LAMBDA = 8, 12, 10

netG = nn.Sequential(
    nn.ConvTranspose2d(LATENT, 16, 4, 1, 0, bias=False),
    nn.BatchNorm2d(16),
    nn.ReLU(True),
    nn.ConvTranspose2d(16, 1, 4, 2, 1),
    nn.Tanh(),
)
netD = nn.Sequential()
netD.add_module("conv1", nn.Conv2d(1, 8, 3, 1, 1))
netD.add_module("relu1", nn.LeakyReLU(0.2, inplace=True))
netD.add_module("conv2", nn.Conv2d(8, 8, 4, 2, 1, bias=False))
netD.add_module("norm2", nn.InstanceNorm2d(8, affine=True))
netD.add_module("relu2", nn.LeakyReLU(0.2, inplace=True))
netD.add_module("conv3", nn.Conv2d(8, 8, 3, 1, 1, bias=False))
netD.add_module("norm3", nn.BatchNorm2d(8))
netD.add_module("pool3", nn.AvgPool2d(2))
netD.add_module("norm4", nn.LayerNorm([8, 2, 2]))
netD.add_module("score", nn.Conv2d(8, 1, 2, bias=False))


def weights_init(m):
    if m.__class__.__name__.find("BatchNorm") != -1:
        m.weight.data.copy_(Tensor(rng.normal(1.0, 0.02, 16)[: m.num_features]))
        m.bias.data.fill_(0)


def gradient_penalty(real, fake):
    alpha = Tensor(rng.random_sample((BATCH, 1, 1, 1))).expand_as(real)
    mixed = Variable(alpha * real + (1 - alpha) * fake, requires_grad=True)
    scores = netD(mixed)
    gradients = autograd.grad(
        outputs=scores,
        inputs=mixed,
        grad_outputs=scores.data.new(scores.size()).fill_(1.0),
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )[0]
    return ((gradients.view(BATCH, -1).norm(2, dim=1) - 1) ** 2).mean() * LAMBDA


def noise():
    return Variable(Tensor(rng.normal(0, 1, (BATCH, LATENT, 1, 1))))


initialise(netG).apply(weights_init)
initialise(netD).apply(weights_init)
optimizerD = torch.optim.Adam(netD.parameters(), lr=1e-3, betas=(0.5, 0.9), eps=1e-5)
optimizerG = torch.optim.Adam(netG.parameters(), lr=1e-3, betas=(0.5, 0.9), eps=1e-5)
one = torch.tensor(1, dtype=torch.float)
real = Tensor(1)

for iteration in range(5):
    for p in netD.parameters():
        p.requires_grad = True
    for _ in range(2):
        batch = torch.from_numpy(np.tanh(rng.randn(BATCH, 1, 8, 8).cumsum(3))).type(Tensor)
        real.resize_as_(batch).copy_(batch)
        netD.zero_grad()
        D_real = netD(Variable(real)).mean()
        D_real.backward(one * -1)
        fake = netG(noise()).data
        D_fake = netD(Variable(fake)).mean()
        D_fake.backward(one)
        penalty = gradient_penalty(real, fake)
        penalty.backward()
        optimizerD.step()

    for p in netD.parameters():
        p.requires_grad = False
    netG.zero_grad()
    G_cost = -netD(netG(noise())).mean()
    G_cost.backward()
    optimizerG.step()
    print(iteration, *(f"{x.cpu().data.numpy():.6f}" for x in (D_real - D_fake, penalty, G_cost)))

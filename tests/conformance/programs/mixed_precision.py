"""A vision transformer under autocast and compile, with a gradient scaler and checkpointing."""

import os
from contextlib import nullcontext

import torch
from _draws import initialise, integers, normal
from torch import nn
from torch.utils.checkpoint import checkpoint

os.environ["TORCHDYNAMO_DISABLE"] = "1"  # spares the reference a minute of compiling


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, 2, batch_first=True)
        self.mlp = nn.Sequential(nn.Linear(width, 32), nn.GELU("tanh"), nn.Linear(32, width))

    def forward(self, x):
        y = self.norm(x)
        x = x + self.attention(y, y, y, need_weights=False)[0]
        return x + self.mlp(x)


class ViT(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.patches = nn.Conv2d(3, width, kernel_size=4, stride=4)
        self.token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(nn.init.trunc_normal_(torch.empty(1, 5, width), std=0.02))
        self.layers = nn.Sequential(Layer(width), Layer(width))
        self.head = nn.Linear(width, 5)

    def forward(self, images):
        x = self.patches(images).flatten(2).mT
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1) + self.positions
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False)
        return self.head(x[:, 0])


torch.set_float32_matmul_precision("highest")
plain = initialise(ViT())
model = torch.compile(plain)
optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9, nesterov=True)
scaler = torch.amp.GradScaler("cpu", init_scale=256.0, growth_interval=3)
images, labels = normal(64, 3, 8, 8), integers(0, 5, 64)

for step in range(10):
    with torch.autocast("cpu", dtype=torch.float16) if step < 8 else nullcontext():
        logits = model(images)
        loss = nn.functional.cross_entropy(logits, labels)
    scaler.scale(loss).backward()
    if step == 4:
        plain.head.bias.grad[0] = torch.inf  # this step must be skipped
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    print(f"{step} {logits.dtype} {loss.dtype} {loss.item():.6f} scale {scaler.get_scale()}")

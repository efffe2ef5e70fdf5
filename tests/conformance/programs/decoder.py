"""A decoder with rotary positions and grouped queries: trained, then run from a KV cache."""

import inspect
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from _draws import initialise, integers
from torch import nn


@dataclass
class Config:
    vocabulary: int = 32
    width: int = 32
    heads: int = 4
    kv_heads: int = 2
    layers: int = 2
    context: int = 16


def rotate(x, angles):
    pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * angles[:, None]).flatten(3).type_as(x)


class Block(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.head_size = config.width // config.heads
        self.sizes = [config.width, *[config.kv_heads * self.head_size] * 2]
        self.norms = nn.ModuleList([nn.RMSNorm(config.width), nn.LayerNorm(config.width)])
        self.qkv = nn.Linear(config.width, sum(self.sizes), bias=False)
        self.out = nn.Linear(config.width, config.width, bias=False)
        self.up, self.down = nn.Linear(config.width, 96), nn.Linear(48, config.width)
        shape = (2, 1, config.kv_heads, config.context, self.head_size)
        self.register_buffer("cache", torch.zeros(shape), persistent=False)

    def forward(self, x, angles, places=None):
        B, T, C = x.size()
        parts = self.qkv(self.norms[0](x)).split(self.sizes, dim=-1)
        q, k, v = (part.view(B, T, -1, self.head_size) for part in parts)
        q, k, v = (part.transpose(1, 2) for part in (rotate(q, angles), rotate(k, angles), v))
        if places is None:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        else:
            self.cache[0, :, :, places] = k
            self.cache[1].index_copy_(2, places, v)
            k, v = self.cache.repeat_interleave(q.size(1) // k.size(1), dim=2)
            y = F.scaled_dot_product_attention(q, k, v, torch.arange(k.size(2)) <= places[:, None])
        x = x + self.out(y.transpose(1, 2).contiguous().view(B, T, C))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * value)


class Decoder(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.body = nn.ModuleDict(
            {
                "embed": nn.Embedding(config.vocabulary, config.width),
                "blocks": nn.ModuleList(Block(config) for _ in range(config.layers)),
            }
        )
        self.head = nn.Linear(config.width, config.vocabulary, bias=False)
        self.body.embed.weight = self.head.weight
        angles = torch.outer(torch.arange(config.context), 100 ** -(torch.arange(4) / 4))
        self.angles = torch.polar(torch.ones_like(angles), angles)

    def forward(self, tokens, places=None):
        x = self.body.embed(tokens)
        angles = self.angles[: x.size(1)] if places is None else self.angles[places]
        for block in self.body.blocks:
            x = block(x, angles, places)
        return self.head(x)


model = initialise(Decoder(Config()))
groups = [
    {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.dim() < 2], "weight_decay": 0.0},
]
fused = "fused" in inspect.signature(torch.optim.AdamW).parameters
optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), fused=fused)
for step in range(10):
    for group in optimizer.param_groups:
        group["lr"] = 0.01 * min(1, (step + 1) / 3)
    for _ in range(2):
        text = (integers(0, 32, 4, 1) + 3 * torch.arange(17)) % 32
        loss = F.cross_entropy(model(text[:, :-1]).view(-1, 32), text[:, 1:].reshape(-1)) / 2
        loss.backward()
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    print(f"step {step} | loss {2 * loss.item():.6f} | norm {norm:.6f}")

with torch.inference_mode():
    text, places = torch.tensor([[1, 4, 7]]), torch.arange(3)
    for _ in range(8):
        logits = model(text[:, places], places)[:, -1]
        gap = (logits - model(text)[:, -1]).abs().max()
        logits[logits < torch.topk(logits, 5).values[:, [-1]]] = -float("inf")
        chance, token = logits.softmax(-1).max(-1, keepdim=True)
        text, places = torch.cat((text, token), dim=1), places[-1:] + 1
        print(f"token {token.item()} chance {chance.item():.6f} cached against whole {gap:.6f}")

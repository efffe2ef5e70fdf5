"""A residual network with mixup, hooks and averaged weights, which resumes from its checkpoint."""

from pathlib import Path

import torch
import torch.nn.parallel
from _draws import initialise, integers, normal, rng
from torch import nn
from torch.optim import lr_scheduler, swa_utils


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            nn.BatchNorm2d(outputs),
            nn.Hardswish(inplace=True),
            nn.Conv2d(outputs, outputs, 3, padding=2, dilation=2, groups=outputs, bias=False),
            nn.BatchNorm2d(outputs, momentum=None),
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(outputs, outputs, 1))
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, x):
        out = self.body(x)
        out = out * self.gate(out).sigmoid()
        out += self.shortcut(x)
        return out.relu_()


class Trainer:
    def __init__(self):
        stem = nn.Conv2d(3, 8, 5, padding=2), nn.MaxPool2d(3, 2, 1, ceil_mode=True)
        head = nn.AdaptiveAvgPool2d((1, 1)), nn.Flatten(), nn.Linear(16, 6)
        self.model = initialise(nn.Sequential(*stem, Residual(8, 8, 1), Residual(8, 16, 2), *head))
        self.average = swa_utils.AveragedModel(
            self.model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.8), use_buffers=False
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.1, 0.9, weight_decay=1e-3)
        stages = [
            lr_scheduler.LinearLR(self.optimizer, 0.1, total_iters=2),
            lr_scheduler.CosineAnnealingLR(self.optimizer, T_max=8),
        ]
        self.scheduler = lr_scheduler.SequentialLR(self.optimizer, stages, milestones=[2])

    def train(self, batches):
        seen = {}
        hooks = [
            self.model[2].register_forward_hook(lambda _, i, out: seen.update(act=out.std())),
            self.model[-1].register_full_backward_hook(lambda _, i, o: seen.update(g=i[0].norm())),
            self.model[0].weight.register_hook(lambda g: g - g.mean((1, 2, 3), keepdim=True)),
        ]
        for images, labels, share in batches:
            soft = nn.functional.one_hot(labels, 6).float()
            logits = self.model(images.lerp(images.roll(1, 0), share))
            loss = nn.functional.cross_entropy(logits, soft.lerp(soft.roll(1, 0), share))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            self.scheduler.step()
            self.average.update_parameters(self.model)
            print(f"loss {loss:.6f} activation {seen['act']:.6f} gradient {seen['g']:.6f}")
        for hook in hooks:
            hook.remove()


batches = [(normal(8, 3, 12, 12), integers(0, 6, 8), rng.beta(0.4, 0.4)) for _ in range(8)]
first = Trainer()
first.train(batches[:4])
torch.save({name: part.state_dict() for name, part in vars(first).items()}, Path("last.pt"))
first.train(batches[4:])

print("resumed")
second = Trainer()
for name, state in torch.load("last.pt", map_location="cpu", weights_only=True).items():
    getattr(second, name).load_state_dict(state)
second.train(batches[4:])
weights = (nn.utils.parameters_to_vector(each.model.parameters()) for each in (first, second))
print("the same weights:", torch.equal(*weights))

swa_utils.update_bn(batches, second.average)
images, labels, _ = batches[0]
logits = second.average.eval()(images)
hits = logits.topk(3, 1, True, True)[1].t().eq(labels.view(1, -1)).reshape(-1).float().sum(0)
print(f"averaged: loss {nn.functional.cross_entropy(logits, labels):.6f}, top 3 {hits:.0f}")

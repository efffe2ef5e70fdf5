"""Segmentation of odd-sized images: skip connections, weighted classes and a Dice loss."""

import torch
from _draws import initialise, normal, uniform
from torch import nn
from torch.nn import functional as F


def double_conv(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, kernel_size=3, padding="same", padding_mode="reflect"),
        nn.GroupNorm(2, outputs),
        nn.SiLU(),
    )


class UNet(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.down = nn.ModuleList([double_conv(3, 4), double_conv(4, 8)])
        self.middle = double_conv(8, 16)
        self.up = nn.ModuleList(
            [
                nn.ConvTranspose2d(16, 8, kernel_size=2, stride=2),
                nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
            ]
        )
        self.merge = nn.ModuleList([double_conv(16, 8), double_conv(12, 4)])
        self.head = nn.Conv2d(4, classes, 1)

    def forward(self, x):
        skips = []
        for block in self.down:
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x, skip = up(x), skips.pop()
            dy, dx = skip.size()[2] - x.size()[2], skip.size()[3] - x.size()[3]
            x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
            x = merge(torch.cat([skip, x], dim=1))
        return self.head(x)


def dice_loss(logits, masks):
    known = (masks != 255).unsqueeze(1)
    truth = F.one_hot(masks.masked_fill(masks == 255, 0), 3).permute(0, 3, 1, 2).float() * known
    scores = logits.softmax(dim=1) * known
    overlap = (scores * truth).sum(dim=(0, 2, 3))
    return 1 - (2 * overlap / (scores + truth).sum(dim=(0, 2, 3)).clamp_min(1e-6)).mean()


images = F.interpolate(normal(4, 3, 5, 5), size=(23, 18), mode="bicubic")
masks = images.argmax(1)
masks[uniform(4, 23, 18) < 0.1] = 255
images = images.to(memory_format=torch.channels_last)

net = initialise(UNet(3)).to(memory_format=torch.channels_last)
criterion = nn.CrossEntropyLoss(torch.tensor([0.5, 1.0, 2.0]), ignore_index=255)
optimizer = torch.optim.RMSprop(net.parameters(), lr=1e-3, eps=1e-4, momentum=0.5, foreach=True)
scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", patience=1)
for step in range(8):
    logits = net(images)
    loss = criterion(logits, masks)
    loss += dice_loss(logits, masks)
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(net.parameters(), 1.0)
    optimizer.step()
    scheduler.step(loss.detach())
    print(f"step {step}: loss {loss:.6f}, lr {1000 * optimizer.param_groups[0]['lr']:.4f}")

with torch.inference_mode():
    print(f"Dice loss in evaluation {dice_loss(net.eval()(images), masks):.6f}")

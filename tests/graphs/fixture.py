"""The graph in version1.graph, which has every kind of node. Run this to write a new version's."""

import sys

import surefoot as sf
from surefoot import nn
from surefoot.nn import functional as F


class Everything(nn.Graph):
    def __init__(self):
        super().__init__()
        self.model = nn.Sequential(
            *(nn.Conv2d(3, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.ConvTranspose2d(2, 1, 2, 2), nn.Flatten(), nn.Linear(16, 3)),
        ).eval()
        for tensor in self.model.parameters():
            steps = sf.arange(tensor.numel()).view(tensor.shape)
            tensor.data.copy_((steps * 7 % 11 - 4) / 8)
        self.calls = sf.zeros(2, dtype=sf.int64)

    def build(self, image, order):
        scores = self.model(image)
        self.calls[1] += 1
        ranked = F.pad(scores, (1, 0), value=-1.0).sort().values.cumsum(1)
        spread = sf.zeros(1, 4).scatter_add(1, order[None], ranked)
        noise = sf.rand(2) * 0
        return scores.softmax(1), {"rest": sf.cat([spread[0], noise]).half(), "calls": self.calls}


def inputs():
    return sf.arange(48.0).view(1, 3, 4, 4) % 5 / 16, sf.tensor([3, 0, 0, 1])


if __name__ == "__main__":
    Everything().save(sys.argv[1], *inputs())

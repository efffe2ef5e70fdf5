"""A graph replays on a GPU as it does on the CPU."""

import io

import pytest

import surefoot as sf
from surefoot import nn


class Step(nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def build(self, images, labels=None):
        if labels is None:
            return self.model(images)
        loss = nn.functional.cross_entropy(self.model(images), labels)
        loss.backward()
        return loss


def test_training_checks_and_saved_files():
    images, labels, found, files = sf.randn(8, 1, 6, 6), sf.randint(0, 3, (8,)), {}, {}
    for device in "cpu", "cuda":
        sf.manual_seed(0)
        layers = nn.Conv2d(1, 4, 3, bias=False), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.Dropout()
        model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 3)).to(device)
        graph, x, y = Step(model), images.to(device), labels.to(device)
        graph.add_optimizer(sf.optim.Adam(model.parameters(), 0.01))
        losses = [graph(x, y).cpu() for _ in range(3)]
        with pytest.raises(IndexError, match=r"cross_entropy: target\[0\] .* got 3 \(in build"):
            graph(x, sf.full_like(y, 3))
        losses.append(graph(x, y).cpu())
        Step(model.eval()).save(file := io.BytesIO(), x)
        files[device] = file.getvalue()
        found[device] = losses, model(x).cpu()
    sf.testing.assert_close(found["cuda"], found["cpu"], rtol=1e-3, atol=1e-3)
    for device in "cpu", "cuda":
        result = nn.Graph.load(io.BytesIO(files["cuda"]), device)(images.to(device))
        sf.testing.assert_close(result.cpu(), found["cuda"][1], rtol=1e-4, atol=1e-4)
    with pytest.raises(NotImplementedError, match="a kernel for the graph's max pool of float32"):
        nn.Graph.load(io.BytesIO(files["cpu"]), "cuda")

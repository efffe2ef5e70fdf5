"""Train a small CNN, written for Jittor, to tell which way the stripes of an image run.

Usage: python -m surefoot run --as jittor examples/train_jittor.py
"""

from typing import Any

import jittor as jt
import numpy as np
from jittor import nn
from jittor.dataset import Dataset

SIZE = 16
DIRECTIONS = 4


class Stripes(Dataset):  # type: ignore[misc]
    """Noisy waves. The label is their direction."""

    def __init__(self, count: int, seed: int) -> None:
        super().__init__()
        rng = np.random.default_rng(seed)
        self.labels = rng.integers(DIRECTIONS, size=count)
        angle = self.labels[:, None, None, None] * np.pi / DIRECTIONS
        rows, columns = np.mgrid[:SIZE, :SIZE]
        phase = rng.uniform(0, 2 * np.pi, angle.shape)
        waves = np.sin(rows * np.cos(angle) + columns * np.sin(angle) + phase)
        self.images = waves + rng.standard_normal(waves.shape)
        self.set_attrs(total_len=count)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.images[index], self.labels[index]


def rms_pool(x: Any, size: int) -> Any:
    """A pooling op that Jittor does not have, in two meta-operators."""
    n, c, height, width = x.shape
    shape = [n, c, height // size, width // size]
    squares = x.sqr().reindex_reduce("add", shape, ["i0", "i1", f"i2/{size}", f"i3/{size}"])
    return (squares / size**2 + 1e-6).sqrt()


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        self.features = nn.Sequential(
            nn.Conv(1, 8, 3, padding=1),
            nn.BatchNorm(8),
            nn.Relu(),
            nn.Pool(2),
            nn.Conv(8, 16, 3, padding=1),
        )
        self.head = nn.Linear(16 * 2 * 2, DIRECTIONS)

    def execute(self, x: Any) -> Any:
        return self.head(rms_pool(self.features(x), 4).flatten(1))


@jt.single_process_scope()  # type: ignore[untyped-decorator]
def report(epoch: int, loss: Any, model: Model, test: Stripes) -> None:
    """Of several processes one runs this, and gets whole batches."""
    correct = sum((model(x).argmax(1)[0] == y).sum().item() for x, y in test)
    print(f"epoch {epoch}: loss {loss.data[0]:.3f}, accuracy {correct / test.total_len:.3f}")


def main() -> None:
    jt.set_global_seed(0)
    train = Stripes(1024, seed=0).set_attrs(batch_size=32, shuffle=True)
    test = Stripes(256, seed=1).set_attrs(batch_size=128)
    model = Model()
    optimizer = nn.Adam(model.parameters(), 0.01)
    for epoch in range(2):
        model.train()
        for images, labels in train:
            loss = nn.cross_entropy_loss(model(images), labels)
            optimizer.step(loss)
        model.eval()
        report(epoch, loss, model, test)


if __name__ == "__main__":
    main()

"""Train a small CNN on several processes, to tell which way the stripes of an image run.

Usage: python -m surefoot.distributed.launch --nproc_per_node 2 examples/train_distributed.py
"""

import argparse
import math
from pathlib import Path

import surefoot as sf
from surefoot import distributed as dist
from surefoot import nn
from surefoot.nn import functional as F
from surefoot.nn.parallel import DistributedDataParallel
from surefoot.utils.data import DataLoader, DistributedSampler, TensorDataset

SIZE = 16
DIRECTIONS = 4


def stripes(count: int, seed: int) -> tuple[sf.Tensor, sf.Tensor]:
    """Noisy waves and their directions, the same on every rank."""
    generator = sf.Generator().manual_seed(seed)
    labels = sf.randint(DIRECTIONS, (count,), generator=generator)
    angle = labels.view(-1, 1, 1, 1) * math.pi / DIRECTIONS
    phase = sf.rand(angle.shape, generator=generator) * 2 * math.pi
    waves = (sf.arange(SIZE)[:, None] * angle.cos() + sf.arange(SIZE) * angle.sin() + phase).sin()
    return waves + sf.randn(waves.shape, generator=generator), labels


def make_model() -> nn.Module:
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
        *(nn.Flatten(), nn.Linear(16, DIRECTIONS)),
    )
    return nn.SyncBatchNorm.convert_sync_batchnorm(model)


@sf.no_grad()
def accuracy(model: nn.Module, images: sf.Tensor, labels: sf.Tensor) -> float:
    """Each rank scores its own slice. A sampler would repeat samples to make the slices equal."""
    own = slice(dist.get_rank(), None, dist.get_world_size())
    correct = (model.eval()(images[own]).argmax(1) == labels[own]).sum()
    dist.all_reduce(correct)
    return float(correct) / len(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save", type=Path, help="where rank 0 writes the weights")
    options = parser.parse_args()

    dist.init_process_group()
    sf.manual_seed(dist.get_rank())
    model = make_model()
    wrapped = DistributedDataParallel(model)  # every rank now has the weights of rank 0
    optimizer = sf.optim.Adam(wrapped.parameters(), 0.01)
    train, test = TensorDataset(*stripes(1024, seed=0)), stripes(256, seed=1)
    sampler: DistributedSampler[int] = DistributedSampler(train)
    loader = DataLoader(train, batch_size=max(32 // dist.get_world_size(), 1), sampler=sampler)

    for epoch in range(options.epochs):
        sampler.set_epoch(epoch)
        wrapped.train()
        for images, labels in loader:
            optimizer.zero_grad()
            F.cross_entropy(wrapped(images), labels).backward()
            optimizer.step()
        score = accuracy(model, *test)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: accuracy {score:.3f}", flush=True)

    if options.save and dist.get_rank() == 0:
        sf.save(model.state_dict(), options.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""Train one network with data, tensor or pipeline parallelism, by choosing its tensors' layouts.

Usage: python -m surefoot.distributed.launch --nproc_per_node 2 examples/train_global.py
"""

import argparse
from typing import Any

import surefoot as sf
import surefoot.nn.functional as F
from surefoot import nn
from surefoot.sbp import broadcast, split


class Network(nn.Module):
    """Two layers, which may lie on different ranks."""

    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(64, 256), nn.Linear(256, 4)

    def forward(self, x: sf.Tensor) -> sf.Tensor:
        hidden = self.up(x).relu()
        scores: sf.Tensor = self.down(hidden.to_global(self.down.weight.placement))
        return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parallel", choices=("data", "tensor", "pipeline"), default="data")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--checkpoint", help="where to save the model, for any number of ranks")
    options = parser.parse_args()

    sf.manual_seed(0)
    everyone = sf.placement.all("cpu")
    model = Network().to_global(everyone, broadcast)
    if options.parallel == "tensor":
        model.up.to_global(sbp=split(0))
        model.down.to_global(sbp=split(1))
    elif options.parallel == "pipeline":
        model.up.to_global(sf.placement("cpu", [0]))
        model.down.to_global(sf.placement("cpu", [sf.env.get_world_size() - 1]))
    optimizer = sf.optim.Adam(model.parameters(), 0.01)

    batch = split(0) if options.parallel == "data" else broadcast
    layout: dict[str, Any] = {"placement": model.up.weight.placement, "sbp": batch}
    for step in range(options.steps):
        x = sf.randn(32, 64, **layout)
        labels = x[:, :4].argmax(1).to_global(model.down.weight.placement)
        loss = F.cross_entropy(model(x), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0 or step == options.steps - 1:
            value = loss.item()  # on every rank, as it may have to be fetched
            if sf.env.get_rank() == 0:
                print(f"step {step}: loss {value:.4f}")
    if options.checkpoint:
        sf.save(model.state_dict(), options.checkpoint, global_dst_rank=0)


if __name__ == "__main__":
    main()

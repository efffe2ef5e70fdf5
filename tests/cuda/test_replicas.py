"""Data parallelism with a module on each rank's GPU. Its tensors travel through the host."""

import copy

import pytest

import ranks
import surefoot as sf
from surefoot import distributed as dist
from surefoot import nn
from surefoot.nn.parallel import DistributedDataParallel

world = ranks.World(__file__, 2)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(4, 3), nn.BatchNorm1d(3)

    def forward(self, batch):
        return self.norm(self.linear(batch["rows"][0])).sin().mean()


@world.case
def test_inputs_move_to_the_gpu_and_gradients_are_averaged():
    index = dist.get_rank() % sf.cuda.device_count()
    sf.manual_seed(0)
    reference, rows = Model(), sf.randn(6, 4)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(reference)).cuda(index)
    with pytest.raises(ValueError, match="device_ids must hold the module's device"):
        DistributedDataParallel(model, device_ids=[index + 1])
    wrapper = DistributedDataParallel(model, device_ids=[index], output_device=f"cuda:{index}")
    wrapper({"rows": [rows.chunk(2)[dist.get_rank()]]}).backward()
    reference({"rows": [rows]}).backward()
    for got, wanted in zip(model.parameters(), reference.parameters(), strict=True):
        sf.testing.assert_close(got.grad.cpu(), wanted.grad, rtol=1e-4, atol=1e-4)
    sf.testing.assert_close(model.norm.running_var.cpu(), reference.norm.running_var)

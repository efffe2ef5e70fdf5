"""SyncBatchNorm on real MPI processes, against batch norm of the whole batch."""

import copy

import ranks
import surefoot as sf
from replicas import close, data, everyone, grads
from surefoot import distributed as dist
from surefoot import nn

world = ranks.World(__file__, 2, 3)


@world.cases(
    [
        ([4, 4, 4], (3,), 0, sf.float32, {}, 1e-5),
        ([1, 6, 2], (3, 5), 0, sf.float32, {"momentum": None}, 1e-5),
        ([0, 3, 1], (3, 2, 2), 0, sf.float32, {"affine": False}, 1e-5),
        ([1, 1, 0], (3,), 0, sf.float64, {"track_running_stats": False, "bias": False}, 1e-9),
        ([0, 0, 0], (3, 2), 0, sf.float32, {}, 0),
        ([3, 9, 5], (3, 40, 40), 1e3, sf.float32, {}, 2e-3),
        ([3, 9, 5], (3, 4), 1e9, sf.float64, {}, 1e-5),
        ([3, 9, 5], (3, 4), 0, sf.bfloat16, {}, 2e-2),
    ]
)
def test_sync_batch_norm(sizes, shape, offset, dtype, options, tolerance):
    rank, sizes = dist.get_rank(), sizes[: dist.get_world_size()]
    layer = nn.SyncBatchNorm(3, dtype=sf.promote_types(dtype, sf.float32), **options)
    sf.manual_seed(0)
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    reference = copy.deepcopy(layer).double()
    reference.process_group = [dist.new_group([each]) for each in everyone()][rank]
    for step in range(2):
        whole = (data(0, step, (sum(sizes), *shape)).double() + offset).to(dtype)
        weights = data(1, step, whole.shape).to(dtype)
        own, whole = whole.split(sizes)[rank].requires_grad_(), whole.double().requires_grad_()
        got, wanted = layer(own), reference(whole)
        got.backward(weights.split(sizes)[rank]), wanted.backward(weights.double())
        assert got.dtype == dtype
        close(got.double(), wanted.split(sizes)[rank], tolerance)
        close(own.grad.double(), whole.grad.split(sizes)[rank], tolerance)
    for got, wanted in zip(grads(layer), grads(reference), strict=True):
        dist.all_reduce(got)
        close(got.double(), wanted, 10 * tolerance)
    close(layer.double().state_dict(), reference.state_dict(), tolerance)


@world.case
def test_sync_batch_norm_has_a_second_derivative():
    sizes, rank = [3, 0, 2][: dist.get_world_size()], dist.get_rank()
    whole = data(0, 0, (sum(sizes), 4, 2)).double()
    results = []
    for layer, x in (nn.SyncBatchNorm(4), whole.split(sizes)[rank]), (nn.BatchNorm1d(4), whole):
        x = x.clone().requires_grad_()
        (slope,) = sf.autograd.grad(layer.double()(x).sin().sum(), x, create_graph=True)
        results += sf.autograd.grad(slope.square().sum(), x)
    close(results[0], results[1].split(sizes)[rank], 1e-9)

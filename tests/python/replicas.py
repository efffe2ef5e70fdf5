"""Holds a model that ranks train together against one that each trains alone on all the data."""

import surefoot as sf
from surefoot import distributed as dist
from surefoot import nn
from surefoot.distributed.optim import ZeroRedundancyOptimizer
from surefoot.nn.parallel import DistributedDataParallel as DDP


def close(got, wanted, tolerance=1e-5):
    sf.testing.assert_close(got, wanted, rtol=tolerance, atol=tolerance)


def grads(model):
    return [p.grad for p in model.parameters()]


def same_grads(model, reference, tolerance=1e-5):
    for got, wanted in zip(grads(model), grads(reference), strict=True):
        assert (got is None) == (wanted is None)
        if got is not None:
            close(got, wanted, tolerance)


def data(rank=None, step=0, shape=(5, 4)):
    rank = dist.get_rank() if rank is None else rank
    return sf.randn(shape, generator=sf.Generator().manual_seed(100 * step + rank))


def everyone():
    return range(dist.get_world_size())


def pair(make, **options):
    """A wrapper whose ranks started apart, and a plain model with the weights of rank 0."""
    sf.manual_seed(0)
    reference = make()
    sf.manual_seed(dist.get_rank())
    return DDP(make(), **options), reference


def backward_both(wrapper, reference, loss):
    """`loss(model, rank)` for this rank on the wrapper, and its mean over ranks on the other."""
    loss(wrapper, dist.get_rank()).backward()
    for rank in everyone():
        (loss(reference, rank) / len(everyone())).backward()


def squares(step=0):
    return lambda model, rank: model(data(rank, step)).abs().square().mean()


def mlp():
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 6), nn.Tanh(), nn.Linear(6, 2))


def with_buffer(module):
    module.register_buffer("steps", sf.zeros(()))
    return module


def sharded(model, **options):
    return ZeroRedundancyOptimizer(model.parameters(), sf.optim.Adam, **options)

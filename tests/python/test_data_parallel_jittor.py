"""Jittor's conventions for a job of several processes."""

import re

import numpy as np
import pytest

import ranks
import surefoot.compat.jittor as jt
from surefoot.compat.jittor import nn

world = ranks.World(__file__, 3)


class Numbers(jt.dataset.Dataset):
    def __getitem__(self, index):
        return index


def test_a_process_that_is_alone():
    assert (jt.in_mpi, jt.rank, jt.world_size, jt.mpi) == (False, 0, 1, None)
    x = jt.array([1.0, 2.0])
    for result in x.mpi_all_reduce("mean"), x.mpi_broadcast(), x.mpi_reduce():
        assert result.tolist() == [1, 2]
    assert jt.single_process_scope(1)(lambda: 5)() == 5


@world.case
def test_names_and_the_single_process_scope():
    assert (jt.in_mpi, jt.world_size, jt.mpi.world_size()) == (True, 3, 3)
    assert jt.rank == jt.mpi.world_rank() == jt.mpi.local_rank()

    @jt.single_process_scope(rank=1)
    def alone():
        batches = [batch.tolist() for batch in Numbers().set_attrs(total_len=3)]
        total = jt.array([2.0]).mpi_all_reduce().item()
        return jt.in_mpi, jt.mpi.world_size(), jt.mpi.world_rank(), batches, total

    assert alone() == ((False, 1, 0, [[0, 1, 2]], 2) if jt.rank == 1 else None)
    assert jt.in_mpi
    jt.mpi.mpi_barrier()
    for different, seed in (True, 5 + 2591 * jt.rank), (False, 5):
        jt.set_global_seed(5, different)
        assert jt.get_seed() == seed


@world.cases(
    [
        (lambda x: x.mpi_all_reduce(), [6, 6, 6], [6, 6, 6]),
        (lambda x: x.mpi_all_reduce("mean"), [2, 2, 2], [2, 2, 2]),
        (lambda x: x.mpi_broadcast(1), [2, 2, 2], [0, 6, 0]),
        (lambda x: x.mpi_reduce(root=2), [0, 0, 6], [3, 3, 3]),
        (lambda x: jt.mpi.ops.mpi_reduce(x, "mean"), [2, 0, 0], [1 / 3] * 3),
    ]
)
def test_collectives_and_their_gradients(collective, values, slopes):
    x = jt.array([jt.rank + 1.0])
    y = collective(x)
    assert (x.item(), y.item()) == (jt.rank + 1, values[jt.rank])
    assert jt.grad(y * (jt.rank + 1), x).item() == pytest.approx(slopes[jt.rank])


@world.case
def test_collectives_in_place():
    array, variables = np.full(2, jt.rank), [jt.array([jt.rank + 1]) for _ in range(3)]
    jt.mpi.broadcast(array, 2)
    jt.mpi.var_broadcast(variables[0]), jt.mpi.var_all_reduce(variables[1])
    jt.mpi.var_reduce(variables[2], 1)
    assert [*array, *(var.item() for var in variables)] == [2, 2, 1, 6, [1, 6, 3][jt.rank]]


@world.cases(
    [
        (
            lambda: jt.ones(1).mpi_all_reduce("max"),
            "mpi_all_reduce: op must be one of 'add', 'mean'",
        ),
        (lambda: jt.ones(1).mpi_broadcast(3), "mpi_broadcast: root must be in [0, 3), got 3"),
        (lambda: jt.ones(1 + (jt.rank == 2)).mpi_reduce(), "rank 2"),
        (lambda: jt.single_process_scope(3), "rank must be in [0, 3), got 3"),
        (lambda: list(Numbers(2).set_attrs(total_len=4)), "at least the number of ranks, 3, got 2"),
        (lambda: nn.BatchNorm(3)(jt.ones(2, 4)), "BatchNorm: input must have 3 channels"),
    ]
)
def test_bad_calls_raise_and_work_goes_on(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()
    assert jt.ones(1).mpi_all_reduce().item() == 3


@world.cases(
    [
        (7, 6, False, [[[0, 1], [6]], [[2, 3], [6]], [[4, 5], [6]]]),
        (7, 6, True, [[[0, 1]], [[2, 3]], [[4, 5]]]),
        (9, 5, False, [[[0, 1], [5, 6]], [[2, 3], [7, 8]], [[4], [7, 8]]]),
        (4, 4, False, [[[0, 1]], [[2, 3]], [[2, 3]]]),
    ]
)
def test_ranks_divide_each_batch(count, batch_size, drop_last, wanted):
    dataset = Numbers(batch_size, drop_last=drop_last).set_attrs(total_len=count)
    assert [batch.tolist() for batch in dataset] == wanted[jt.rank]
    assert len(dataset) == len(wanted[jt.rank])


@world.case
def test_ranks_shuffle_alike():
    jt.set_global_seed(0)
    dataset, rng = Numbers(6, shuffle=True).set_attrs(total_len=12), np.random.default_rng(1)
    for _ in range(2):
        wanted = rng.permutation(12).reshape(2, 3, 2)[:, jt.rank]
        assert [batch.tolist() for batch in dataset] == wanted.tolist()


def train(sync):
    jt.set_seed(jt.mpi.world_rank())
    model = nn.Sequential(nn.Conv(1, 2, 3), nn.BatchNorm(2, sync=sync), nn.Relu(), nn.Conv(2, 1, 2))
    model.mpi_param_broadcast()
    optimizer = nn.SGD(model.parameters(), 0.1, momentum=0.9)
    rng = np.random.default_rng(0)
    dataset = jt.dataset.VarDataset(rng.normal(size=(24, 1, 4, 4)), rng.normal(size=(24, 1, 1, 1)))
    for x, y in dataset.set_attrs(batch_size=6):
        optimizer.step((model(x) - y).sqr().mean())
    return np.concatenate([parameter.numpy().ravel() for parameter in model.parameters()])


@world.case
def test_training_matches_one_process():
    wanted = jt.single_process_scope(jt.rank)(train)(True)
    np.testing.assert_allclose(train(True), wanted, atol=1e-4)
    assert np.abs(train(False) - wanted).max() > 1e-2


@world.case
def test_losses_made_before_the_first_step_all_count():
    x = jt.array([float(jt.rank)])
    optimizer = nn.SGD([x], 1)
    for loss in [x * jt.rank, x * 10]:
        optimizer.backward(loss)
    optimizer.step()
    assert x.item() == -11


@world.case
def test_the_optimizer_brings_parameters_in_step():
    x = jt.array([float(jt.rank)])
    optimizer = nn.Optimizer([x], 1, param_sync_iter=2)
    for wanted in -1, -2 + jt.rank, -3:
        optimizer.step(x * jt.rank)
        assert x.item() == wanted
        x.update(x + jt.rank)

"""Uneven inputs and the sharded optimizer, on real MPI processes."""

import contextlib
import io

import pytest

import ranks
import surefoot as sf
from replicas import (
    backward_both,
    close,
    data,
    everyone,
    mlp,
    pair,
    same_grads,
    sharded,
    squares,
    with_buffer,
)
from surefoot import distributed as dist
from surefoot.distributed.algorithms import Join
from surefoot.distributed.optim import ZeroRedundancyOptimizer
from surefoot.nn.parallel import DistributedDataParallel as DDP

world = ranks.World(__file__, 2, 3)
TINY = 1e-5  # MB, so that nearly every parameter has a bucket of its own


@world.cases([(True, False), (False, False), (True, True)])
def test_ranks_may_run_out_of_input(divides_by_all, is_sharded):
    wrapper, reference = pair(lambda: with_buffer(mlp()), bucket_cap_mb=TINY)
    counts = [1, 4, 2][: dist.get_world_size()]
    own = sharded(wrapper) if is_sharded else sf.optim.Adam(wrapper.parameters())
    joinables = [wrapper, own] if is_sharded else [wrapper]
    with Join(joinables, divide_by_initial_world_size=divides_by_all):
        for step in range(counts[dist.get_rank()]):
            with wrapper.no_sync() if not is_sharded and step == 2 else contextlib.nullcontext():
                squares(step)(wrapper, dist.get_rank()).backward()
            if is_sharded or step != 2:
                own.step(), own.zero_grad()
            wrapper.module.steps += 1
    optimizer = sf.optim.Adam(reference.parameters())
    for step in range(4):
        active = [rank for rank in everyone() if counts[rank] > step]
        for rank in active:
            (squares(step)(reference, rank) / len(counts if divides_by_all else active)).backward()
        if is_sharded or step != 2:
            optimizer.step(), optimizer.zero_grad()
    reference.steps += 4
    close(wrapper.module.state_dict(), reference.state_dict())
    backward_both(wrapper, reference, squares())
    same_grads(wrapper, reference)


@world.case
def test_join_can_stop_every_rank():
    wrapper, steps = DDP(mlp()), []

    def train():
        for step in range(1 + 2 * dist.get_rank()):
            wrapper(data()).sum().backward()
            steps.append(step)

    with pytest.raises(RuntimeError, match="exhausted"), wrapper.join(True, True, True):
        train()
    assert steps == [0]


@world.case
def test_a_sharded_optimizer_steps_saves_and_loads_as_a_whole_one():
    wrapper, reference = pair(mlp)
    own = ZeroRedundancyOptimizer(wrapper.module[:3].parameters(), sf.optim.AdamW, lr=0.1)
    whole = sf.optim.AdamW(reference[:3].parameters(), lr=0.1)
    for optimizer, model in (own, wrapper.module), (whole, reference):
        optimizer.add_param_group({"params": model[4].parameters(), "weight_decay": 0.5})
    schedulers = [sf.optim.lr_scheduler.StepLR(optimizer, 1, 0.5) for optimizer in (own, whole)]
    for step in range(4):
        own.zero_grad(), whole.zero_grad()
        backward_both(wrapper, reference, squares(step))
        for each in own, whole, *schedulers:
            each.step()
        if step == 1:
            file = io.BytesIO()
            sf.save(whole.state_dict(), file)
            own.optim.state.clear()
            own.load_state_dict(sf.load(io.BytesIO(file.getvalue())))
    close(wrapper.module.state_dict(), reference.state_dict(), 1e-4)
    kept = sf.tensor(len(own.optim.state))
    assert kept < 6
    dist.all_reduce(kept)
    assert kept == 6
    own.consolidate_state_dict(to=1)
    if dist.get_rank() == 1:
        assert own.state_dict()["param_groups"] == whole.state_dict()["param_groups"]
        close(own.state_dict()["state"], whole.state_dict()["state"], 1e-4)

"""Global tensors: layouts and their conversions, factories, modules, errors and checkpoints."""

import copy
import itertools
import pickle
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

import ranks
import surefoot as sf
from harness import python
from spreading import B, P, S, assert_same, check_op, everyone, layouts, numbers, part_of, spread
from surefoot import nn
from surefoot.nn.parallel import DistributedDataParallel

world = ranks.World(__file__, 3)
others = ranks.World(__file__, 2, 4)


def rank():
    return sf.env.get_rank()


def row():
    return sf.placement.all("cpu")


def check_conversions(value, source, target):
    weights = numbers(*value.shape, seed=1, requires_grad=False)
    for old in layouts(value, source):
        given = spread(value, source, old)
        for new in layouts(value, target):
            given.grad = None
            moved = given.global_to_global(target, new)
            assert (moved.placement, moved.sbp) == (target, new)
            assert_same(moved, value, f"{old} to {new}")
            moved.backward(spread(weights, target, new))
            assert_same(given.grad, weights, f"the gradient of {old} to {new}")


def check_every_pair():
    check_conversions(numbers(7, 2), everyone(), everyone())
    last = sf.env.get_world_size() - 1
    pairs = [([0], [last]), (range(last + 1), [last, 0])]
    pairs = [([[0, 1], [2, 3]], [3, 1, 0])] if last == 3 else pairs
    for source, target in pairs:
        check_conversions(numbers(5, 2), sf.placement("cpu", source), sf.placement("cpu", target))


@world.case
def test_every_pair_of_layouts_on_three_ranks():
    check_every_pair()


@others.case
def test_every_pair_of_layouts_on_two_ranks_and_a_mesh():
    check_every_pair()


@others.case
def test_local_tensors_are_joined_along_every_axis():
    value = numbers(7, 2, requires_grad=False)
    for sbp in layouts(value, everyone()):
        local = sf.tensor(part_of(value.numpy(), everyone(), sbp))
        assert_same(local.to_global(everyone(), sbp), value, str(sbp))


@world.case
def test_local_tensors_become_global():
    size = sf.env.get_world_size()
    local = sf.full((2,), rank() + 1.0, requires_grad=True)
    assert (local.is_local, local.is_global, local.to_local() is local) == (True, False, True)
    assert local.to_global(row(), B).tolist() == [1, 1]
    assert local.to_global(row(), P()).tolist() == [size * (size + 1) / 2] * 2
    joined = local.local_to_global(row(), S(0), check_meta=False)
    assert joined.tolist() == [r + 1 for r in range(size) for _ in "ab"]
    (joined * joined).sum().backward()
    assert local.grad.tolist() == [2 * (rank() + 1)] * 2

    uneven = sf.full((rank() * 2,), float(rank()), requires_grad=True)
    joined = uneven.to_global(row(), [S(0)])
    wanted = np.repeat(np.arange(size), np.arange(size) * 2)
    assert joined.to_local().tolist() == part_of(wanted, row(), [S(0)]).tolist()
    joined.square().sum().backward()
    assert uneven.grad.tolist() == [2 * rank()] * len(uneven)


@world.case
def test_memory_is_shared_with_the_local_tensor_unless_copied():
    local = sf.zeros(2)
    shared, copied = (local.to_global(row(), S(0), copy=flag) for flag in (False, True))
    shared.to_local().add_(1)
    copied.to_local(copy=True).add_(1)
    assert (local.tolist(), shared.min().item(), copied.max().item()) == ([1, 1], 1, 0)


@world.case
def test_replicas_get_one_gradient_through_to_local():
    weight = sf.ones(2, placement=row(), sbp=B, requires_grad=True)
    (weight.to_local() * (rank() + 2)).sum().backward()
    assert weight.grad.to_local().tolist() == [2, 2]


FACTORIES = [
    lambda **where: sf.zeros(7, 2, **where),
    lambda **where: sf.full((7, 2), 3, dtype=sf.int32, **where),
    lambda **where: sf.eye(7, 2, **where),
    lambda **where: sf.tensor([[1.0, 2], [3, 4], [5, 6]], **where),
    lambda **where: sf.Tensor([[1, 2], [3, 4]], **where).new([[5, 6]]),
    lambda **where: sf.randn(7, 2, **where),
    lambda **where: sf.randint(9, (7, 2), **where),
    lambda **where: sf.rand_like(sf.empty(7, 2, **where)),
    lambda **where: sf.ones(7, 2, **where).new_full((3, 3), 2.0),
    lambda **where: nn.functional.dropout(sf.ones(7, 2, **where)),
    lambda **where: nn.init.kaiming_uniform_(sf.empty(7, 2, **where)),
    lambda **where: nn.init.trunc_normal_(sf.empty(7, 2, **where)),
    lambda **where: nn.init.orthogonal_(sf.empty(7, 2, **where)),
    lambda **where: nn.init.eye_(sf.empty(7, 2, **where)),
    lambda **where: nn.init.sparse_(sf.empty(7, 2, **where), 0.5),
]


@world.case
def test_factories_give_the_first_ranks_values_in_any_layout():
    for make, sbp in itertools.product(FACTORIES, [B, S(0), S(1), P]):
        sf.manual_seed(0)
        wanted = make(), make()
        sf.manual_seed(rank())
        for each in wanted:
            made = make(placement=row(), sbp=sbp)
            assert_same(made, each, f"{FACTORIES.index(make)} as {sbp}", 1e-6)
        assert sf.initial_seed() == rank()
    assert sf.arange(7, placement=row(), sbp=S(0)).tolist() == list(range(7))
    assert sf.tensor([rank()], placement=row(), sbp=B).to_local().tolist() == [0]


@world.case
def test_global_mode_places_the_factories_of_models():
    def forward(x):
        positions = nn.Embedding(5, 2).double()(sf.arange(len(x), device=x.device))
        noise = sf.distributions.Normal(x, 2.0).rsample()
        return positions + noise * sf.ones(()) + sf.Tensor([1, 2]) + sf.randn(5, 1)

    sf.manual_seed(0)
    value, local = numbers(5, 2), sf.ones(2)
    wanted, x = forward(value), spread(value, row(), [S(0)])
    sf.manual_seed(rank())
    with sf.global_mode(True, row(), S(0)):
        assert_same(forward(x), wanted, tolerance=1e-6)
        with sf.global_mode(False):
            assert sf.ones(2).is_local
        with sf.global_mode(True, sf.placement("cpu", [1]), B):
            assert sf.ones(2).to_local().tolist() == [1, 1] * (rank() == 1)
        assert (sf.ones(2).sbp, sf.ones(2, placement=row(), sbp=B).sbp) == ((S(0),), (B,))
        unplaced = sf.normal(local, 1.0), local.to("cpu"), sf.ones(2, device="meta")
        assert all(tensor.is_local for tensor in unplaced)
        if rank() == 0:  # what Surefoot makes for its own use needs no other rank
            assert len([*sf.utils.data.DataLoader(local, shuffle=True), repr(local)]) == 3
    assert sf.ones(2).is_local


@world.case
def test_a_local_index_serves_if_every_rank_has_the_same():
    def packed(x):
        sequence = rnn.pack_padded_sequence(x, [2, 5, 1], enforce_sorted=False)
        return rnn.pad_packed_sequence(sequence)[0]

    rnn, index = nn.utils.rnn, sf.tensor([4, 0, 4])
    for function in packed, lambda x: x[index], lambda x: x[sf.arange(5) > 2]:
        for placement in row(), sf.placement("cpu", [2, 1]):
            check_op(function, [numbers(5, 3)], placement, 2)


@world.case
def test_a_factory_makes_only_this_ranks_part():
    before = sf.memory.stats()["allocated_bytes"]
    sf.memory.reset_peak()
    made = sf.randn(1200, 1000, placement=row(), sbp=S(0))
    made.to_local().sum().item()
    assert sf.memory.stats()["peak_allocated_bytes"] - before < made.nbytes * 0.75


@world.case
def test_ranks_outside_know_all_but_the_data():
    x = sf.arange(6.0, placement=sf.placement("cpu", [1]), sbp=S(0)).view(2, 3)
    assert (x.shape, x.dtype, x.device.type, x.is_meta) == ((2, 3), sf.float32, "cpu", False)
    assert x.to_local().shape == ((2, 3) if rank() == 1 else (0,))
    assert x.numpy().tolist() == np.asarray(x).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (float(x.max()), int(x.sum()), bool(x[0, 0]), f"{x.mean():.1f}") == (5, 15, False, "2.5")
    assert x.equal(x)
    assert [len(each) for each in x] == [3, 3]
    assert repr(x[0]) == (
        'tensor([0., 1., 2.],\n       placement=surefoot.placement(type="cpu", ranks=[1]), '
        "sbp=(surefoot.sbp.split(dim=0),))"
    )


@world.case
def test_hooks_and_gradients_are_global():
    x = spread(numbers(5, 2), row(), [S(0)])
    seen = []
    x.register_hook(lambda gradient: seen.append(gradient.shape) or gradient / gradient.sum())
    x.sum().backward()
    assert (seen, x.grad.sbp, x.grad is x.grad) == ([(5, 2)], (S(0),), True)
    first = x.grad[0]
    x.sum().backward()
    assert first.tolist() == [0.2, 0.2]
    x.grad = sf.ones(5, 2, dtype=sf.float64, placement=row(), sbp=B)
    assert_same(x.grad, sf.ones(5, 2, dtype=sf.float64))


@world.case
def test_autocast_applies():
    for placement in row(), sf.placement("cpu", [0]):
        x = sf.ones(4, 4, placement=placement, sbp=S(0))
        with sf.autocast("cpu"):
            y = x @ x @ x
        assert (y.dtype, y.to_local().dtype, y.sum().item()) == (sf.bfloat16, sf.bfloat16, 256)


@world.case
def test_a_module_keeps_its_parameters_and_ties():
    sf.manual_seed(rank())
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4))
    model[2].weight = weight = model[0].weight
    model[2].bias.requires_grad_(False)
    assert model.to_global(row(), B) is model
    value = weight.numpy()
    model.to_global(sbp=S(1)).double()
    assert model[2].weight is model[0].weight is weight
    assert isinstance(weight, nn.Parameter)
    assert [p.requires_grad for p in model.parameters()] == [True] * 4 + [False]
    assert (weight.sbp, model[1].running_mean.sbp, weight.dtype) == ((S(1),), (B,), sf.float64)
    twin = copy.deepcopy(model)
    nn.init.zeros_(weight[1])
    assert twin[2].weight is twin[0].weight
    assert (twin[0].weight.numpy() == value).all()
    value[1] = 0
    model.to_local()
    assert type(weight) is nn.Parameter
    assert weight.requires_grad
    assert weight.tolist() == part_of(value, row(), [S(1)]).tolist()
    assert model[1].num_batches_tracked.is_local


def refusals():
    x, local = sf.ones(4, 2, placement=row(), sbp=S(0)), sf.ones(4, 2)
    other, is_last = x.to_global(sf.placement("cpu", [0])), rank() == sf.env.get_world_size() - 1
    odd = f"rank {sf.env.get_world_size() - 1} has"
    leaf, layer = x.clone().requires_grad_(), nn.Linear(2, 2).to_global(row(), B)
    return [
        (lambda: x + local, ValueError, "add: other must be a global tensor"),
        (lambda: x + np.ones(2), ValueError, "add: the operands must be all global or all local"),
        (lambda: sf.save({"x": x}, "x.safetensors"), TypeError, "obj['x'] must be local"),
        (lambda: DistributedDataParallel(layer), ValueError, "must have local parameters"),
        (lambda: local.add_(x), ValueError, "add_: input must be a global tensor"),
        (lambda: sf.zeros(()).copy_(x.sum()), ValueError, "copy_: input must be a global"),
        (lambda: x[sf.tensor([int(is_last)])], ValueError, f"same on every rank, but {odd}"),
        (lambda: local[x[:, 0].long()], ValueError, "index: input must be a global tensor"),
        (lambda: sf.global_mode(True, row()), ValueError, "global_mode: placement and sbp must"),
        (lambda: sf.global_mode(True, 0, B), TypeError, "global_mode: placement must be"),
        (lambda: nn.Graph().config.enable_zero(stage=4), ValueError, "enable_zero: stage must"),
        (lambda: sf.add(x, x, out=local), ValueError, "add: out and the operands must be all"),
        (lambda: x * other, ValueError, "mul: other must have the placement"),
        (lambda: x.view(3, 3), ValueError, "view: "),
        (lambda: x.item(), ValueError, "item: "),
        (lambda: leaf[0].zero_(), sf.errors.AutogradError, "leaf"),
        (lambda: leaf.backward(), sf.errors.AutogradError, "a gradient must be given"),
        (lambda: leaf.backward(local), ValueError, "must be global too"),
        (lambda: x.data_ptr(), TypeError, "data_ptr: the tensor must be local"),
        (lambda: x[1:].as_strided((2,), (1,)), ValueError, "as_strided: a global input"),
        (lambda: pickle.dumps(x), TypeError, "global_dst_rank=0"),
        (lambda: sf.comm.all_reduce(x), TypeError, "all_reduce: the tensors must be local"),
        (lambda: sf.ones(2, placement=row()), ValueError, "ones: placement and sbp must both"),
        (lambda: sf.ones(2, placement=row(), sbp=S(1)), IndexError, "ones: sbp must split one"),
        (lambda: sf.relu(local, placement=row()), TypeError, "relu: only a factory"),
        (lambda: x.to(row()), TypeError, "to: only a factory"),
        (lambda: x.tolist() if is_last else x.sum().item(), ValueError, "must run the same ops"),
        (lambda: local.to_global(sbp=B), ValueError, "got no placement"),
        (lambda: x.to_global(sbp=[B, B]), ValueError, "an entry for each of the 1 axes"),
        (lambda: x.to_global(sbp=0), TypeError, "sbp must be an sbp or a list of them, got int"),
        (lambda: x.to_global(sf.placement("cpu", [9])), ValueError, "ranks of placement must be"),
        (lambda: x.local_to_global(row(), B), ValueError, "the tensor must be local"),
        (lambda: x.to_global(sbp=B if is_last else P), ValueError, odd),
        (lambda: local.to_global(other.placement if is_last else row(), B), ValueError, odd),
        (lambda: sf.ones(2, 2 + is_last).to_global(row(), S(0)), ValueError, odd),
        (lambda: sf.ones(2 + is_last).to_global(row(), B), ValueError, odd),
        (lambda: (local.long() if is_last else local).to_global(row(), P), ValueError, odd),
        (lambda: nn.Linear(2, 2, bias=is_last).to_global(row(), B), ValueError, odd),
    ], (x, leaf)


@world.case
def test_wrong_calls_raise_on_every_rank_and_change_nothing():
    table, tensors = refusals()
    for call, kind, message in table:
        with pytest.raises(kind, match=re.escape(message)):
            call()
    assert [tensor.sum().item() for tensor in tensors] == [8, 8]


@world.case
def test_comm():
    size, comm = sf.env.get_world_size(), sf.comm
    own, each = sf.tensor([rank() + 1.0]), [r + 1.0 for r in range(size)]

    def after(call, count=None):
        target = own.clone() if count is None else [sf.zeros(1) for _ in range(count)]
        call(target)
        return target.item() if count is None else [tensor.item() for tensor in target]

    table = [own * 10 + r for r in range(size)]
    assert after(comm.all_reduce) == sum(each)
    assert after(lambda x: comm.broadcast(x, 1)) == 2
    assert after(lambda x: comm.reduce(x, 1)) == (sum(each) if rank() == 1 else rank() + 1)
    assert after(lambda x: comm.scatter(x, table, src=1)) == 20 + rank()
    assert after(lambda x: comm.reduce_scatter(x, table)) == 10 * sum(each) + size * rank()
    assert after(lambda x: comm.all_gather(x, own), size) == each
    assert after(lambda x: comm.gather(own, x, dst=1), size) == (
        each if rank() == 1 else [0] * size
    )
    assert after(lambda x: comm.all_to_all(x, table), size) == [10 * r + rank() for r in each]
    if rank() == 0:
        comm.send(sf.arange(3), 1)
        comm.send(own, 1, send_meta=False)
    elif rank() == 1:
        assert comm.recv(0).tolist() == [0, 1, 2]
        assert after(lambda x: comm.recv(0, (1,), sf.float32, "cpu", out=x)) == 1
    comm.barrier()


def trained(placement, sbp, steps, state=None):
    sf.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Linear(5, 3, bias=False))
    x = sf.randn(6, 4)
    if placement is not None:
        model.to_global(placement, B).to_global(sbp=sbp)
        x = x.to_global(placement, B)
    optimizer = sf.optim.NAdam(model.parameters(), 0.01, eps=1e-3)
    if state is not None:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    for _ in range(steps):
        optimizer.zero_grad()
        model(x).sub(1).square().mean().backward()
        optimizer.step()
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": steps}


@world.case
def test_a_checkpoint_loads_on_any_number_of_ranks():
    wanted = trained(None, None, 2)["model"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "state.pt"
        sf.save(trained(row(), S(0), 1), path, global_dst_rank=1)
        assert path.exists() == (rank() == 1)
        for placement, sbp in (sf.placement("cpu", [0]), B), (sf.placement("cpu", [1, 0]), S(1)):
            state = sf.load(path, global_src_rank=1)
            assert state["step"] == 1
            assert state["model"]["0.bias"].placement.ranks.tolist() == [1]
            for name, tensor in trained(placement, sbp, 1, state)["model"].items():
                assert_same(tensor, wanted[name], name, 1e-4)
        if rank() == 1:
            sf.testing.assert_close(trained(None, None, 1, sf.load(path))["model"], wanted)
        with pytest.raises(FileNotFoundError):
            sf.load(path, global_src_rank=0)
        with pytest.raises(OSError, match="absent"):
            sf.save({}, Path(folder) / "absent" / "state.pt", global_dst_rank=0)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: sf.placement("tpu", [0]), ValueError, "type must be one of 'cpu', 'cuda'"),
        (lambda: sf.placement("cpu", 0), TypeError, "ranks must be a list of ranks, got int"),
        (lambda: sf.placement("cpu", []), ValueError, "ranks must be non-empty"),
        (lambda: sf.placement("cpu", [[0, 1], [2]]), ValueError, "rows of one length"),
        (lambda: sf.placement("cpu", [0, 0]), ValueError, "ranks must be distinct"),
        (lambda: sf.placement("cpu", [-1]), ValueError, "each of ranks must be at least 0"),
        (lambda: sf.sbp.split(-1), ValueError, "split: dim must be at least 0, got -1"),
    ],
)
def test_bad_placements_and_sbps_are_refused(make, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        make()


def test_a_world_of_one_needs_no_mpi_and_other_programs_pay_nothing():
    code = """
        import sys, surefoot.compat
        surefoot.compat.alias("oneflow")
        import oneflow as flow
        flow.nn.Linear(2, 2)(flow.ones(2)).sum().backward()
        print(any("_global." in name for name in sys.modules), flow._C._overrides_apply())
        where = flow.placement(type="cpu", ranks=[0])
        print(where == flow.env.all_device_placement("cpu"), where.type, where.ranks, where)
        x = flow.ones(2, 3, placement=where, sbp=flow.sbp.split(1), requires_grad=True)
        y = x @ x.T
        print(y.sbp, y.numpy().tolist(), "mpi4py" in sys.modules)
        view = flow.utils.global_view
        state = view.to_global({"x": [flow.ones(1)]}, where, flow.sbp.broadcast)
        print(state["x"][0].is_global, view.to_local(state), flow.to_local(y).ndim)
    """
    assert python(code).splitlines() == [
        "False False",
        'True cpu [0] oneflow.placement(type="cpu", ranks=[0])',
        "(oneflow.sbp.partial_sum,) [[3.0, 3.0], [3.0, 3.0]] False",
        "True {'x': [tensor([1.])]} 2",
    ]

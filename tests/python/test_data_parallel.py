"""DistributedDataParallel on real MPI processes.

Each rank computes by itself what one process would get from all the ranks' data.
"""

import copy
import pickle
import re
import weakref
from pathlib import Path

import pytest

import ranks
import surefoot as sf
from replicas import (
    backward_both,
    close,
    data,
    everyone,
    grads,
    mlp,
    pair,
    same_grads,
    sharded,
    squares,
    with_buffer,
)
from surefoot import distributed as dist
from surefoot import nn
from surefoot.distributed.algorithms import Join
from surefoot.distributed.algorithms.ddp_comm_hooks import debugging_hooks, default_hooks
from surefoot.nn import functional as F
from surefoot.nn.parallel import DistributedDataParallel as DDP
from surefoot.utils.checkpoint import checkpoint
from surefoot.utils.data import DistributedSampler

world = ranks.World(__file__, 2, 3)
ROOT = Path(__file__).parents[2]
TINY = 1e-5  # MB, so that nearly every parameter has a bucket of its own


def cnn():
    features = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*features, nn.Linear(36, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(5))

    def forward(self, x, path=(0, 1)):
        for place in path:
            x = self.layers[place](x).tanh()
        return {"outputs": [x]}


class Odd(nn.Module):
    """Tied, frozen, empty and scalar parameters, of several dtypes and layouts."""

    def __init__(self):
        super().__init__()
        self.first, self.tied, self.frozen = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
        self.tied.weight = self.first.weight
        self.frozen.requires_grad_(False)
        self.wide = nn.Linear(4, 4).double()
        self.turned = nn.Parameter(sf.randn(4, 4).t())
        self.gain = nn.Parameter(sf.randn(()))
        self.empty = nn.Parameter(sf.zeros(0))
        self.phase = nn.Parameter(sf.randn(4, dtype=sf.complex64))

    def forward(self, x):
        x = self.tied(self.frozen(self.first(x))) @ self.turned * self.gain + self.empty.sum()
        return self.wide(x.double()).float() * self.phase


class Reentrant(sf.autograd.Function):
    """Checkpointing as older libraries write it, with a backward pass inside the backward pass."""

    @staticmethod
    def forward(ctx, layer, x):
        ctx.layer, ctx.x = layer, x.detach()
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with sf.enable_grad():
            x = ctx.x.requires_grad_()
            ctx.layer(x).backward(grad)
        return None, x.grad


class Checkpointed(Branches):
    def __init__(self, run):
        super().__init__()
        self.run = run

    def forward(self, x):
        x = self.layers[0](x)
        for place in 1, 2, 1, 3, 4, 4:
            x = self.run(self.layers[place], x).tanh()
        return x


class Failing(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x, fails=False):
        x = self.before(x)
        if fails:
            x.register_hook(lambda grad: 1 / 0)
        return self.after(x)


OPTIONS = [
    ({},),
    ({"bucket_cap_mb": TINY},),
    ({"bucket_cap_mb": TINY, "find_unused_parameters": True},),
    ({"bucket_cap_mb_list": [TINY, 1e-4], "static_graph": True, "gradient_as_bucket_view": True},),
]


@world.cases(OPTIONS)
def test_a_cnn_trains_as_on_one_process(options):
    sf.manual_seed(0)
    reference = cnn()
    sf.manual_seed(dist.get_rank())
    wrapper = DDP(nn.SyncBatchNorm.convert_sync_batchnorm(cnn()), **options)
    optimizers = [sf.optim.SGD(model.parameters(), 0.05, 0.9) for model in (wrapper, reference)]
    for step in range(6):
        images, labels = data(0, step, (12, 1, 8, 8)), sf.arange(12) % 3
        own = slice(dist.get_rank(), None, dist.get_world_size())
        for optimizer in optimizers:
            optimizer.zero_grad(set_to_none=step % 2)
        F.cross_entropy(wrapper(images[own]), labels[own]).backward()
        F.cross_entropy(reference(images), labels).backward()
        for optimizer in optimizers:
            optimizer.step()
    close(wrapper.module.state_dict(), reference.state_dict(), 1e-4)
    states = [None] * dist.get_world_size()
    dist.all_gather_object(states, wrapper.state_dict())
    close(states[0], states[-1], 0)


@world.cases(OPTIONS)
def test_gradients_accumulate_without_sync(options):
    wrapper, reference = pair(mlp, **options)
    alone = copy.deepcopy(reference)
    with wrapper.no_sync():
        for step in range(2):
            backward_both(wrapper, reference, squares(step))
            squares(step)(alone, dist.get_rank()).backward()
    same_grads(wrapper, alone)
    for step in 2, 3:
        backward_both(wrapper, reference, squares(step))
        same_grads(wrapper, reference)


@world.cases(OPTIONS)
def test_odd_parameters(options):
    wrapper, reference = pair(Odd, **options)
    for step in range(2):
        backward_both(wrapper, reference, squares(step))
        same_grads(wrapper, reference, 1e-4)


@world.cases(OPTIONS)
def test_ranks_may_use_different_parameters(options):
    wrapper, reference = pair(Branches, **options)

    def through(paths):
        def loss(model, rank):
            return model(data(rank).requires_grad_() * 1, paths[rank])["outputs"][0].sum()

        return loss

    for paths in [(0, 1), (2, 0), (1,)], [(), (3,), (0,)], [(1, 0), (0, 1), ()], [(), (), ()]:
        wrapper.zero_grad(), reference.zero_grad()
        backward_both(wrapper, reference, through(paths))
        same_grads(wrapper, reference)
    with wrapper.no_sync():
        backward_both(wrapper, reference, through([(4,), (0,), (0,)]))
    backward_both(wrapper, reference, through([(1,)] * 3))
    same_grads(wrapper, reference)


@world.cases(OPTIONS)
def test_checkpointing(options):
    for run in (
        lambda layer, x: checkpoint(layer, x, use_reentrant=False),
        lambda layer, x: checkpoint(layer, x, use_reentrant=True),
        Reentrant.apply,
    ):
        wrapper, reference = pair(lambda run=run: Checkpointed(run), **options)
        for step in range(3):
            backward_both(wrapper, reference, squares(step))
            same_grads(wrapper, reference)


@world.case
def test_several_forward_and_backward_passes():
    wrapper, reference = pair(mlp, bucket_cap_mb=TINY)
    backward_both(wrapper, reference, lambda *args: squares(0)(*args) + squares(1)(*args))
    same_grads(wrapper, reference)
    for loss in [squares(step)(wrapper, dist.get_rank()) for step in (0, 1)]:
        loss.backward()
    close(grads(wrapper), [2 * grad for grad in grads(reference)])


@world.case
def test_two_wrappers_in_one_pass():
    (first, first_reference), (second, second_reference) = (pair(Branches) for _ in range(2))
    wrappers, references = nn.ModuleList([first, second]), [first_reference, second_reference]

    def chained(models, rank):
        x = data(rank)
        for model in models:
            x = checkpoint(model, x, range(5))["outputs"][0]
        return x.sum()

    backward_both(wrappers, references, chained)
    same_grads(wrappers, nn.ModuleList(references))
    # Buckets of one size that cross must not be taken for each other.
    with pytest.raises(ValueError, match="rank 1 has all_reduce of bucket 0 of wrapper"):
        chained(wrappers[:: -1 if dist.get_rank() == 1 else 1], 0).backward()
    wrappers.zero_grad()
    chained(wrappers, dist.get_rank()).backward()
    same_grads(wrappers, nn.ModuleList(references))


@world.case
def test_a_gradient_penalty():
    def penalty(model, rank):
        x = data(rank).requires_grad_()
        return sf.autograd.grad(model(x).sum(), x, create_graph=True)[0].square().sum()

    wrapper, reference = pair(mlp)
    backward_both(wrapper, reference, penalty)
    same_grads(wrapper, reference)


@world.case
def test_buckets_leave_during_the_pass_in_the_order_of_use():
    wrapper, _ = pair(Branches, bucket_cap_mb=80 / 2**20)  # one layer
    layers, seen = wrapper.module.layers, []

    def hook(state, bucket):
        owner = next(
            i for i, m in enumerate(layers) if any(p is m.bias for p in bucket.parameters())
        )
        missing = sum(layer.weight.grad is None for layer in layers)
        close(bucket.gradients(), [p.grad for p in bucket.parameters()], 0)
        state.append((bucket.index(), owner, missing, bucket.is_last()))
        return default_hooks.allreduce_hook(None, bucket)

    wrapper.register_comm_hook(seen, hook)
    for _ in range(2):
        seen.clear(), wrapper.zero_grad()
        wrapper(data(), (3, 1, 4, 0, 2))["outputs"][0].sum().backward()
    assert seen == [(i, owner, 4 - i, i == 4) for i, owner in enumerate((2, 0, 4, 1, 3))]


@world.cases([("find_unused_parameters",), ("static_graph",)])
def test_buckets_need_not_wait_for_unused_parameters(option):
    wrapper, _ = pair(Branches, bucket_cap_mb=TINY, **{option: True})
    first, was_early = wrapper.module.layers[0].weight, []

    def hook(_, bucket):
        was_early.append(first.grad is None)
        return default_hooks.allreduce_hook(None, bucket)

    wrapper.register_comm_hook(None, hook)
    for _ in range(2):
        was_early.clear(), wrapper.zero_grad()
        wrapper(data())["outputs"][0].sum().backward()
    assert was_early[0]


@world.cases(
    [
        (default_hooks.allreduce_hook, 1e-6),
        (default_hooks.fp16_compress_hook, 1e-3),
        (default_hooks.bf16_compress_hook, 1e-2),
        (default_hooks.fp16_compress_wrapper(default_hooks.allreduce_hook), 1e-3),
        (default_hooks.bf16_compress_wrapper(default_hooks.allreduce_hook), 1e-2),
    ]
)
def test_communication_hooks(hook, tolerance):
    wrapper, reference = pair(mlp)
    wrapper.register_comm_hook(None, hook)
    backward_both(wrapper, reference, squares())
    same_grads(wrapper, reference, tolerance)
    grad = wrapper.module[0].weight.grad
    assert sf.equal(grad, grad.half().float()) == (tolerance > 1e-6)


@world.case
def test_the_noop_hook_leaves_local_gradients():
    wrapper, reference = pair(mlp)
    wrapper.register_comm_hook(None, debugging_hooks.noop_hook)
    for model in wrapper, reference:
        squares()(model, dist.get_rank()).backward()
    same_grads(wrapper, reference)


@world.case
def test_hooks_on_parameters_act_before_the_average():
    wrapper, reference = pair(mlp, bucket_cap_mb=TINY)
    for parameter in wrapper.parameters():
        parameter.register_post_accumulate_grad_hook(lambda p: setattr(p, "grad", p.grad * 2))
    backward_both(wrapper, reference, squares())
    close(grads(wrapper), [2 * grad for grad in grads(reference)])


@world.case
def test_gradients_stay_fusable():
    wrapper = DDP(nn.Linear(100, 100))
    wrapper(data(shape=(2, 100))).sum().backward()
    weight = wrapper.module.weight
    with sf.no_grad():
        assert len(sf.explain(lambda: (weight * 2 + weight.grad * 3).tanh()).kernels) == 1


@world.case
def test_an_overflow_on_one_rank_skips_the_step_on_all():
    wrapper, reference = pair(mlp)
    optimizer, scaler = sf.optim.SGD(wrapper.parameters(), 0.1), sf.amp.GradScaler("cpu", 1024.0)
    for factor in (float("inf") if dist.get_rank() == 1 else 1), 1:
        close(wrapper.module.state_dict(), reference.state_dict(), 0)
        optimizer.zero_grad()
        with sf.autocast("cpu", sf.bfloat16):
            loss = squares()(wrapper, dist.get_rank()) * factor
        scaler.scale(loss).backward()
        scaler.step(optimizer), scaler.update()
    assert scaler.get_scale() == 512
    for rank in everyone():
        (squares()(reference, rank) / len(everyone())).backward()
    same_grads(wrapper, reference, 2e-2)


@world.cases([((1,), False), ((0, 1, 2), False), ((0,), True)])
def test_a_pass_that_raises_leaves_the_wrapper_usable(failing, has_hook):
    wrapper, reference = pair(Failing, bucket_cap_mb=TINY)
    if has_hook:
        wrapper.register_comm_hook(None, default_hooks.allreduce_hook)
    fails = dist.get_rank() in failing
    message = "division by zero" if fails else f"backward pass raised on rank {failing[0]}, so"
    with pytest.raises(ZeroDivisionError if fails else sf.errors.AutogradError, match=message):
        wrapper(data(), fails).sum().backward()
    wrapper.zero_grad()
    backward_both(wrapper, reference, squares())
    same_grads(wrapper, reference)


@world.cases(
    [
        ({}, True, True),
        ({"broadcast_buffers": False}, False, False),
        ({"forward_sync_buffers": False}, True, False),
        ({"init_sync": False}, False, True),
    ]
)
def test_buffers(options, at_first, at_each_step):
    rank, layer = dist.get_rank(), nn.BatchNorm1d(4)
    layer.register_buffer("mark", sf.tensor([rank, 7]))
    layer.register_buffer("flags", sf.tensor(rank > 0))
    wrapper = DDP(layer, **options)
    assert (layer.mark[0], layer.flags) == ((0, False) if at_first else (rank, rank > 0))
    for step in range(2):
        layer.mark = sf.tensor([rank + step, 7])
        (wrapper(data()).sum() + wrapper(data()).sum()).backward()
        assert layer.mark[0] == step + rank * (not at_each_step)


@world.case
def test_ignored_tensors_stay_a_rank_s_own():
    layer = nn.Linear(4, 1)
    nn.init.constant_(layer.bias, dist.get_rank())
    DDP._set_params_and_buffers_to_ignore_for_model(layer, ["bias"])
    (DDP(layer)(data()).sum() * dist.get_rank()).backward()
    assert (layer.bias.item(), layer.bias.grad.item()) == (dist.get_rank(), 5 * dist.get_rank())


@world.case
def test_one_rank_may_work_alone():
    wrapper, reference = pair(mlp)
    for step in range(2):
        backward_both(wrapper, reference, squares(step))
        if dist.get_rank() == 0:
            with sf.no_grad():
                wrapper.eval()(data())
            x = data().requires_grad_()
            sf.autograd.grad(wrapper.train()(x).sum(), x)
        dist.barrier()
    same_grads(wrapper, reference)
    wrapper = DDP(nn.BatchNorm1d(4))
    wrapper(data()).sum().backward()
    if dist.get_rank() == 0:
        wrapper.module(data()).sum().backward()
    dist.barrier()


@world.case
def test_it_follows_changes_to_the_module():
    wrapper, reference = pair(lambda: mlp().requires_grad_(False))

    def replace_head(model):
        sf.manual_seed(0 if model is reference else dist.get_rank())
        model[4] = nn.Linear(6, 3)

    for change in (
        lambda model: model[2].requires_grad_(),
        lambda model: model.requires_grad_(),
        lambda model: model[0].requires_grad_(False),
        replace_head,
        lambda model: model[0].requires_grad_(),
    ):
        for model in wrapper.module, reference:
            change(model), model.zero_grad()
        backward_both(wrapper, reference, squares())
        same_grads(wrapper, reference)
    wrapper.double(), reference.double()
    backward_both(wrapper, reference, lambda model, rank: model(data(rank).double()).sum())
    same_grads(wrapper, reference)


@world.cases([(copy.deepcopy,), (lambda wrapper: pickle.loads(pickle.dumps(wrapper)),)])
def test_a_copy_averages_too(clone):
    original, reference = pair(mlp)
    wrapper = clone(original)
    backward_both(wrapper, reference, squares())
    same_grads(wrapper, reference)
    assert grads(original) == [None] * 6


@world.case
def test_a_dropped_wrapper_is_freed_and_lets_go():
    wrapper, reference = pair(mlp)
    wrapper(data())
    module, watched = wrapper.module, weakref.ref(wrapper)
    del wrapper
    assert watched() is None
    for model in module, reference:
        squares()(model, dist.get_rank()).backward()
    same_grads(module, reference)


@world.case
def test_a_group_of_some_ranks():
    members = list(everyone())[-2:]
    group = dist.new_group(members)
    if dist.get_rank() not in members:
        with pytest.raises(ValueError, match="process_group must include this rank"):
            DDP(mlp(), process_group=group)
        return
    sf.manual_seed(members[0])
    reference = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    sf.manual_seed(dist.get_rank())
    model = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model, group)
    wrapper = copy.deepcopy(DDP(model, process_group=group))
    wrapper(data()).square().mean().backward()
    reference(sf.cat([data(rank) for rank in members])).square().mean().backward()
    same_grads(wrapper, reference)


@world.cases(
    [
        (
            lambda: nn.Linear(4, 3),
            "parameters",
            "'weight' (float32, shape (3, 4)) where rank 0 has",
        ),
        (lambda: nn.Linear(4, 2).double(), "parameters", "'weight' (float64, shape (2, 4)) where"),
        (
            lambda: nn.Linear(4, 2).requires_grad_(False),
            "parameters",
            "'weight' (float32, shape (2, 4), frozen)",
        ),
        (lambda: nn.Linear(4, 2, bias=False), "parameters", "no more where rank 0 has 'bias'"),
        (lambda: with_buffer(nn.Linear(4, 2)), "buffers", "'steps' (float32, shape ()) where"),
    ]
)
def test_ranks_that_differ_all_raise(make, role, message):
    message = f"module must have the same {role} on every rank, but rank 1 has {message}"
    with pytest.raises(ValueError, match=re.escape(f"DistributedDataParallel: {message}")):
        DDP(make() if dist.get_rank() == 1 else nn.Linear(4, 2))


def hooked(hook):
    wrapper = DDP(mlp())
    wrapper.register_comm_hook(None, hook)
    return wrapper


def finished(value):
    future = sf.futures.Future()
    future.set_result(value)
    return future


class Step(nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model
        self.add_optimizer(sf.optim.SGD(model.parameters(), 0.1))

    def build(self, x):
        self.model(x).sum().backward()


@world.cases(
    [
        (lambda: DDP(None), TypeError, "module must be a Module, got NoneType"),
        (lambda: DDP(mlp(), [0]), ValueError, "device_ids and output_device must be None for a"),
        (lambda: DDP(mlp(), [0, 1]), ValueError, "device_ids must hold one device"),
        (lambda: DDP(mlp(), 0), TypeError, "device_ids must be a list or None, got int"),
        (lambda: DDP(mlp(), bucket_cap_mb=-1), ValueError, "bucket_cap_mb must be finite and at"),
        (lambda: DDP(mlp(), process_group="gloo"), TypeError, "must be a ProcessGroup, got str"),
        (lambda: DDP(mlp(), device_mesh=1), NotImplementedError, "device_mesh must be None"),
        (lambda: DDP(nn.LazyLinear(2)), ValueError, "'weight' has none; call the module once"),
        (lambda: DDP(mlp().to("meta")), ValueError, "'0.weight' has none; move it off 'meta'"),
        (lambda: hooked(3), TypeError, "hook must be callable, got int"),
        (lambda: hooked(print).register_comm_hook(0, print), ValueError, "registered already"),
        (lambda: hooked(lambda *_: 1)(data()).sum().backward(), TypeError, "must be a Future"),
        (lambda: hooked(lambda *_: finished(1))(data()).sum().backward(), TypeError, "a Tensor"),
        (lambda: hooked(lambda *_: finished(data()))(data()).sum().backward(), ValueError, "86 el"),
        (lambda: Step(DDP(mlp()))(data()), NotImplementedError, "a graph cannot exchange grad"),
        (lambda: Step(nn.SyncBatchNorm(4))(data()), NotImplementedError, "a graph cannot exchange"),
        (lambda: nn.SyncBatchNorm(3)(data()), ValueError, "must have 3 channels, got shape (5, 4)"),
        (lambda: nn.SyncBatchNorm(4)(data().long()), TypeError, "floating-point dtype, got int64"),
        (lambda: nn.SyncBatchNorm(4)(data()[: dist.get_rank() == 1]), ValueError, "more than 1"),
        (lambda: nn.SyncBatchNorm(4, process_group=1), TypeError, "must be a ProcessGroup"),
        (lambda: Join([]), ValueError, "joinables must not be empty"),
        (lambda: Join([mlp()]), TypeError, "must be a Joinable, got Sequential"),
        (lambda: sharded(mlp(), lr=-1), ValueError, "lr must be"),
        (lambda: sharded(mlp(), overlap_with_ddp=True), NotImplementedError, "must be False"),
        (lambda: sharded(nn.Linear(4, 1 + dist.get_rank())), ValueError, "params[0]"),
        (lambda: sharded(mlp()).state_dict(), RuntimeError, "has not been consolidated"),
        (lambda: sharded(mlp()).consolidate_state_dict(9), ValueError, "to must be in [0, "),
        (lambda: sharded(mlp()).load_state_dict({}), ValueError, "state_dict must hold"),
    ]
)
def test_bad_calls_raise_and_work_goes_on(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
    wrapper, reference = pair(mlp)
    backward_both(wrapper, reference, squares())
    same_grads(wrapper, reference)


@world.case
def test_the_sampler_deals_by_the_default_group():
    shares = [None] * dist.get_world_size()
    dist.all_gather_object(shares, list(DistributedSampler(range(12))))
    assert sorted(index for share in shares for index in share) == list(range(12))


@pytest.mark.parametrize(
    "variables", [["WORLD_SIZE"], ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"]]
)
def test_the_wrapper_will_not_work_alone_in_a_job_of_several(monkeypatch, variables):
    for name in variables:
        monkeypatch.setenv(name, "1" if "RANK" in name and "NRANKS" not in name else "2")
    with pytest.raises(ValueError, match="job of 2 ranks; call init_process_group first"):
        DDP(mlp())


def test_the_guide_s_program_runs():
    page = (ROOT / "docs" / "data-parallel.md").read_text()
    (source,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    result = ranks.launch(source + "assert loss < 1e-3", 2)
    assert result.returncode == 0, result.stderr


def test_the_example_learns(tmp_path):
    script = ROOT / "examples" / "train_distributed.py"
    result = ranks.launch(script, 2, "--epochs", "2", "--save", str(tmp_path / "weights.pt"))
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.95
    assert "0.weight" in sf.load(tmp_path / "weights.pt")

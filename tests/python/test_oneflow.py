"""What `run --as oneflow` adds. It changes modules for good, so it runs in another interpreter."""

import numpy as np
import pytest

import surefoot as sf
from graphs import Training, assert_agree, batches, eager_step, twins
from harness import python
from surefoot.compat.oneflow import tensor
from surefoot.compat.oneflow._optim import LAMB, CosineDecayLR
from surefoot.compat.oneflow._warmup import WarmupLR


def test_a_script_in_oneflows_spelling():
    code = """
        import oneflow as flow
        import oneflow.nn as nn
        from oneflow.utils.tensor import from_torch

        flow.manual_seed(0)
        model = nn.Linear(3, 1)
        group = {"params": model.parameters(), "clip_grad_max_norm": 1.0, "clip_grad_norm_type": 2}
        optimizer = flow.optim.LAMB([group], lr=0.1)

        class Train(flow.nn.Graph):
            def __init__(self):
                super().__init__()
                self.model = model
                schedule = flow.optim.lr_scheduler.CosineDecayLR(optimizer, 40, alpha=0.1)
                self.add_optimizer(optimizer, lr_sch=schedule)
                self.config.allow_fuse_add_to_output(True)
                self.config.enable_amp(True)
                self.set_grad_scaler(flow.amp.StaticGradScaler(64))

            def build(self, x):
                loss = nn.MSELoss()(self.model(x), x.sum(1, keepdim=True) / 4)
                loss.backward()
                return loss

        graph, x = Train(), flow.randn(16, 3)
        losses = [graph(x).numpy() for _ in range(50)]
        print(losses[-1] < losses[0] / 4, round(optimizer.param_groups[0]["lr"], 6))
        print(flow.env.get_rank(), flow.env.get_world_size(), flow.amp.GradScaler(8.0).get_scale())
        with flow.mock_torch.enable(lazy=False):
            import torch
            shared = flow.utils.tensor.to_torch(x)
        from_torch(shared).zero_()
        print(x.abs().sum().item())
    """
    prelude = "import surefoot.compat; surefoot.compat.alias('oneflow')\n"
    assert python(f"\n        {prelude}{code}").split() == ["True", "0.01", "0", "1", "8.0", "0.0"]


@pytest.mark.parametrize("decoupled", [True, False])
@pytest.mark.parametrize("corrected", [True, False])
def test_lamb_follows_its_definition(decoupled, corrected):
    chance = np.random.default_rng(0)
    x, mean, square = chance.random(5), 0, 0
    parameter = sf.tensor(x, requires_grad=True)
    optimizer = LAMB([parameter], 0.1, (0.8, 0.9), 1e-6, 0.2, decoupled, corrected)
    for step in 1, 2, 3:
        parameter.grad = sf.tensor(gradient := chance.random(5))
        optimizer.step()
        gradient = gradient + (not decoupled) * 0.2 * x
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        first, second = (1 - corrected * beta**step for beta in (0.8, 0.9))
        direction = mean / first / (np.sqrt(square / second) + 1e-6)
        trust = np.linalg.norm(x) / np.linalg.norm(direction)
        x = x - 0.1 * trust * (direction + decoupled * 0.2 * x)
        np.testing.assert_allclose(parameter.tolist(), x, 1e-12)


def test_lamb_and_the_clipping_of_a_group_are_recorded():
    ours, theirs = twins("gpt")
    ours.eval(), theirs.eval()
    group = {"params": ours.parameters(), "clip_grad_max_norm": 0.1}
    graph = Training(ours, LAMB([group], 0.01, eps=1e-3, weight_decay=0.1))
    optimizer = LAMB(theirs.parameters(), 0.01, eps=1e-3, weight_decay=0.1)
    optimizer.register_step_pre_hook(
        lambda *_: [sf.nn.utils.clip_grad_norm_(theirs.parameters(), 0.1), None][1]
    )
    for batch in batches("gpt", 4):
        assert_agree(graph(*batch), eager_step(theirs, optimizer, *batch), 1e-4)
    assert graph._graph_state.training.is_recorded()


@pytest.mark.parametrize(
    ("decays", "options", "rates"),
    [
        (False, (0.5, 3, "constant"), [0.5, 0.5, 0.5, 1, 1]),
        (False, (0.5, 2), [0.5, 0.75, 1, 1, 1]),
        (True, (0.1, 2), [0.1, 0.3, 0.5, 0.1464, 0]),
        (True, (0.5, 2, "linear", True), [0.5, 0.75, 1, 0.8536, 0.5]),
        (True, (0.5, 0), [1, 0.8536, 0.5, 0.1464, 0]),
    ],
)
def test_a_warm_up_leads_into_a_schedule(decays, options, rates):
    optimizer = sf.optim.SGD([sf.ones(1)], 1.0)
    schedule = WarmupLR(CosineDecayLR(optimizer, 4) if decays else optimizer, *options)
    for rate in rates:
        assert optimizer.param_groups[0]["lr"] == pytest.approx(rate, abs=1e-4)
        optimizer.step()
        schedule.step()


def test_what_cannot_be_done_is_refused():
    for call, kind, message in [
        (lambda: LAMB([sf.ones(1)], amsgrad=True), NotImplementedError, "amsgrad must be False"),
        (lambda: tensor.from_torch([1]), TypeError, "torch_tensor must be a torch.Tensor"),
        (lambda: tensor.to_torch([1]), TypeError, "flow_tensor must be a Tensor"),
    ]:
        with pytest.raises(kind, match=message):
            call()

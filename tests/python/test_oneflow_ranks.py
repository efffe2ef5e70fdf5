"""OneFlow's spellings for several ranks, in one job under `--as oneflow`."""

import copy

import pytest

import ranks
import surefoot as sf
from spreading import B, S, assert_same, everyone
from surefoot import nn

world = ranks.World(__file__, 2, flags=("--as", "oneflow"))


@world.case
def test_the_wrapper_returns_the_module_and_needs_no_group():
    from oneflow.nn.parallel import DistributedDataParallel as ddp

    sf.distributed.destroy_process_group()
    rank, layer = sf.env.get_rank(), nn.Linear(1, 1)
    nn.init.constant_(layer.weight, 5 + rank)
    assert ddp(layer, bucket_size=2) is layer
    layer(sf.full((1, 1), 1.0 + rank)).sum().backward()
    assert (layer.weight.item(), layer.weight.grad.item()) == (5, 1.5)
    assert list(sf.utils.data.DistributedSampler(range(4), shuffle=False)) == [rank, rank + 2]


class Step(nn.Graph):
    def __init__(self, model):
        super().__init__()
        self.model = model
        self.add_optimizer(sf.optim.Adam(model.parameters(), 0.1))
        self.config.set_gradient_accumulation_steps(2)

    def build(self, x):
        loss = self.model(x).square().mean()
        loss.backward()
        return loss


@world.case
def test_a_graph_moves_arguments_to_a_module_s_stage():
    import oneflow as flow
    from oneflow.nn.graph import GraphModule

    flow.boxing.nccl.enable_use_compute_stream(True)
    sf.manual_seed(0)
    alone, inputs = nn.Sequential(nn.Linear(3, 4), nn.Linear(4, 2)), sf.randn(4, 3)
    model, x = copy.deepcopy(alone), inputs.to_global(everyone(), B)
    for number, layer in enumerate(model):
        place = sf.placement("cpu", [number])
        layer.to_global(place, B).to(GraphModule).set_stage(stage_id=number, placement=place)
        layer.to(GraphModule).activation_checkpointing = True
        assert layer.to(GraphModule).stage_id == number
        assert layer.to(nn.Module) is layer.to("cpu") is layer
    ours, theirs = Step(model), Step(alone)
    for _ in range(2):
        assert_same(ours(x), theirs(inputs), tolerance=1e-5)
    with pytest.raises(ValueError, match="must have the placement"):
        model(x)
    with pytest.raises(TypeError, match="set_stage: placement must be"):
        model.to(GraphModule).set_stage(0, "cpu")


@world.case
def test_global_view():
    from oneflow.utils.global_view import current_global_mode, global_mode, to_global

    with global_mode(True, placement=everyone(), sbp=S(0)):
        mode = current_global_mode()
        assert (mode.is_enabled, mode.placement, mode.sbp) == (True, everyone(), sf.ones(2).sbp)
    assert not current_global_mode().is_enabled

    last = sf.placement("cpu", [1])
    loaded = {"x": [sf.arange(3)], "step": 7} if sf.env.get_rank() == 1 else None
    state = to_global(loaded, last, B, warn_on_non_tensor_leaf=False)
    assert (state["x"][0].tolist(), state["x"][0].placement, state["step"]) == ([0, 1, 2], last, 7)

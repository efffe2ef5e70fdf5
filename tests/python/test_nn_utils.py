"""Lazy modules, hooks on all modules, wrappers, nn.utils and function transforms."""

import copy
import pickle
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import func, nn
from surefoot.nn import utils
from surefoot.nn.modules import module as base
from surefoot.nn.utils import parametrizations, parametrize

CLONES = [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]


@pytest.fixture(autouse=True)
def _seeded():
    sf.manual_seed(0)


def close(got, wanted):
    np.testing.assert_allclose(got.tolist(), wanted.tolist(), rtol=1e-4, atol=1e-5)


def lazy():
    return nn.Sequential(nn.LazyConv1d(3, 2), nn.LazyBatchNorm1d(), nn.LazyLinear(2))


@pytest.mark.parametrize("clone", [lambda m: m, *CLONES])
def test_lazy_modules_become_plain_and_keep_their_parameters(clone):
    model = clone(lazy()).double()
    optimizer = sf.optim.SGD(model.parameters(), 0.1)
    model(sf.rand(4, 5, 6).double()).sum().backward()
    before = model[2].bias.tolist()
    optimizer.step()
    assert [type(layer) for layer in model] == [nn.Conv1d, nn.BatchNorm1d, nn.Linear]
    assert {type(p) for p in model.parameters()} == {nn.Parameter}
    assert model[2].bias.tolist() == pytest.approx([b - 1.2 for b in before])


def test_lazy_modules_take_shapes_from_a_state_dict_unless_it_is_refused():
    source, model, x = lazy().eval(), lazy().eval(), sf.rand(4, 5, 6)
    model.load_state_dict(source.state_dict())
    wanted = source(x)
    with pytest.raises(RuntimeError, match="Unexpected key"):
        model.load_state_dict({**source.state_dict(), "extra": x})
    assert all(layer.has_uninitialized_params() for layer in model)
    model.load_state_dict(source.state_dict())
    close(model(x), wanted)
    assert (model[0].in_channels, model[1].num_features, model[2].in_features) == (5, 3, 5)


def test_an_assigned_buffer_registers_itself():
    module = nn.Module()
    module.kept, module.scratch = nn.Buffer(sf.ones(1)), nn.Buffer(sf.ones(1), persistent=False)
    module.kept = module.kept + 1
    assert [name for name, _ in module.named_buffers()] == ["kept", "scratch"]
    assert {key: value.item() for key, value in module.state_dict().items()} == {"kept": 2}


def test_global_hooks_run_first_and_until_removed():
    layer, log = nn.Identity(), []
    layer.register_forward_hook(lambda module, args, output: output * 10)
    x = sf.zeros((), requires_grad=True)
    with (
        base.register_module_forward_pre_hook(lambda module, args: args[0] + 1),
        base.register_module_forward_hook(lambda module, args, output: output + 2),
        base.register_module_full_backward_hook(lambda module, inputs, _: (inputs[0] / 2,)),
        base.register_module_parameter_registration_hook(lambda m, name, p: log.append(name)),
    ):
        result = layer(x)
        result.backward()
        nn.Linear(1, 1)
    assert (result.item(), x.grad.item(), log, layer(x).item()) == (30, 5, ["weight", "bias"], 0)


@pytest.mark.parametrize("clone", CLONES)
def test_a_compiled_module_keeps_its_hooks_and_can_be_copied(clone):
    layer, x = nn.Linear(2, 2), sf.rand(3, 2)
    wanted = layer(x)
    layer.compile()
    close(clone(layer)(x), wanted)
    layer.register_forward_hook(lambda module, args, output: -output)
    close(layer(x), -wanted)


@pytest.mark.parametrize("wrapper", [nn.DataParallel, nn.parallel.DistributedDataParallel])
def test_parallel_wrappers_call_the_module(wrapper):
    layer, x = nn.Linear(2, 2), sf.rand(3, 2)
    state = wrapper(layer).state_dict()
    assert list(state) == ["module.weight", "module.bias"]
    nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    layer.load_state_dict(state)
    close(wrapper(layer)(x), nn.parallel.data_parallel(layer, x))


def remove_parametrization(layer):
    return parametrize.remove_parametrizations(layer, "weight")


@pytest.mark.parametrize("clone", CLONES)
@pytest.mark.parametrize(
    ("add", "remove"),
    [
        (utils.weight_norm, utils.remove_weight_norm),
        (utils.spectral_norm, utils.remove_spectral_norm),
        (parametrizations.weight_norm, remove_parametrization),
        (parametrizations.spectral_norm, remove_parametrization),
        (parametrizations.orthogonal, remove_parametrization),
    ],
)
def test_a_normalisation_is_copied_and_removed_without_changing_results(add, remove, clone):
    original, x = add(nn.Linear(4, 3)).eval(), sf.rand(2, 4)
    layer = remove(clone(original))
    close(layer(x), original(x))
    assert (type(layer), list(layer.state_dict())) == (nn.Linear, ["bias", "weight"])


def test_parametrizations_assign_cache_and_load_old_checkpoints():
    old, layer = utils.weight_norm(nn.Linear(2, 2)), parametrizations.weight_norm(nn.Linear(2, 2))
    layer.load_state_dict(old.state_dict())
    close(layer.weight, old.weight)
    layer.weight = sf.eye(2) * 3
    assert layer.parametrizations.weight.original0.tolist() == [[3], [3]]
    assert layer.weight is not layer.weight
    with parametrize.cached():
        assert layer.weight is layer.weight


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (4, 4)])
@pytest.mark.parametrize(
    "make",
    [
        lambda layer: nn.init.orthogonal_(layer.weight),
        lambda layer: parametrizations.orthogonal(layer).weight,
        lambda layer: parametrizations.orthogonal(layer, use_trivialization=False).weight,
    ],
)
def test_orthogonal_weights(make, shape):
    close(sf.linalg.svdvals(make(nn.Linear(*shape))), sf.ones(min(shape)))


@pytest.mark.parametrize(
    ("fuse", "layer", "shape"),
    [
        (utils.fuse_conv_bn_eval, nn.Conv1d(2, 4, 2, bias=False), (3, 2, 5)),
        (utils.fuse_conv_bn_eval, nn.ConvTranspose1d(2, 4, 2, groups=2), (3, 2, 5)),
        (utils.fuse_linear_bn_eval, nn.Linear(2, 4), (3, 2)),
    ],
)
def test_fusing_a_batch_norm(fuse, layer, shape):
    model, x = nn.Sequential(layer, nn.BatchNorm1d(4, momentum=1.0)), sf.rand(shape)
    nn.init.normal_(model[1].weight), nn.init.normal_(model[1].bias), model(x)
    close(fuse(*model.eval())(x), model(x))


def test_parameters_as_a_vector_without_initialisation():
    layer = utils.skip_init(nn.Linear, 2, 1)
    utils.vector_to_parameters(sf.arange(3.0), layer.parameters())
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[0, 1]], [2])
    assert utils.parameters_to_vector(layer.parameters()).tolist() == [0, 1, 2]


def test_functional_call_follows_ties_and_restores_the_module():
    model = nn.Sequential(nn.Linear(1, 1, False), nn.Linear(1, 1, False))
    model[1].weight = own = model[0].weight
    assert func.functional_call(model, {"0.weight": sf.tensor([[3.0]])}, sf.ones(1)).item() == 9
    with pytest.raises(RuntimeError):
        func.functional_call(model, {"0.weight": sf.ones(2, 2)}, sf.ones(1))
    assert model[0].weight is model[1].weight is own


def test_gradients_for_each_sample_and_ensembles():
    layers, x = [nn.Linear(2, 1) for _ in range(3)], sf.rand(4, 2)

    def output(tensors, input):
        return func.functional_call(layers[0], tensors, input).sum()

    own = {name: p.detach() for name, p in layers[0].named_parameters()}
    close(func.vmap(func.grad(output), (None, 0))(own, x)["weight"], x[:, None])
    stacked, _ = func.stack_module_state(layers)
    close(func.vmap(output, (0, None))(stacked, x), sf.stack([layer(x).sum() for layer in layers]))


def test_transforms_nest_and_keep_only_a_history_that_matters():
    x, scale = sf.tensor(0.5), sf.tensor(2.0, requires_grad=True)
    close(func.grad(func.grad(sf.sin))(x), -x.sin())
    gradient, value = func.grad_and_value(sf.sin)(x)
    assert (gradient.requires_grad, value.requires_grad) == (False, False)
    func.grad(lambda x: scale * x * x)(x).backward()
    assert scale.grad.item() == 1
    assert func.grad(lambda x: x * func.grad(lambda y: x + y)(x))(x).item() == 1
    v = sf.tensor([1.0, 2.0])
    close(func.jacrev(sf.exp)(v), v.exp().diag())
    close(func.hessian(lambda v: (v**3).sum())(v), (6 * v).diag())
    close(func.vjp(sf.mul, v, v + 1)[1](v)[0], v * (v + 1))


def test_private_bases_can_be_subclassed():
    class Custom(nn.modules.conv._ConvNd):
        def __init__(self):
            super().__init__(2, 4, (3, 3), (1, 1), (0, 0), (1, 1), False, (0, 0), 2, True, "zeros")

    class Loss(nn.modules.loss._Loss):
        def forward(self): ...

    assert Custom().weight.shape == (4, 1, 3, 3)
    assert Loss(reduction="median").reduction == "median"


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (
            lambda: nn.GroupNorm(3, 4),
            ValueError,
            "num_channels must be divisible by num_groups (3)",
        ),
        (lambda: nn.MaxPool2d(0), ValueError, "MaxPool2d: kernel_size must be at least 1"),
        (lambda: nn.ZeroPad2d((1, 2, 3)), ValueError, "padding must be an int or 4 ints"),
        (lambda: nn.MSELoss(reduction="avg"), ValueError, "MSELoss: reduction must be one of"),
        (lambda: nn.Linear(1, 1, dtype=sf.int64), TypeError, "Linear: dtype must be floating"),
        (lambda: nn.Sigmoid(True), TypeError, "Sigmoid: the constructor takes no arguments"),
        (lambda: nn.LazyLinear(1).weight.shape, ValueError, "call the module on an example first"),
        (lambda: utils.weight_norm(nn.ReLU()), ValueError, "initialised tensor of ReLU"),
        (lambda: utils.remove_weight_norm(nn.Linear(1, 1)), ValueError, "under weight_norm"),
        (lambda: func.grad(sf.sin)(sf.ones(2)), ValueError, "func must return a 0-d tensor"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()

"""Module and its containers."""

import copy
import pickle
import re
import typing
import weakref

import pytest

import surefoot as sf
from surefoot import nn


def net():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, 3, bias=False))


def values(module):
    return {key: tensor.tolist() for key, tensor in module.state_dict().items()}


def test_state_dict_has_keys_in_order_and_shares_memory():
    model = net()
    norm = ["weight", "bias", "running_mean", "running_var", "num_batches_tracked"]
    assert list(model.state_dict()) == ["0.weight", "0.bias", *(f"1.{n}" for n in norm), "2.weight"]
    model.state_dict()["0.bias"].fill_(4)
    assert model[0].bias.tolist() == [4, 4, 4]


@pytest.mark.parametrize(
    "clone", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_tied_weights_stay_tied(clone):
    original = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    original[1].weight = original[0].weight
    model = clone(original).double()
    assert model[0].weight is model[1].weight
    assert isinstance(model[0].weight, nn.Parameter)
    assert (len(list(model.parameters())), len(model.state_dict())) == (3, 4)


def test_attributes_follow_direct_edits_of_the_registries():
    layer = copy.deepcopy(nn.Linear(2, 2))
    layer._parameters["weight"] = replacement = nn.Parameter(sf.ones(2, 2))
    assert layer.weight is replacement
    layer._parameters.pop("weight")
    assert not hasattr(layer, "weight")


def test_a_model_is_freed_without_the_collector():
    reference = weakref.ref(net())
    assert reference() is None


@pytest.mark.parametrize("hooked", [False, True])
@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda s: s.pop("2.weight"), 'Missing key(s) in state_dict: "2.weight"'),
        (lambda s: s.update(extra=sf.ones(1)), 'Unexpected key(s) in state_dict: "extra"'),
        (lambda s: s.update({"2.weight": sf.ones(3)}), "size mismatch for 2.weight"),
        (lambda s: s.update({"2.weight": 1}), "2.weight must be a Tensor, got int"),
    ],
)
def test_a_refused_load_changes_nothing(edit, message, hooked):
    model, other = net(), net()
    if hooked:
        model.register_load_state_dict_post_hook(lambda module, keys: None)
    before, state = values(model), other.state_dict()
    edit(state)
    with pytest.raises(RuntimeError, match=re.escape(message)):
        model.load_state_dict(state)
    assert values(model) == before
    model.load_state_dict(other.state_dict())
    assert values(model) == values(other)


def test_loading_loosely_and_by_assignment():
    layer, weight = nn.Linear(1, 1), sf.ones(1, 1, dtype=sf.float64)
    keys = layer.load_state_dict({"weight": weight, "x": weight}, strict=False, assign=True)
    assert tuple(keys) == (["bias"], ["x"])
    assert (layer.weight.dtype, layer.weight.requires_grad) == (sf.float64, True)


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        (lambda m: m.half(), sf.float16),
        (lambda m: m.to("cpu"), sf.float32),
        (lambda m: m.to(sf.float64), sf.float64),
        (lambda m: m.to("cpu", dtype=sf.bfloat16), sf.bfloat16),
    ],
)
def test_conversion_keeps_identity_and_integers(convert, dtype):
    model = net()
    weight = model[0].weight
    model(sf.rand(4, 2)).sum().backward()
    assert convert(model)[0].weight is weight
    assert weight.dtype == weight.grad.dtype == model[1].running_var.dtype == dtype
    assert model[1].num_batches_tracked.dtype == sf.int64


def test_forward_hooks_replace_values_until_removed():
    layer = nn.Identity()
    with (
        layer.register_forward_pre_hook(lambda module, args: args[0] + 1),
        layer.register_forward_hook(lambda module, args, output: output * 10),
        layer.register_forward_hook(lambda module, args, output: output + 2, prepend=True),
    ):
        assert layer(sf.zeros(())).item() == 30
    assert layer(sf.zeros(())).item() == 0


def test_backward_hooks_replace_gradients():
    layer, x = nn.ReLU(), sf.tensor([-1.0, 1.0], requires_grad=True)
    layer.register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] * 2,))
    layer.register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] + outputs[0],))
    layer(x).sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_containers_edit_and_print():
    layers = nn.ModuleList([nn.ReLU(), nn.Tanh()]).insert(0, nn.ReLU())
    assert repr(layers) == "ModuleList(\n  (0-1): 2 x ReLU()\n  (2): Tanh()\n)"
    del layers[0]
    assert repr(nn.Sequential(*layers)[1:]) == "Sequential(\n  (1): Tanh()\n)"
    assert not hasattr(layers, "2")
    tree = nn.ModuleDict(
        {"list": nn.ParameterList([sf.ones(1)]), "dict": nn.ParameterDict({"a": sf.ones(1)})}
    )
    assert [name for name, _ in tree.named_parameters()] == ["list.0", "dict.a"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: setattr(m[0], "weight", sf.ones(1)), TypeError, "must be a Parameter or None"),
        (lambda m: m.register_buffer("a.b", sf.ones(1)), KeyError, "have no dot"),
        (lambda m: m.to(sf.int32), TypeError, "dtype must be floating point or complex"),
        (lambda m: m[3], IndexError, "index must be in [-3, 3), got 3"),
        (lambda m: m.append(len), TypeError, "each item must be a Module"),
        (lambda m: nn.Module()(), NotImplementedError, "no forward method"),
    ],
)
def test_module_rejects_and_carries_on(call, kind, message):
    model = net()
    with pytest.raises(kind, match=re.escape(message)):
        call(model)
    assert model(sf.rand(4, 2)).shape == (4, 3)


def test_the_annotations_of_every_layer_resolve():
    """Transformers asks for them."""
    for name in nn.modules.__all__:
        assert typing.get_type_hints(getattr(nn, name))["training"] is bool

"""`nn.utils.prune`."""

import math
import re

import pytest

import surefoot as sf
from surefoot import nn
from surefoot.nn.utils import prune

WEIGHT = [[1.0, -8, 3], [-4, 5, 0.5], [7, 2, -6]]


def layer():
    module = nn.Linear(3, 3)
    module.load_state_dict({"weight": sf.tensor(WEIGHT), "bias": sf.tensor([2.5, 9, 0.1])})
    return module


class EveryOther(prune.BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t, default_mask):
        mask = default_mask.clone()
        mask.view(-1)[::2] = 0
        return mask


@pytest.mark.parametrize(
    ("steps", "mask"),
    [
        ([(prune.identity,)], "111 111 111"),
        ([(prune.l1_unstructured, 3)], "011 110 101"),
        ([(prune.l1_unstructured, 0.5)], "010 110 101"),
        ([(prune.l1_unstructured, 3), (prune.l1_unstructured, 0.5)], "010 000 101"),
        ([(prune.l1_unstructured, 2, sf.arange(9.0).view(3, 3))], "001 111 111"),
        ([(prune.ln_structured, 1, 1, 0)], "111 000 111"),
        ([(prune.ln_structured, 1, math.inf, -1)] * 2, "010 010 010"),
        ([(prune.l1_unstructured, 1), (prune.ln_structured, 1, 2, 1)], "110 110 110"),
        ([(prune.l1_unstructured, 1), (prune.custom_from_mask, sf.eye(3) == 0)], "011 100 110"),
        ([(prune.l1_unstructured, 1), (EveryOther.apply,)], "010 100 101"),
    ],
)
def test_masks_hold_through_training_and_removal(steps, mask):
    module = layer()
    parameter, optimizer = module.weight, sf.optim.SGD(module.parameters(), 0.25)
    mask = sf.tensor([[float(digit) for digit in row] for row in mask.split()])
    for function, *arguments in steps:
        function(module, "weight", *arguments)
    assert list(module.state_dict()) == ["bias", "weight_orig", "weight_mask"]
    assert module.weight_mask.equal(mask)
    assert prune.is_pruned(nn.Sequential(module))

    module(sf.ones(3)).sum().backward()
    optimizer.step()
    prune.remove(module, "weight")
    assert module.weight is parameter
    assert parameter.equal((sf.tensor(WEIGHT) - 0.25) * mask)
    assert (list(module.state_dict()), prune.is_pruned(module)) == (["bias", "weight"], False)


def test_random_methods_prune_as_much_as_asked():
    assert (prune.random_unstructured(layer(), "weight", 4).weight == 0).sum() == 4
    kept = prune.random_structured(layer(), "weight", 2, 1).weight_mask.sum(0)
    assert sorted(kept.tolist()) == [0, 0, 3]


def test_global_pruning_ranks_all_tensors_together():
    module = prune.l1_unstructured(layer(), "weight", 1)
    pairs = [(module, "weight"), (module, "bias")]
    prune.global_unstructured(pairs, prune.L1Unstructured, amount=4)
    assert module.weight_mask.tolist() == [[0, 1, 1], [1, 1, 0], [1, 0, 1]]
    assert module.bias.tolist() == [0, 9, 0]


def test_a_method_prunes_a_bare_tensor():
    assert prune.L1Unstructured(1).prune(sf.tensor([2, -1, 3])).tolist() == [2, 0, 3]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (prune.l1_unstructured, ("weight", 10), "amount must be at most 9, got 10"),
        (prune.l1_unstructured, ("weight", 1.5), "amount must be in [0, 1], got 1.5"),
        (prune.l1_unstructured, ("weight", -1), "amount must be at least 0, got -1"),
        (prune.l1_unstructured, ("weight", 1, sf.ones(2)), "importance_scores must have shape"),
        (prune.random_unstructured, ("weight", "a"), "amount must be a number, got str"),
        (prune.identity, ("training",), "name must be that of an initialised tensor"),
        (prune.random_structured, ("bias", 1, 0), "the tensor must have at least 2 dimensions"),
        (prune.ln_structured, ("weight", 1, 2, 2), "dim must be in [-2, 2), got 2"),
        (prune.custom_from_mask, ("weight", sf.ones(3)), "mask must have shape (3, 3), got (3,)"),
        (prune.remove, ("weight",), "name must be that of a pruned tensor, got 'weight'"),
    ],
)
def test_a_refusal_changes_nothing(function, arguments, message):
    module = layer()
    with pytest.raises(sf.errors.Error, match=re.escape(f"{function.__name__}: {message}")):
        function(module, *arguments)
    assert (list(module.state_dict()), module.weight.tolist()) == (["weight", "bias"], WEIGHT)

"""Anomaly mode, hooks of the graph, the default device, and subclasses of `Tensor`."""

import copy
import pickle
import re

import numpy as np
import pytest

import surefoot as sf
from surefoot import nn
from surefoot.autograd.graph import saved_tensors_hooks


class Poison(sf.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x + 1

    @staticmethod
    def backward(ctx, grad):
        return grad * sf.nan


@pytest.mark.parametrize(
    ("forward", "op", "source"),
    [
        (lambda x: x.sqrt() * 0, "sqrt", "x.sqrt() * 0"),
        (lambda x: 0 / x, "div", "0 / x"),
        (lambda x: Poison.apply(x), "Poison", "Poison.apply(x)"),
    ],
)
def test_anomaly_mode_names_the_op_and_its_line(forward, op, source):
    x = sf.zeros(2, requires_grad=True)
    with sf.autograd.detect_anomaly(), pytest.raises(RuntimeError) as caught:
        forward(x).sum().backward()
    assert f"the gradient of {op} returned nan values" in str(caught.value)
    place, line = str(caught.value).splitlines()[-2:]
    assert f'File "{__file__}", line {forward.__code__.co_firstlineno}' in place
    assert source in line
    assert (x.grad, sf.is_anomaly_enabled()) == (None, False)
    with sf.autograd.set_detect_anomaly(True, check_nan=False):
        forward(x).sum().backward()
    assert x.grad.isnan().all()


def test_anomaly_mode_names_the_line_whose_result_was_overwritten():
    with sf.autograd.set_detect_anomaly(True):
        y = sf.ones(1, requires_grad=True).exp()
    with pytest.raises(RuntimeError, match=r"(?s)inplace.*requires_grad=True\)\.exp\(\)$"):
        y.add_(1).backward()


def test_saved_tensors_hooks_hold_what_the_graph_saves():
    x, shelf = sf.tensor([1.0, 2.0], requires_grad=True), []
    with saved_tensors_hooks(lambda t: shelf.append(t.tolist()) or shelf[-1], sf.tensor):
        y = (x * x * x).sum()
    assert [1, 4] in shelf
    (slope,) = sf.autograd.grad(y, x, create_graph=True)
    assert slope.tolist() == [3, 12]
    assert sf.autograd.grad(slope.sum(), x)[0].tolist() == [6, 12]
    with saved_tensors_hooks(lambda t: t, lambda t: t[:1]):
        y = x.exp().sum()
    with pytest.raises(RuntimeError, match=re.escape("unpack_hook must return a float32 tensor")):
        y.backward()


def test_post_accumulate_hook_sees_the_whole_gradient():
    x, seen = sf.ones(1, requires_grad=True), []
    with x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.item())):
        (x * 2 + x).backward()
        (x * 2).backward(inputs=[x])
        sf.autograd.grad(x * 2, x)
    (x * 2).backward()
    assert seen == [3, 5]
    with pytest.raises(RuntimeError, match="must be a leaf"):
        (x * 2).register_post_accumulate_grad_hook(print)


def test_variable_is_a_leaf_over_the_same_memory():
    data = sf.ones(2, requires_grad=True) * 2
    variable = sf.autograd.Variable(data, requires_grad=True)
    data.detach().zero_()
    assert (variable.is_leaf, variable.requires_grad, variable.tolist()) == (True, True, [0, 0])
    assert isinstance(data, sf.autograd.Variable)
    assert not isinstance(1, sf.autograd.Variable)


def test_default_device_serves_factories_alone():
    x = sf.ones(2)
    with sf.device("meta"):
        made = [sf.zeros(1), sf.tensor([1]), sf.randn(1), sf.arange(2), nn.Linear(1, 1).weight]
        kept = [sf.ones_like(x), x.new_ones(1), x.to(sf.int8), sf.ones(1, device="cpu"), x + 1]
        kept.append(sf.zeros(2, out=x))
        with sf.device("cpu"):
            kept.append(sf.ones(1))
        assert sf.get_default_device() == sf.device("meta")
    assert all(t.is_meta for t in made)
    assert all(t.is_cpu for t in (*kept, sf.ones(1)))


def test_foreign_devices_are_only_values():
    device = pickle.loads(pickle.dumps(sf.device("mps", 0)))
    assert (device.type, device.index, device) == ("mps", 0, sf.device("mps:0"))
    for use in sf.ones(1).to, sf.set_default_device, lambda d: sf.ones(1, device=d):
        with pytest.raises(NotImplementedError, match="no 'mps' back end, got 'mps:0'"):
            use(device)


def test_uint16():
    x = sf.from_numpy(np.array([0, 40000, 65535], "uint16"))
    assert (x.dtype, x.tolist(), sf.iinfo(x.dtype).max) == (sf.uint16, [0, 40000, 65535], 65535)
    assert (x.long() + 1).to(sf.uint16).tolist() == [1, 40001, 0]
    assert ((x + x.short()).dtype, x.max().item()) == (sf.int32, 65535)
    assert x.sort(descending=True).values.tolist() == [65535, 40000, 0]


@pytest.fixture(scope="module")
def marked():
    """While a subclass exists, ops take a longer way, which other tests should not be left on."""
    return type("Marked", (sf.Tensor,), {})


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + 1,
        lambda x: 1 - x,
        lambda x: -x,
        lambda x: x > 0,
        lambda x: x[0],
        lambda x: x.T,
        lambda x: sf.ones(2, 2) @ x,
        lambda x: x.max(0).values,
        lambda x: x.unbind()[1],
        lambda x: sf.cat([sf.ones(1, 2), x]),
        lambda x: sf.add(sf.ones(1), other=x),
        lambda x: sf.linalg.svd(x).S,
        lambda x: x.clone().mul_(2),
        lambda x: Poison.apply(x.requires_grad_()),
        copy.deepcopy,
    ],
)
def test_ops_keep_a_subclass_but_not_parameter(marked, call):
    result = call(sf.eye(2).as_subclass(marked))
    assert (type(result), result.tolist()) == (marked, call(sf.eye(2)).tolist())
    if call is not copy.deepcopy:
        assert type(call(nn.Parameter(sf.eye(2)))) is sf.Tensor


def test_a_view_that_follows_a_write_is_not_named_for_the_question():
    base = sf.ones(2, requires_grad=True) * 1
    view = base[:1]
    base.add_(1)
    assert view.grad_fn.name() == "ViewBackward"


def test_gradients_pass_through_a_subclass(marked):
    x = sf.ones(2, requires_grad=True)
    y = x.as_subclass(marked) * 3
    y[0] = 0
    y.sum().backward()
    assert (x.grad.tolist(), repr(y.detach())) == ([0, 3], "Marked([0., 3.])")


def test_overrides_see_each_outermost_call(marked):
    calls = []

    class Logged(sf.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(func)
            if func is sf.tanh:
                return NotImplemented
            return super().__torch_function__(func, types, args, kwargs)

    x = sf.ones(2).as_subclass(Logged)
    nn.functional.softplus(2 / (x * 2))[0].sum()
    T = sf.Tensor
    assert calls == [T.mul, T.__rtruediv__, nn.functional.softplus, T.__getitem__, T.sum]
    for refused in lambda: sf.tanh(x), lambda: x + sf.ones(1).as_subclass(marked):
        with pytest.raises(TypeError, match="got NotImplemented from Logged"):
            refused()


def test_overrides_need_not_be_tensors():
    class Duck:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func.__name__, kwargs

    assert sf.stack([Duck()], dim=1) == ("stack", {"dim": 1})


def test_a_dispatch_override_is_refused():
    class Wrapper(sf.Tensor):
        __torch_dispatch__ = print

    with pytest.raises(NotImplementedError, match="never calls __torch_dispatch__"):
        sf.ones(1).as_subclass(Wrapper) + 1

"""`overrides`: functions of one's own that can be overridden, and modes."""

import re
import threading

import pytest

import surefoot as sf
from surefoot import nn, overrides
from surefoot.overrides import TorchFunctionMode, has_torch_function


class Duck:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func.__name__, types, len(args), kwargs


class Log(TorchFunctionMode):
    def __init__(self):
        self.seen = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.seen.append(func.__name__)
        return func(*args, **kwargs)


def by_hand(x, other=None, *, scale=2):
    if overrides.has_torch_function_unary(x):
        return overrides.handle_torch_function(by_hand, (x,), x, other, scale=scale)
    return x * scale


@overrides.wrap_torch_function(lambda x, other=None, scale=2: (x,))
def decorated(x, other=None, *, scale=2):
    return x * scale


@pytest.mark.parametrize("function", [by_hand, decorated])
def test_only_the_relevant_arguments_override_a_function(function):
    class Marked(sf.Tensor):
        pass

    assert function(nn.Parameter(sf.ones(1)), Duck()).tolist() == [2]
    assert function(Duck(), 1, scale=3) == (function.__name__, (Duck,), 2, {"scale": 3})
    result = function(sf.ones(1).as_subclass(Marked))
    assert (type(result), result.tolist()) == (Marked, [2])
    with Log() as log:
        function(3)
    assert log.seen == [function.__name__]


def test_questions_about_values_and_functions():
    assert [overrides.is_tensor_like(x) for x in (sf.ones(1), Duck(), [1])] == [True, True, False]
    assert not has_torch_function((sf.ones(1), nn.Parameter(sf.ones(1)), None))
    assert nn.functional.has_torch_function_variadic(1, Duck())
    functions = sf.Tensor.add, sf.Tensor.__getitem__, sf.Tensor.backward, sf.add, print
    assert [*map(overrides.is_tensor_method_or_property, functions)] == [True] * 3 + [False] * 2


def test_each_mode_sees_each_outermost_op_of_its_thread():
    with Log() as outer, Log() as inner:
        x = sf.ones(2, 2, requires_grad=sf.is_grad_enabled())
        y = sf.linalg.det(nn.functional.relu((x + 1) * x))
        thread = threading.Thread(target=sf.zeros, args=(1,))
        thread.start()
        thread.join()
    assert y.item() == 0
    assert outer.seen == inner.seen == ["ones", "add", "mul", "relu", "det"]


def test_a_mode_can_change_an_op_or_leave_it_to_an_argument():
    class Doubles(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return NotImplemented if types else func(*args, **kwargs, dtype=sf.float64)

    with Doubles():
        made, left = sf.ones(1), sf.exp(Duck())
    assert (made.dtype, left[0]) == (sf.float64, "exp")


def test_a_model_trains_alike_under_a_mode():
    def train():
        sf.manual_seed(0)
        model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.GRU(3, 2))
        optimizer = sf.optim.Adam(model.parameters())
        model(sf.randn(4, 2))[0].sum().backward()
        optimizer.step()
        return repr(model.state_dict())

    with Log():
        logged = train()
    assert logged == train()


def under(mode):
    with mode:
        sf.ones(1)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: has_torch_function(sf.ones(2)), TypeError, "a tuple or a list, got Tensor"),
        (lambda: overrides.handle_torch_function(1, [Duck()]), TypeError, "must be a function"),
        (lambda: overrides.handle_torch_function(print, [1]), TypeError, "one of relevant_args"),
        (lambda: overrides.wrap_torch_function(None), TypeError, "dispatcher must be a function"),
        (lambda: under(TorchFunctionMode()), NotImplementedError, "must define __torch_function__"),
    ],
)
def test_refusals_leave_no_mode_on(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()
    assert not has_torch_function([sf.ones(1)])

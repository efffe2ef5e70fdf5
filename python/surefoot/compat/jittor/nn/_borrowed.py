"""Layers whose arguments, parameters and results are PyTorch's, so Surefoot's own serve."""

from typing import Any

import surefoot as sf
from surefoot.compat.jittor._module import Module
from surefoot.compat.jittor._types import native_dtype
from surefoot.compat.jittor._var import Var, lift, op

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNCell"]


class Borrowed(Module):
    """Holds the parameters of the layer of its name in `surefoot.nn` as Vars."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if "dtype" in kwargs:
            kwargs["dtype"] = native_dtype(type(self).__name__, kwargs["dtype"])
        ours = type(self).__mro__[type(self).__mro__.index(Borrowed) - 1]
        self._layer = getattr(sf.nn, ours.__name__)(*args, **kwargs)
        _adopt(self, self._layer)

    def execute(self, *args: Any, **kwargs: Any) -> Any:
        """Call Surefoot's layer with the present parameters."""
        # A child's `__dict__` comes before its registry, and takes tensors that have a history.
        lent = [
            (vars(layer), name, getattr(module, name))
            for module, layer in _pairs(self, self._layer.train(bool(self.is_train)))
            for name, parameter in layer._parameters.items()
            if parameter is not None
        ]
        originals = [(attributes, name, attributes[name]) for attributes, name, _ in lent]
        try:
            for attributes, name, var in lent:
                attributes[name] = var._tensor if isinstance(var, Var) else var
            return op(self._layer.forward, type(self).__name__)(*args, **kwargs)
        finally:
            for attributes, name, parameter in originals:
                attributes[name] = parameter


def _pairs(module: Module, layer: sf.nn.Module) -> list[tuple[Module, sf.nn.Module]]:
    return [(module, layer), *((getattr(module, k), v) for k, v in layer.named_children())]


def _adopt(module: Module, layer: sf.nn.Module) -> None:
    for name, value in vars(layer).items():
        if isinstance(value, sf.nn.Module):
            setattr(module, name, Module())
            _adopt(getattr(module, name), value)
        elif not name.startswith("_") and name != "training":
            setattr(module, name, lift(value.detach()) if isinstance(value, sf.Tensor) else value)


class RNN(Borrowed):
    """`surefoot.nn.RNN`, on Vars."""


class LSTM(Borrowed):
    """`surefoot.nn.LSTM`, on Vars."""


class GRU(Borrowed):
    """`surefoot.nn.GRU`, on Vars."""


class RNNCell(Borrowed):
    """`surefoot.nn.RNNCell`, on Vars."""


class LSTMCell(Borrowed):
    """`surefoot.nn.LSTMCell`, on Vars."""


class GRUCell(Borrowed):
    """`surefoot.nn.GRUCell`, on Vars."""

"""The wrapper that tensors once needed in order to have gradients."""

import warnings

from surefoot import _checks
from surefoot._C import functions
from surefoot._tensor import Tensor

__all__ = ["Variable"]


class _VariableType(type):
    def __call__(
        cls, data: Tensor | None = None, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        if _checks.flag("Variable", "volatile", volatile):
            warnings.warn("Variable: volatile has no effect; use no_grad()", stacklevel=2)
        with _checks.speaking_as("Variable"):
            data = functions.empty(0) if data is None else data
            leaf = _checks.instance("Variable", "data", data, Tensor).detach()
            return leaf.requires_grad_(requires_grad)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_VariableType):
    """`Variable(data, requires_grad)` is a leaf over `data`'s memory. Every tensor is one."""

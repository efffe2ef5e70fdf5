"""The tensor that a module trains."""

import surefoot as sf
from surefoot import Tensor, _checks

__all__ = ["Parameter"]


class Parameter(Tensor):
    """A tensor that shares `data`'s memory and is registered by the module it is assigned to."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> "Parameter":
        data = sf.empty(0) if data is None else _checks.instance("Parameter", "data", data, Tensor)
        parameter: Parameter = Tensor._make_subclass(cls, data, requires_grad)
        return parameter

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        """Do nothing: `__new__` has made the tensor."""

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

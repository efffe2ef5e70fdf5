"""Weight normalisation as a hook. `parametrizations.weight_norm` is its successor."""

from typing import TypeVar

from surefoot import Tensor
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter
from surefoot.nn.utils import _arguments, _norms

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)


class WeightNorm:
    """The forward pre-hook that computes a weight from its magnitude and its direction."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name = name
        self.dim = -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        """Return `g * v / norm(v)`."""
        g, v = (getattr(module, f"{self.name}_{part}") for part in "gv")
        weight: Tensor = v * (g / _norms.norm_except(v, self.dim))
        return weight

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train the magnitude `name_g` and the direction `name_v` of each slice along `dim`."""
    weight = _arguments.own_parameter("weight_norm", module, name).detach()
    hook = WeightNorm(name, _norms.kept_dim("weight_norm", weight, dim))
    module.register_parameter(f"{name}_g", Parameter(_norms.norm_except(weight, hook.dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    delattr(module, name)
    # Without history until the first call, so that a new model can be deep-copied.
    setattr(module, name, hook.compute_weight(module).detach())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: _Module, name: str = "weight") -> _Module:
    """Make `name` a plain parameter again, with the value that it has now."""
    hook = _arguments.take_hook("remove_weight_norm", module, WeightNorm, name)
    setattr(module, name, Parameter(hook.compute_weight(module).detach()))
    for part in "gv":
        delattr(module, f"{name}_{part}")
    return module

"""Spectral normalisation as a hook. `parametrizations.spectral_norm` is its successor."""

from dataclasses import dataclass
from typing import Any, TypeVar

from surefoot import Tensor, _checks
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter
from surefoot.nn.utils import _arguments, _norms

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]

_Module = TypeVar("_Module", bound=Module)


@dataclass(eq=False)
class SpectralNorm:
    """The forward pre-hook that divides a weight by its largest singular value."""

    name: str = "weight"
    n_power_iterations: int = 1
    dim: int = 0
    eps: float = 1e-12

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        """Return the normalised weight, first improving the singular vectors if asked to."""
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = _norms.as_matrix(weight, self.dim)
        if do_power_iteration:
            _norms.power_iteration(matrix.T.conj(), v, u, self.n_power_iterations, self.eps)
        normalised: Tensor = weight / _norms.largest_singular_value(matrix, u, v)
        return normalised

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def _note_version(self, module: Module, state: object, prefix: str, metadata: Any) -> None:
        """PyTorch takes a state dict without this entry to be of an older layout."""
        metadata.setdefault("spectral_norm", {})[f"{self.name}.version"] = 1


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divide `name` by its largest singular value, which each call in training estimates anew."""
    call = "spectral_norm"
    weight = _arguments.own_parameter(call, module, name)
    hook = SpectralNorm(
        name,
        _checks.integer(call, "n_power_iterations", n_power_iterations, 1),
        _norms.output_dim(call, module, weight, dim),
        _checks.number(call, "eps", eps),
    )
    with _checks.speaking_as(call):
        u, v = _norms.random_directions(_norms.as_matrix(weight.detach(), hook.dim), hook.eps)
    setattr(module, f"{name}_orig", weight)
    delattr(module, name)
    # It shares the parameter's memory until the first call, so initialisers still reach that.
    setattr(module, name, weight.detach())
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    module.register_forward_pre_hook(hook)
    module.register_state_dict_post_hook(hook._note_version)
    return module


def remove_spectral_norm(module: _Module, name: str = "weight") -> _Module:
    """Make `name` a plain parameter again, with its normalised value."""
    hook = _arguments.take_hook("remove_spectral_norm", module, SpectralNorm, name)
    setattr(module, name, Parameter(hook.compute_weight(module, False).detach()))
    for part in "orig", "u", "v":
        delattr(module, f"{name}_{part}")
    for key, other in list(module._state_dict_hooks.items()):
        if other == hook._note_version:
            del module._state_dict_hooks[key]
    return module

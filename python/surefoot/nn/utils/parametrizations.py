"""Ready-made parametrizations."""

from typing import Any, TypeVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.nn.modules.module import Module
from surefoot.nn.utils import _norms
from surefoot.nn.utils._arguments import named_tensor
from surefoot.nn.utils.parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_Module = TypeVar("_Module", bound=Module)
_FIRST_ITERATIONS = 15


class _WeightNorm(Module):
    def __init__(self, dim: int, name: str) -> None:
        super().__init__()
        self.dim = dim
        self.name = name

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / _norms.norm_except(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.norm_except(weight, self.dim), weight

    def _rename_old_keys(self, module: Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
        """Accept checkpoints that were made with `nn.utils.weight_norm`."""
        for place, part in enumerate("gv"):
            old = f"{prefix}{self.name}_{part}"
            if old in state:
                state[f"{prefix}parametrizations.{self.name}.original{place}"] = state.pop(old)


def weight_norm(module: _Module, name: str = "weight", dim: int | None = 0) -> _Module:
    """Train the magnitude and the direction of each slice of `name` along `dim` apart."""
    weight = named_tensor("weight_norm", module, name)
    norm = _WeightNorm(_norms.kept_dim("weight_norm", weight, dim), name)
    with _checks.speaking_as("weight_norm"):
        register_parametrization(module, name, norm, unsafe=True)
    module.register_load_state_dict_pre_hook(norm._rename_old_keys)
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations = n_power_iterations
        self.dim = dim
        self.eps = eps
        if weight.dim() > 1:
            matrix = _norms.as_matrix(weight.detach(), dim)
            u, v = _norms.random_directions(matrix, eps)
            _norms.power_iteration(matrix, u, v, _FIRST_ITERATIONS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.dim() == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        if self.training:
            _norms.power_iteration(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return weight / _norms.largest_singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: _Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _Module:
    """Divide `name` by its largest singular value, which each read in training estimates anew."""
    call = "spectral_norm"
    weight = named_tensor(call, module, name)
    steps = _checks.integer(call, "n_power_iterations", n_power_iterations, 1)
    dim, eps = _norms.output_dim(call, module, weight, dim), _checks.number(call, "eps", eps)
    with _checks.speaking_as(call):
        return register_parametrization(module, name, _SpectralNorm(weight, steps, dim, eps))


class _Orthogonal(Module):
    """Maps the lower triangle of a tall matrix to orthonormal columns, which `base` rotates."""

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        self.shape = weight.shape
        self.orthogonal_map = orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, X: Tensor) -> Tensor:
        is_wide = X.shape[-2] < X.shape[-1]
        tall = X.mT if is_wide else X
        rows, columns = tall.shape[-2:]
        identity = sf.eye(rows, dtype=X.dtype, device=X.device)
        if self.orthogonal_map == "householder":
            # The diagonal holds signs, which truncation keeps out of the gradient.
            q = identity[:, :columns] * tall.diagonal(0, -2, -1).int().unsqueeze(-2)
            for v in reversed((tall.tril(-1) + identity[:, :columns]).split(1, -1)):
                q = q - v @ (v.mT @ q) * (2 / (v.mT @ v))
        else:
            lower = F.pad(tall.tril(), (0, rows - columns))
            skew = lower - lower.mT.conj()
            if self.orthogonal_map == "cayley":
                q = sf.linalg.solve(identity - skew / 2, identity + skew / 2)[..., :columns]
            else:
                wide = skew.to(sf.promote_types(skew.dtype, sf.float32))
                q = sf.linalg.matrix_exp(wide)[..., :columns].to(skew.dtype)
        q = self.base @ q if hasattr(self, "base") else q
        return q.mT if is_wide else q

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise errors.ValueError(
                f"orthogonal: the value must have shape {tuple(self.shape)}, got {tuple(Q.shape)}"
            )
        if not hasattr(self, "base"):
            raise errors.NotImplementedError("orthogonal: assignment needs use_trivialization=True")
        tall = Q.mT if Q.shape[-2] < Q.shape[-1] else Q
        rows, columns = tall.shape[-2:]
        rest = tall.new_empty((*tall.shape[:-1], rows - columns)).normal_()
        q, r = sf.linalg.qr(sf.cat([tall, rest], -1))
        self.base = q * (1 - 2 * (r.diagonal(0, -2, -1).real < 0).to(q.dtype)).unsqueeze(-2)
        # Every map takes this to the identity.
        return -sf.eye(*Q.shape[-2:], dtype=Q.dtype, device=Q.device).expand(Q.shape).clone()


def orthogonal(
    module: _Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> _Module:
    """Keep `name`'s rows or columns orthonormal, by 'matrix_exp', 'cayley' or 'householder'."""
    weight = named_tensor("orthogonal", module, name)
    if weight.dim() < 2:
        raise errors.ValueError(
            f"orthogonal: {name} must have at least 2 dimensions, got shape {tuple(weight.shape)}"
        )
    maps = ["matrix_exp", "cayley", *([] if weight.is_complex() else ["householder"])]
    if orthogonal_map is None:
        orthogonal_map = maps[0 if weight.shape[-2] == weight.shape[-1] or len(maps) == 2 else 2]
    _checks.choice("orthogonal", "orthogonal_map", orthogonal_map, maps)
    trivial = _checks.flag("orthogonal", "use_trivialization", use_trivialization)
    with _checks.speaking_as("orthogonal"):
        mapping = _Orthogonal(weight, orthogonal_map, trivial)
        register_parametrization(module, name, mapping, unsafe=True)
    if orthogonal_map == "householder" and not trivial:  # its diagonal must hold signs
        module.parametrizations[name].original.detach().diagonal(0, -2, -1).fill_(-1)
    return module

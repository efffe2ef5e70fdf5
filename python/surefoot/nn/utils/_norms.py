"""The arithmetic of weight normalisation and spectral normalisation."""

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.nn import functional as F
from surefoot.nn.modules.conv import _ConvTransposeNd
from surefoot.nn.modules.module import Module


def kept_dim(call: str, weight: Tensor, dim: int | None) -> int:
    """Check the dimension with a norm for each slice. As in PyTorch, -1 means one norm for all."""
    if dim is None or _checks.integer(call, "dim", dim) == -1:
        return -1
    return _checks.position(call, "dim", dim, weight.dim())


def norm_except(weight: Tensor, dim: int) -> Tensor:
    """Return the norm of each slice along `dim`, shaped to broadcast; at -1, of the whole."""
    if dim == -1:
        return weight.norm()
    others = [other for other in range(weight.dim()) if other != dim]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


def output_dim(call: str, module: Module, weight: Tensor, dim: int | None) -> int:
    """Check the dimension of `weight` that counts the outputs."""
    default = 1 if isinstance(module, _ConvTransposeNd) else 0
    return _checks.position(call, "dim", default if dim is None else dim, weight.dim())


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    """Return `weight` with a row for each slice along `dim`."""
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """Return first guesses at the left and right singular vectors."""
    return [F.normalize(matrix.new_empty(n).normal_(), dim=0, eps=eps) for n in matrix.shape]


def power_iteration(matrix: Tensor, first: Tensor, second: Tensor, steps: int, eps: float) -> None:
    """Move a left and then a right vector towards the top singular vectors, in place."""
    with sf.no_grad():
        for _ in range(steps):
            first.copy_(F.normalize(matrix @ second, dim=0, eps=eps))
            second.copy_(F.normalize(matrix.T.conj() @ first, dim=0, eps=eps))


def largest_singular_value(matrix: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """Estimate it from copies of the vectors, which may move again before the backward pass."""
    return u.clone().conj() @ (matrix @ v.clone())

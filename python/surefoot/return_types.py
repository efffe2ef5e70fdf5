"""The named tuples that ops such as `max`, `sort` and `linalg.svd` return."""

from typing import NamedTuple

from surefoot._C.return_types import *  # noqa: F403
from surefoot._tensor import Tensor


class linalg_eig(NamedTuple):
    """What `linalg.eig` returns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class linalg_eigh(NamedTuple):
    """What `linalg.eigh` returns."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class linalg_lstsq(NamedTuple):
    """What `linalg.lstsq` returns."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


class linalg_qr(NamedTuple):
    """What `linalg.qr` returns."""

    Q: Tensor
    R: Tensor


class linalg_svd(NamedTuple):
    """What `linalg.svd` returns."""

    U: Tensor
    S: Tensor
    Vh: Tensor

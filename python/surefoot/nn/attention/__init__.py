"""Hints about which kernel `scaled_dot_product_attention` should use."""

import contextlib
import enum
from collections.abc import Iterator, Sequence

from surefoot import _checks, errors

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.Enum):
    """The names of PyTorch's attention kernels, for `sdpa_kernel`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


def sdpa_kernel(
    backends: SDPBackend | Sequence[SDPBackend], set_priority: bool = False
) -> "contextlib._GeneratorContextManager[None]":
    """A context, or a decorator, that is a performance hint and changes no result.

    Surefoot picks the kernel from dtypes and shapes. Each takes every mask, dropout and gradients
    of any order, so none needs to be asked for.
    """
    listed = backends if isinstance(backends, (list, tuple)) else [backends]
    for backend in listed:
        if not isinstance(backend, SDPBackend):
            allowed = "an SDPBackend or a list of them"
            raise _checks.wrong_type("sdpa_kernel", "backends", allowed, backend)
    if not listed:
        raise errors.ValueError("sdpa_kernel: backends must hold at least one SDPBackend")
    _checks.flag("sdpa_kernel", "set_priority", set_priority)
    return _hinted()


@contextlib.contextmanager
def _hinted() -> Iterator[None]:
    yield

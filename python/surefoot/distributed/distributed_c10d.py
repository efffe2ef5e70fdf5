"""Where PyTorch defines the names of `distributed`, and whence some scripts import them."""

from surefoot.distributed import *  # noqa: F403
from surefoot.distributed import ProcessGroup, _groups


def _get_default_group() -> ProcessGroup:
    return _groups.default_group("_get_default_group")

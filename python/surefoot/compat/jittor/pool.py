"""Where Jittor defines the pooling that `nn` offers too."""

# ruff: noqa: F403
from surefoot.compat.jittor._types import lacking
from surefoot.compat.jittor.nn import _pooling
from surefoot.compat.jittor.nn._pooling import *

__all__: list[str] = []
__all__ += _pooling.__all__
__getattr__ = lacking("jittor.pool")

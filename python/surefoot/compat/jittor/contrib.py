"""Where older Jittor programs find `concat`."""

from surefoot.compat.jittor._shapes import cat, concat
from surefoot.compat.jittor._types import lacking

__all__ = ["cat", "concat"]
__getattr__ = lacking("jittor.contrib")

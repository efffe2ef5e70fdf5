"""What this build is. `cuda`, `hip` and `xpu` would be the versions of those toolkits."""

from surefoot import _C

__all__ = ["cuda", "hip", "xpu"]

__version__: str = _C._version()
cuda: str | None = None
hip: str | None = None
xpu: str | None = None

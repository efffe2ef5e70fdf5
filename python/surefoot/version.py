"""What this build is. `cuda` is the release of NVIDIA's headers that it took, if it had any."""

from surefoot import _C

__all__ = ["cuda", "hip", "xpu"]

__version__: str = _C._version()
_RELEASE = _C._cuda_built_version()
cuda = f"{_RELEASE // 1000}.{_RELEASE % 1000 // 10}" if _RELEASE else None
hip: str | None = None
xpu: str | None = None

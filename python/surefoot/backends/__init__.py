"""The switches of the libraries that PyTorch is built on.

Surefoot uses none of those libraries. Each switch keeps its value, and cannot change a result.
"""

from surefoot.backends import cuda, cudnn, mkl, mkldnn, mps, openmp

__all__ = ["cuda", "cudnn", "mkl", "mkldnn", "mps", "openmp"]

fp32_precision = "none"

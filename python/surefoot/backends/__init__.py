"""The switches of the libraries that PyTorch is built on.

Those of `cuda` and `cudnn` govern work on a GPU. The others keep their value, and change no result.
"""

from surefoot.backends import cuda, cudnn, mha, mkl, mkldnn, mps, openmp

__all__ = ["cuda", "cudnn", "mha", "mkl", "mkldnn", "mps", "openmp"]

fp32_precision = "none"

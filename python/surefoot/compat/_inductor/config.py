"""Hints for PyTorch's code generator, none of which can change a result."""

from surefoot.compat._hints import Hints

cpp, triton = Hints(), Hints()

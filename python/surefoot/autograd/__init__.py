"""Automatic differentiation, of any order."""

from surefoot.autograd._passes import backward, grad
from surefoot.autograd.function import Function
from surefoot.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function",
    "backward",
    "enable_grad",
    "grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]

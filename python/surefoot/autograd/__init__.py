"""Automatic differentiation, of any order."""

from types import ModuleType

from surefoot import _submodules
from surefoot.autograd import functional, graph
from surefoot.autograd._passes import backward, grad
from surefoot.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
from surefoot.autograd.function import Function
from surefoot.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from surefoot.autograd.gradcheck import gradcheck, gradgradcheck
from surefoot.autograd.variable import Variable

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]


def __getattr__(name: str) -> ModuleType:
    return _submodules.load(__name__, name)

"""Layers, losses and their functions. As in Jittor, the optimizers and `init` are here too."""

# ruff: noqa: F403
from surefoot.compat.jittor import _math, _types, optim
from surefoot.compat.jittor import init as init
from surefoot.compat.jittor._module import Module as Module
from surefoot.compat.jittor._shapes import flatten as flatten
from surefoot.compat.jittor.nn import _borrowed, _functional, _layers, _losses, _pooling, _simple
from surefoot.compat.jittor.nn._borrowed import *
from surefoot.compat.jittor.nn._functional import *
from surefoot.compat.jittor.nn._layers import *
from surefoot.compat.jittor.nn._losses import *
from surefoot.compat.jittor.nn._pooling import *
from surefoot.compat.jittor.nn._simple import *
from surefoot.compat.jittor.optim import *

matmul, bmm, sign = (_math.FUNCTIONS[name] for name in ("matmul", "bmm", "sign"))

__all__ = ["Module", "bmm", "flatten", "init", "matmul", "sign"]
__all__ += _borrowed.__all__
__all__ += _functional.__all__
__all__ += _layers.__all__
__all__ += _losses.__all__
__all__ += _pooling.__all__
__all__ += _simple.__all__
__all__ += optim.__all__
__getattr__ = _types.lacking("jittor.nn")

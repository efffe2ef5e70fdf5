"""Jittor's API and conventions, as a layer over Surefoot. `run --as jittor` gives it that name."""

# ruff: noqa: F403
import gc as _gc
import sys as _sys
from typing import Any

import surefoot as _sf
from surefoot.compat.jittor import _creation, _math, _meta, _mpi, _reductions, _shapes, _types
from surefoot.compat.jittor import attention as attention
from surefoot.compat.jittor import contrib as contrib
from surefoot.compat.jittor import dataset as dataset
from surefoot.compat.jittor import init as init
from surefoot.compat.jittor import lr_scheduler as lr_scheduler
from surefoot.compat.jittor import nn as nn
from surefoot.compat.jittor import optim as optim
from surefoot.compat.jittor import pool as pool
from surefoot.compat.jittor import transform as transform
from surefoot.compat.jittor._autograd import Function as Function
from surefoot.compat.jittor._autograd import grad as grad
from surefoot.compat.jittor._creation import *
from surefoot.compat.jittor._files import load as load
from surefoot.compat.jittor._files import save as save
from surefoot.compat.jittor._flags import enable_grad as enable_grad
from surefoot.compat.jittor._flags import flag_scope as flag_scope
from surefoot.compat.jittor._flags import flags as flags
from surefoot.compat.jittor._flags import no_grad as no_grad
from surefoot.compat.jittor._math import *
from surefoot.compat.jittor._meta import *
from surefoot.compat.jittor._module import Module as Module
from surefoot.compat.jittor._module import make_module as make_module
from surefoot.compat.jittor._mpi import single_process_scope as single_process_scope
from surefoot.compat.jittor._reductions import *
from surefoot.compat.jittor._shapes import *
from surefoot.compat.jittor._types import NanoString as NanoString
from surefoot.compat.jittor._types import NanoVector as NanoVector
from surefoot.compat.jittor._var import Var as Var
from surefoot.compat.jittor._var import array as array

__version__ = "1.3.11.0"  # of the Jittor that it was held against
has_cuda = False
rank, world_size = _mpi.mpi.world_rank(), _mpi.mpi.world_size()
mpi = mpi_ops = _mpi.mpi if _mpi.PLACE else None
dtype = NanoString
ops = _sys.modules[__name__]  # `jt.ops.add` is `jt.add`


def is_var(v: object) -> Any:
    """Whether `v` is a Var."""
    return isinstance(v, Var)


def sync(vars: Any = (), device_sync: Any = False, weak_sync: Any = True) -> None:
    """Run all pending work. The arguments concern only timing."""
    _sf.synchronize()


def sync_all(device_sync: Any = False) -> None:
    """Run all pending work."""
    _sf.synchronize()


def gc() -> None:
    """Give cached memory back to the system."""
    _sf.memory.empty_cache()


def clean() -> None:
    """Collect Python's garbage, and then `gc`."""
    _gc.collect()
    gc()


def fetch(*args: Any) -> None:
    """Call the last argument with the others, in which each Var has become a NumPy array."""
    if not args or not callable(args[-1]):
        raise _sf.errors.TypeError("fetch: the last argument must be a function")
    args[-1](*(each.numpy() if isinstance(each, Var) else each for each in args[:-1]))


Var.fetch = fetch  # type: ignore[attr-defined]

# Last, because these hide built-ins such as `sum`, `bool` and `float`.
_DTYPES = {str(name): name for name in _types.NAMES.values()}
_DTYPES |= {name: _DTYPES[full] for name, full in _types.SYNONYMS.items()}
globals().update(_math.FUNCTIONS, **_DTYPES)

__all__ = [
    *("Function", "Module", "NanoString", "NanoVector", "Var", "array", "enable_grad", "fetch"),
    *("flag_scope", "flags", "gc", "grad", "has_cuda", "in_mpi", "is_var", "load", "make_module"),
    *("no_grad", "rank", "save", "sync", "sync_all", "world_size"),
    *("attention", "contrib", "dataset", "init", "lr_scheduler", "nn", "optim", "transform"),
    *("clean", "pool", "single_process_scope"),
]
__all__ += _creation.__all__
__all__ += _math.__all__
__all__ += _meta.__all__
__all__ += _reductions.__all__
__all__ += _shapes.__all__
__all__ += [*_math.FUNCTIONS, *_DTYPES]


def __getattr__(name: str) -> Any:
    if name == "in_mpi":  # which is false within `single_process_scope`
        return _mpi.mpi.get_state() == 1
    return _types.lacking("jittor")(name)

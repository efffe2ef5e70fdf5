"""Surefoot: fast deep learning with PyTorch's API, in which no call ends the process."""

# The order matters: each module needs those before it.
# ruff: noqa: I001, F403
from math import e as e, inf as inf, nan as nan, pi as pi
from typing import Any as _Any

from surefoot import errors as errors
from surefoot._types import (
    Size as Size,
    bfloat16 as bfloat16,
    channels_last as channels_last,
    channels_last_3d as channels_last_3d,
    complex64 as complex64,
    complex128 as complex128,
    contiguous_format as contiguous_format,
    device as device,
    dtype as dtype,
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    layout as layout,
    memory_format as memory_format,
    preserve_format as preserve_format,
    strided as strided,
    uint8 as uint8,
    uint16 as uint16,
)
from surefoot import _C, _launch, _shared_memory, _submodules, _types
from surefoot._C import Generator as Generator, default_generator as default_generator
from surefoot._C.functions import *
from surefoot._tensor import Tensor as Tensor, from_numpy as from_numpy, is_tensor as is_tensor
from surefoot._tensor_types import *
from surefoot._printing import set_printoptions as set_printoptions
from surefoot.autograd.grad_mode import *
from surefoot.errors import OutOfMemoryError as OutOfMemoryError
from surefoot.random import (
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)
from surefoot._compile import *
from surefoot._defaults import *
from surefoot._meta_ops import *
from surefoot._settings import *
from surefoot._inspection import (
    _assert as _assert,
    _assert_async as _assert_async,
    _shape_as_tensor as _shape_as_tensor,
    is_inference as is_inference,
    is_storage as is_storage,
    typename as typename,
)
from surefoot._storage import UntypedStorage as UntypedStorage
from surefoot._stft import istft as istft, stft as stft
from surefoot._vmap import vmap as vmap
from surefoot._foreach import *
from surefoot._spellings import *
from surefoot.linalg._solve import inverse as inverse
from surefoot.linalg._top_level import *

Tensor.inverse, Tensor.istft, Tensor.stft = inverse, istft, stft
Tensor.share_memory_ = _shared_memory.share_memory_  # type: ignore

newaxis = None
bool = _types.bool_
short, int, long = int16, int32, int64
half, float, double = float16, float32, float64
cfloat, cdouble = complex64, complex128

__version__: str = _C._version()

from surefoot import (  # noqa: E402
    autograd as autograd,
    cuda as cuda,
    fft as fft,
    linalg as linalg,
    memory as memory,
    nn as nn,
    optim as optim,
    random as random,
    return_types as return_types,
    special as special,
    utils as utils,
)
from surefoot.amp import *  # noqa: E402
from surefoot.autograd.anomaly_mode import set_anomaly_enabled as set_anomaly_enabled  # noqa: E402
from surefoot.utils.dlpack import to_dlpack as to_dlpack  # noqa: E402
from surefoot.serialization import load as load, save as save  # noqa: E402

_launch.adopt()


def __getattr__(name: str) -> _Any:
    if name == "placement":
        from surefoot._global._placement import placement

        return placement
    if name == "global_mode":
        from surefoot._global._mode import global_mode

        return global_mode
    return _submodules.load(__name__, name)

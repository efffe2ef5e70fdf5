"""The switches of cuDNN, which convolves on a GPU. None changes a result on the CPU.

`enabled`, `deterministic` and `allow_tf32` work as in PyTorch. `benchmark` and `benchmark_limit`
are hints, which are recorded: cuDNN's own ranking always chooses the algorithm.
"""

import contextlib
import sys
from collections.abc import Iterator
from types import SimpleNamespace

from surefoot import _C, _gpu_settings

__all__ = [
    "allow_tf32",
    "benchmark",
    "benchmark_limit",
    "conv",
    "deterministic",
    "enabled",
    "flags",
    "fp32_precision",
    "is_available",
    "rnn",
    "version",
]

# The module's class makes properties of all these but the hints.
enabled = allow_tf32 = True
benchmark = deterministic = False
benchmark_limit = 10
fp32_precision = "tf32"
_gpu_settings.add_to_module(
    __name__,
    enabled=_gpu_settings.switch("cudnn", "enabled"),
    allow_tf32=_gpu_settings.switch("convolution_tf32", "allow_tf32"),
    deterministic=_gpu_settings.switch("deterministic_cudnn", "deterministic"),
    fp32_precision=_gpu_settings.precision("convolution_tf32"),
)


class _Convolution:
    """The precision of float32 convolutions on a GPU."""

    fp32_precision = _gpu_settings.precision("convolution_tf32")


conv, rnn = _Convolution(), SimpleNamespace(fp32_precision="tf32")


def is_available() -> bool:
    """Whether there is a GPU, and cuDNN can be loaded."""
    return _C._cuda_device_count() > 0 and not _C._cuda_library("cudnn")[2]


def version() -> int | None:
    """The version of cuDNN, or None if it is not available."""
    return _C._cuda_library("cudnn")[1] if is_available() else None


@contextlib.contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> Iterator[None]:
    """A context within which the switches have these values. None leaves one as it is."""
    values = {name: value for name, value in locals().items() if value is not None}
    if isinstance(fp32_precision, str) and fp32_precision == "none":
        del values["fp32_precision"]
    module = sys.modules[__name__]
    before = {name: getattr(module, name) for name in values}
    try:
        for name, value in values.items():
            setattr(module, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(module, name, value)

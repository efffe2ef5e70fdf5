"""Finding, describing and choosing GPUs."""

import dataclasses
from typing import Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor


def index_of(call: str, device: Any) -> int:
    """The index of the GPU that `device` names, which must exist. None is the current one."""
    with _checks.speaking_as(call):
        if device is None:
            return _C._cuda_index(-1)
        place = _types.device(device)
        if place.type != "cuda":
            raise errors.ValueError(f"{call}: device must be a CUDA device, got '{place}'")
        return _C._cuda_index(-1 if place.index is None else place.index)


def _names_none(device: object) -> bool:
    return isinstance(device, int) and device < 0


def device_count() -> int:
    """The number of GPUs that Surefoot can use. It starts the driver, which a fork cannot use."""
    return _C._cuda_device_count()


def is_available() -> bool:
    """Whether there is a GPU, with its driver and NVRTC. `init` says what is missing."""
    return device_count() > 0


def is_initialized() -> bool:
    """Whether a GPU has been used."""
    return _C._cuda_is_initialized()


def init() -> None:
    """Start the current GPU, as its first use does."""
    index = index_of("cuda.init", None)
    with _checks.speaking_as("cuda.init"):
        _C._cuda_is_idle(index)


def current_device() -> int:
    """The index of the GPU that "cuda" stands for on this thread."""
    return index_of("cuda.current_device", None)


def set_device(device: Any) -> None:
    """Choose the GPU that "cuda" stands for on this thread. A negative index changes nothing."""
    if not _names_none(device):
        _C._cuda_set_device(index_of("cuda.set_device", device))


class device:
    """A context that chooses the current GPU. None or a negative index changes nothing."""

    def __init__(self, device: Any) -> None:
        keeps = device is None or _names_none(device)
        self.idx = -1 if keeps else index_of("cuda.device", device)
        self._before: list[int] = []

    def __enter__(self) -> None:
        self._before.append(-1 if self.idx < 0 else current_device())
        set_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        set_device(self._before.pop())


class device_of(device):
    """A context that makes a tensor's GPU the current one, if it is on one."""

    def __init__(self, obj: Tensor) -> None:
        super().__init__(_checks.instance("cuda.device_of", "obj", obj, Tensor).get_device())


def synchronize(device: Any = None) -> None:
    """Run all deferred work, and wait for the GPU. Only timings need it."""
    index = index_of("cuda.synchronize", device)
    with _checks.speaking_as("cuda.synchronize"):
        functions.synchronize()
        _C._cuda_synchronize(index)


@dataclasses.dataclass(frozen=True)
class _Properties:
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    warp_size: int = 32


def properties(call: str, device: Any) -> _Properties:
    index = index_of(call, device)
    with _checks.speaking_as(call):
        return _Properties(*_C._cuda_properties(index))


def get_device_properties(device: Any = None) -> _Properties:
    """A GPU's `name`, `major`, `minor`, `total_memory` and `multi_processor_count`."""
    return properties("cuda.get_device_properties", device)


def get_device_name(device: Any = None) -> str:
    """A GPU's name."""
    return properties("cuda.get_device_name", device).name


def get_device_capability(device: Any = None) -> tuple[int, int]:
    """A GPU's compute capability, such as (9, 0)."""
    found = properties("cuda.get_device_capability", device)
    return found.major, found.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current GPU computes in bfloat16. Before Ampere it only emulates that."""
    emulated = _checks.flag("cuda.is_bf16_supported", "including_emulation", including_emulation)
    return is_available() and (emulated or is_tf32_supported())


def is_tf32_supported() -> bool:
    """Whether the current GPU computes in TensorFloat-32."""
    return is_available() and get_device_capability()[0] >= 8


def get_arch_list() -> list[str]:
    """The architectures of this machine's GPUs, for which kernels are compiled as they are met."""
    return sorted({"sm_{}{}".format(*get_device_capability(i)) for i in range(device_count())})

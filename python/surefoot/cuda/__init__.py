"""CUDA, as on a machine that has no GPU: Surefoot has no back end for one.

Queries and seeding work, memory counters are 0, and whatever needs a GPU raises.
"""

import contextlib
from collections.abc import Iterable
from typing import Any

from surefoot import _checks, _no_gpu, _submodules, _tensor_types, _types, errors
from surefoot.errors import OutOfMemoryError as OutOfMemoryError

BoolTensor = _tensor_types.tensor_type(_types.bool_, is_cuda=True)
ByteTensor = _tensor_types.tensor_type(_types.uint8, is_cuda=True)
CharTensor = _tensor_types.tensor_type(_types.int8, is_cuda=True)
ShortTensor = _tensor_types.tensor_type(_types.int16, is_cuda=True)
IntTensor = _tensor_types.tensor_type(_types.int32, is_cuda=True)
LongTensor = _tensor_types.tensor_type(_types.int64, is_cuda=True)
HalfTensor = _tensor_types.tensor_type(_types.float16, is_cuda=True)
BFloat16Tensor = _tensor_types.tensor_type(_types.bfloat16, is_cuda=True)
FloatTensor = _tensor_types.tensor_type(_types.float32, is_cuda=True)
DoubleTensor = _tensor_types.tensor_type(_types.float64, is_cuda=True)

current_device = _no_gpu.needs_gpu("cuda.current_device", "give the index of the GPU in use")
current_stream = _no_gpu.needs_gpu("cuda.current_stream", "give the stream in use")
default_stream = _no_gpu.needs_gpu("cuda.default_stream", "give a GPU's first stream")
get_device_capability = _no_gpu.needs_gpu("cuda.get_device_capability", "give a GPU's generation")
get_device_name = _no_gpu.needs_gpu("cuda.get_device_name", "give a GPU's name")
get_device_properties = _no_gpu.needs_gpu("cuda.get_device_properties", "describe a GPU")
get_rng_state = _no_gpu.needs_gpu("cuda.get_rng_state", "give the state of a GPU's generator")
init = _no_gpu.needs_gpu("cuda.init", "start the driver")
initial_seed = _no_gpu.needs_gpu("cuda.initial_seed", "give the seed of a GPU's generator")
mem_get_info = _no_gpu.needs_gpu("cuda.mem_get_info", "give a GPU's free and total memory")
memory_summary = _no_gpu.needs_gpu("cuda.memory_summary", "describe the use of a GPU's memory")
synchronize = _no_gpu.needs_gpu("cuda.synchronize", "wait for a GPU's work")


def device_count() -> int:
    """The number of GPUs that Surefoot can use."""
    return 0


def is_available() -> bool:
    """Whether Surefoot can use a GPU."""
    return device_count() > 0


def is_initialized() -> bool:
    """Whether a GPU has been used."""
    return False


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16."""
    return False


def is_tf32_supported() -> bool:
    """Whether there is a GPU that computes in TensorFloat-32."""
    return False


def is_current_stream_capturing() -> bool:
    """Whether a CUDA graph is being recorded."""
    return False


def get_arch_list() -> list[str]:
    """The GPU architectures that this build has code for."""
    return []


def manual_seed(seed: int) -> None:
    """Seed the generator of the GPU in use, if there is one."""
    _checks.number("cuda.manual_seed", "seed", seed, -float("inf"))


def manual_seed_all(seed: int) -> None:
    """Seed the generator of each GPU."""
    _checks.number("cuda.manual_seed_all", "seed", seed, -float("inf"))


def seed() -> None:
    """Seed the generator of the GPU in use at random, if there is one."""


def seed_all() -> None:
    """Seed the generator of each GPU at random."""


def get_rng_state_all() -> list[Any]:
    """The state of each GPU's generator."""
    return []


def set_rng_state(new_state: Any, device: Any = "cuda") -> None:
    """Restore a GPU's generator, if there is one; so a run that began on a GPU can resume."""


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    """Restore the generator of each GPU."""
    if not isinstance(new_states, Iterable):
        raise _checks.wrong_type("cuda.set_rng_state_all", "new_states", "iterable", new_states)


def empty_cache() -> None:
    """Give the cached memory of each GPU back to the driver."""


def memory_stats(device: Any = None) -> dict[str, int]:
    """The counters of a GPU's allocator, of which there are none before it is used."""
    return {}


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors take on a GPU."""
    return 0


def max_memory_allocated(device: Any = None) -> int:
    """The most bytes that tensors have taken on a GPU."""
    return 0


def memory_reserved(device: Any = None) -> int:
    """The bytes that are in use or cached on a GPU."""
    return 0


def max_memory_reserved(device: Any = None) -> int:
    """The most bytes that have been in use or cached on a GPU."""
    return 0


def reset_peak_memory_stats(device: Any = None) -> None:
    """Restart the peaks from the bytes now in use, which are 0."""


def _require_no_device(call: str, device: object) -> None:
    if not (isinstance(device, int) and device < 0):
        raise _no_gpu.refusal(call)


def set_device(device: Any) -> None:
    """Choose the GPU to use. A negative index chooses none, and any other raises."""
    _require_no_device("cuda.set_device", device)


class device(contextlib.nullcontext[None]):
    """A context that chooses the GPU to use. None or a negative index chooses none."""

    def __init__(self, device: Any) -> None:
        _require_no_device("cuda.device", -1 if device is None else device)
        super().__init__()


class Stream:
    """A queue of work on a GPU. Making one raises."""

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        raise _no_gpu.refusal("cuda.Stream")


class Event:
    """A place in a GPU's stream. Making one raises."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise _no_gpu.refusal("cuda.Event")


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[None]:
    """A context that chooses the stream to use. None keeps the present one."""
    if stream is not None:
        raise errors.TypeError(f"cuda.stream: stream must be None without a GPU, got {stream!r}")
    return contextlib.nullcontext()


def __getattr__(name: str) -> Any:
    return _submodules.load(__name__, name)

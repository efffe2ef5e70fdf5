"""NVIDIA's GPUs. The back end has been compiled and emulated, but has not run on a GPU.

Without one, queries and seeding work, memory counters are 0, and the rest says what is missing.
"""

from typing import Any

from surefoot import _submodules, _tensor_types, _types
from surefoot.cuda._devices import current_device as current_device
from surefoot.cuda._devices import device as device
from surefoot.cuda._devices import device_count as device_count
from surefoot.cuda._devices import device_of as device_of
from surefoot.cuda._devices import get_arch_list as get_arch_list
from surefoot.cuda._devices import get_device_capability as get_device_capability
from surefoot.cuda._devices import get_device_name as get_device_name
from surefoot.cuda._devices import get_device_properties as get_device_properties
from surefoot.cuda._devices import init as init
from surefoot.cuda._devices import is_available as is_available
from surefoot.cuda._devices import is_bf16_supported as is_bf16_supported
from surefoot.cuda._devices import is_initialized as is_initialized
from surefoot.cuda._devices import is_tf32_supported as is_tf32_supported
from surefoot.cuda._devices import set_device as set_device
from surefoot.cuda._devices import synchronize as synchronize
from surefoot.cuda.memory import empty_cache as empty_cache
from surefoot.cuda.memory import max_memory_allocated as max_memory_allocated
from surefoot.cuda.memory import max_memory_reserved as max_memory_reserved
from surefoot.cuda.memory import mem_get_info as mem_get_info
from surefoot.cuda.memory import memory_allocated as memory_allocated
from surefoot.cuda.memory import memory_reserved as memory_reserved
from surefoot.cuda.memory import memory_stats as memory_stats
from surefoot.cuda.memory import memory_summary as memory_summary
from surefoot.cuda.memory import reset_peak_memory_stats as reset_peak_memory_stats
from surefoot.cuda.memory import set_per_process_memory_fraction as set_per_process_memory_fraction
from surefoot.cuda.random import get_rng_state as get_rng_state
from surefoot.cuda.random import get_rng_state_all as get_rng_state_all
from surefoot.cuda.random import initial_seed as initial_seed
from surefoot.cuda.random import manual_seed as manual_seed
from surefoot.cuda.random import manual_seed_all as manual_seed_all
from surefoot.cuda.random import seed as seed
from surefoot.cuda.random import seed_all as seed_all
from surefoot.cuda.random import set_rng_state as set_rng_state
from surefoot.cuda.random import set_rng_state_all as set_rng_state_all
from surefoot.cuda.streams import Event as Event
from surefoot.cuda.streams import Stream as Stream
from surefoot.cuda.streams import current_stream as current_stream
from surefoot.cuda.streams import default_stream as default_stream
from surefoot.cuda.streams import set_stream as set_stream
from surefoot.cuda.streams import stream as stream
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


def is_current_stream_capturing() -> bool:
    """Whether a CUDA graph is being recorded, which Surefoot never does."""
    return False


def __getattr__(name: str) -> Any:
    return _submodules.load(__name__, name)

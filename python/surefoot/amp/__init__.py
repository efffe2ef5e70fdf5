"""Mixed precision."""

from surefoot.amp import autocast_mode as autocast_mode
from surefoot.amp import grad_scaler as grad_scaler
from surefoot.amp.autocast_mode import (
    autocast,
    clear_autocast_cache,
    get_autocast_cpu_dtype,
    get_autocast_dtype,
    get_autocast_gpu_dtype,
    is_autocast_cache_enabled,
    is_autocast_cpu_enabled,
    is_autocast_enabled,
    set_autocast_cache_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from surefoot.amp.autocast_mode import custom_bwd as custom_bwd
from surefoot.amp.autocast_mode import custom_fwd as custom_fwd
from surefoot.amp.autocast_mode import is_autocast_available as is_autocast_available
from surefoot.amp.grad_scaler import GradScaler

__all__ = [
    "GradScaler",
    "autocast",
    "clear_autocast_cache",
    "get_autocast_cpu_dtype",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_cache_enabled",
    "is_autocast_cpu_enabled",
    "is_autocast_enabled",
    "set_autocast_cache_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
]

"""Apple's GPUs, for which Surefoot has no back end."""

from surefoot.accelerator import device_count, empty_cache, is_available
from surefoot.cuda import manual_seed, manual_seed_all

__all__ = ["device_count", "empty_cache", "is_available", "manual_seed", "manual_seed_all"]

"""What a script asks before it chooses a device. Surefoot has no CUDA back end."""

__all__ = ["device_count", "is_available"]


def device_count() -> int:
    """The number of GPUs that Surefoot can use."""
    return 0


def is_available() -> bool:
    """Whether Surefoot can use a GPU."""
    return device_count() > 0

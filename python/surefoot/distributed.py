"""Jobs of several processes, as in a build of PyTorch that has no support for them."""

__all__ = ["is_available", "is_initialized"]


def is_available() -> bool:
    """Whether process groups can be made."""
    return False


def is_initialized() -> bool:
    """Whether this process is in a group."""
    return False


def __getattr__(name: str) -> object:
    raise AttributeError(f"Surefoot lacks {__name__}.{name}")

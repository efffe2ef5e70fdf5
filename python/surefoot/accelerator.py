"""The accelerator of any make, as on a machine that has none."""

from surefoot import _no_gpu, _types

current_device_index = _no_gpu.needs_gpu("accelerator.current_device_index", "give the one in use")
current_stream = _no_gpu.needs_gpu("accelerator.current_stream", "give the stream in use")
set_device_index = _no_gpu.needs_gpu("accelerator.set_device_index", "choose the one to use")
synchronize = _no_gpu.needs_gpu("accelerator.synchronize", "wait for its work")


def device_count() -> int:
    """The number of accelerators that Surefoot can use."""
    return 0


def is_available() -> bool:
    """Whether Surefoot can use an accelerator."""
    return device_count() > 0


def current_accelerator(check_available: bool = False) -> _types.device | None:
    """The kind of accelerator that this build drives, which is None."""
    return None


def empty_cache() -> None:
    """Give the cached memory of each accelerator back to its driver."""

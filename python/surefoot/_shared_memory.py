"""Memory that other processes can map.

It lies in files that have no name, so nothing is left behind however a process ends. On Linux they
take no room in /dev/shm.
"""

import contextlib
import errno
import os
import resource
from typing import TYPE_CHECKING, TypeVar

from surefoot import _C, _checks, errors

if TYPE_CHECKING:
    from surefoot._tensor import Tensor

_Shared = TypeVar("_Shared", bound="Tensor")
_SPARE_DESCRIPTORS = 128


def _nameless_file() -> int:
    if hasattr(os, "memfd_create"):
        with contextlib.suppress(OSError):  # some sandboxes forbid it
            return os.memfd_create("surefoot")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _leave_descriptors(newest: int) -> None:
    """Each shared storage holds a descriptor, and the program needs some for itself."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or newest < soft - min(_SPARE_DESCRIPTORS, soft // 4):
        return
    wanted = 2 * soft if hard == resource.RLIM_INFINITY else min(2 * soft, hard)
    if wanted > soft:
        with contextlib.suppress(ValueError, OSError):
            return resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    raise OSError(errno.EMFILE, f"the limit of {soft} open files is near; see ulimit -n")


def new_file(size: int) -> int:
    """The descriptor of `size` bytes of memory. Raises `OSError` if there is no room."""
    if size > (limit := _C._memory_limit()):
        raise OSError(errno.ENOMEM, f"{size} bytes exceed the memory limit of {limit}")
    descriptor = _nameless_file()
    try:
        _leave_descriptors(descriptor)
        # Taking the pages now makes a lack of them an exception, not a signal at the first write.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, max(size, 1))
        else:
            os.ftruncate(descriptor, max(size, 1))
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def open_file(descriptor: int, size: int) -> "Tensor":
    """The bytes of a file as a tensor, which takes over the descriptor."""
    try:
        with contextlib.suppress(OSError):
            _leave_descriptors(descriptor)
        os.set_inheritable(descriptor, False)
        with _checks.speaking_as("shared memory"):
            return _C._open_file(descriptor, size)
    except (OSError, errors.Error):
        os.close(descriptor)
        raise


def move_to_file(tensor: "Tensor") -> None:
    """Move the storage of a CPU tensor to a file, unless it is in one. May raise `OSError`."""
    if _C._descriptor(tensor) >= 0:
        return
    descriptor = new_file(len(_C._storage_bytes(tensor)))
    try:
        is_taken = _C._move_to_file(tensor, descriptor)
    except errors.Error:
        os.close(descriptor)
        raise
    if not is_taken:  # another thread was quicker
        os.close(descriptor)


def share_memory_(self: _Shared) -> _Shared:
    """Move the storage, with all its views, to memory that other processes can share.

    A process shares it when it is forked afterwards, or is sent the tensor by `multiprocessing`.
    Arrays of other libraries stay with the old memory.
    """
    from surefoot.multiprocessing import reductions

    reductions._register(type(self))
    if not _C.TensorBase.is_shared(self):
        with contextlib.suppress(OSError), _checks.speaking_as("share_memory_"):
            if self.is_cpu:
                move_to_file(self)
                return self
        # Memory in no file serves only `fork`. This call also words the refusals.
        _C.TensorBase.share_memory_(self)
    return self

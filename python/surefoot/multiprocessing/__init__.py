"""Python's `multiprocessing`, in which a tensor that is sent to another process is shared with it.

The sender has to live until the tensor is received. A child that exits waits two seconds for that.
"""

import multiprocessing as _standard
from multiprocessing import *  # noqa: F403

from surefoot import _checks
from surefoot.multiprocessing import reductions as reductions
from surefoot.multiprocessing.spawn import ProcessContext as ProcessContext
from surefoot.multiprocessing.spawn import ProcessException as ProcessException
from surefoot.multiprocessing.spawn import ProcessExitedException as ProcessExitedException
from surefoot.multiprocessing.spawn import ProcessRaisedException as ProcessRaisedException
from surefoot.multiprocessing.spawn import SpawnContext as SpawnContext
from surefoot.multiprocessing.spawn import spawn as spawn
from surefoot.multiprocessing.spawn import start_processes as start_processes

_STRATEGIES = ("file_descriptor", "file_system")
_strategy = _STRATEGIES[0]


def get_all_sharing_strategies() -> set[str]:
    """The names that `set_sharing_strategy` takes."""
    return set(_STRATEGIES)


def get_sharing_strategy() -> str:
    """The name that was last given to `set_sharing_strategy`."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """A hint that cannot change results: under either name, memory is passed by descriptor.

    Scripts choose "file_system" to avoid running out of descriptors. Here a loader's batches hold
    none, and the process's soft limit is raised as shared tensors need it.
    """
    global _strategy
    _strategy = _checks.choice("set_sharing_strategy", "new_strategy", new_strategy, _STRATEGIES)


def __getattr__(name: str) -> object:
    """The standard package's submodules that have been imported, such as `connection`."""
    if name.startswith("_") or not hasattr(_standard, name):
        raise AttributeError(f"Surefoot lacks {__name__}.{name}")
    return getattr(_standard, name)

"""Ending child processes, so that none outlives its use."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from typing import Any

_CHECK_SECONDS = 0.25


def end_with_parent() -> None:
    """End this child process soon after its parent, whatever it is then doing."""
    parent: Any = multiprocessing.parent_process()
    first_parent = os.getppid()

    def watch() -> None:
        # Other children may hold the parent's sentinel open, and a fork server outlives it.
        while parent.is_alive() and os.getppid() == first_parent:
            parent.join(_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="surefoot-parent-watch", daemon=True).start()


def end_all(processes: Sequence[Any], grace: float) -> None:
    """Wait up to `grace` seconds for the processes, then terminate the rest, and then kill them."""
    try:
        _join_all(processes, grace)
        for process in processes:
            process.terminate()
        _join_all(processes, 1)
    finally:  # a Ctrl-C only shortens the wait
        for process in processes:
            process.kill()
        _join_all(processes, 1)


def _join_all(processes: Sequence[Any], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        process.join(max(deadline - time.monotonic(), 0))


def signal_name(exit_code: int) -> str | None:
    """The signal that ended a process with this exit code, if one did."""
    try:
        return signal.Signals(-exit_code).name if exit_code < 0 else None
    except ValueError:
        return str(-exit_code)


def describe_exit(exit_code: int) -> str:
    name = signal_name(exit_code)
    return f"exit code {exit_code}" if name is None else f"signal {name}"

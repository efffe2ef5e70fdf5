"""Ending the whole job when this rank fails."""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Collection
from types import TracebackType
from typing import Any

from surefoot import _launch
from surefoot.distributed import _witness
from surefoot.distributed._errors import named

_EXIT_SECONDS = 5.0

status = 0  # with which this process is about to exit, as far as that is known
has_joined = False
_watched: tuple[int, int] | None = None  # the rank, and its process


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def say(text: str) -> None:
    flush()
    with contextlib.suppress(OSError):
        os.write(2, f"surefoot.distributed: {text}\n".encode(errors="replace"))


def fail(code: int) -> None:
    """This process is ending in failure, and no thread or handler may hold that up for long."""
    global status
    status = code
    _witness.dismiss()
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [code])
    timer.daemon = True
    with contextlib.suppress(RuntimeError):  # the interpreter is too near its end for a thread
        timer.start()


def watch(rank: int) -> None:
    """Have an uncaught exception name this rank and end the job."""
    global _watched
    _watched, report = (rank, os.getpid()), sys.excepthook
    if report.__module__ == __name__:
        return

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        try:
            report(kind, error, trace)
        finally:
            if _watched is not None and _watched[1] == os.getpid() and not hasattr(sys, "ps1"):
                summary = f"{kind.__name__}: {error}".partition("\n")[0].removesuffix(": ")
                say(f"rank {_watched[0]} raised {summary}")
                fail(130 if issubclass(kind, KeyboardInterrupt) else 1)

    sys.excepthook = hook
    atexit.register(_alert_launcher)


def expect_farewell() -> None:
    """Have a rank that a launcher has started be named if it vanishes."""
    if _watched is not None and _watched[1] == os.getpid():
        _witness.summon(_watched[0])


def _alert_launcher() -> None:
    """MPICH's launcher overlooks the failure of a rank that has not started MPI."""
    is_rank = _watched is not None and _watched[1] == os.getpid()
    if status and is_rank and not has_joined and "PMI_FD" in os.environ:
        from surefoot.distributed import _supervisor

        flush()
        _supervisor.abort_job(status)


def end_job(wire: Any) -> None:
    """MPICH's launcher ends the job when a rank ends without finalising. Others must be told."""
    flush()
    if _launch.launcher() in ("open mpi", "slurm"):
        wire.mpi.COMM_WORLD.Abort(status)
    if sys.modules["mpi4py"].rc.finalize is not False:  # that would wait for the other ranks
        os._exit(status)


def give_up(wire: Any, awaited: Collection[int]) -> None:
    """End the job from a rank that would have exited well."""
    global status
    status = status or 1
    _witness.dismiss()
    what = f"{named(awaited)} to end" if awaited else "a transfer that was cut short"
    say(f"rank {wire.rank} ends the job, as it cannot go on waiting for {what}")
    end_job(wire)
    os._exit(status)

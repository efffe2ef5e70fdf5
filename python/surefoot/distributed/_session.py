"""This process's membership of a job, from the start of MPI to the end of the process."""

import atexit
import io
import math
import sys
import threading
import time
from typing import Any

from surefoot import _launch
from surefoot.distributed import _failure
from surefoot.distributed._channel import Directory
from surefoot.distributed._engine import Engine
from surefoot.distributed._errors import INSTALL, DistError, DistStoreError
from surefoot.distributed._pairs import Post
from surefoot.distributed._wire import Wire

_GRACE_SECONDS = 2.0

current: "Session | None" = None
_starter: threading.Thread | None = None


class Session:
    """What all of a process's groups share. MPI starts once, so this outlives them."""

    def __init__(self, wire: Wire, owns_mpi: bool = False) -> None:
        self.wire, self.engine = wire, Engine(wire)
        self.directory, self.post = Directory(self.engine), Post(self.engine)
        self._owns_mpi = owns_mpi

    def report_unseen_errors(self) -> None:
        while self.engine.failures:
            if not (operation := self.engine.failures.popleft()).is_seen:
                _failure.say(f"rank {self.wire.rank} never waited for {operation.error}")

    def leave(self) -> None:
        """Finish what has been started, and wait for the other ranks, which MPI requires."""
        wire, engine = self.wire, self.engine
        if wire.comm is None or engine.is_stopped or not engine.is_own():
            return
        if _failure.status:  # the launcher takes an end without this farewell as a failure
            engine.stop()
            return _failure.end_job(wire)
        _failure.flush()
        others = set(range(wire.size)) - {wire.rank}
        with engine.lock:
            self.post.withdraw_receives()
            for channel in list(self.directory.open):
                channel.close(f"rank {wire.rank} has ended without making this call")
            for rank in others:
                wire.note(rank, "left")

        def is_over() -> bool:
            return bool(wire.dead - wire.left) or (wire.left >= others and engine.is_idle())

        try:
            # After a time-out, the rank that caused it may never come.
            engine.wait_until(lambda: is_over() or engine.has_abandoned)
            engine.wait_until(is_over, _GRACE_SECONDS)
            engine.stop()
            self.report_unseen_errors()
            is_clean = wire.left >= others and _within(_GRACE_SECONDS, wire.clear)
        except KeyboardInterrupt:
            _failure.status, is_clean = 130, False
        if is_clean and self._owns_mpi:
            wire.mpi.Finalize()
        elif not is_clean and not wire.dead:
            _failure.give_up(wire, others - wire.left)


def _within(seconds: float, is_over: Any) -> bool:
    deadline, pause = time.monotonic() + seconds, 1e-4
    while not is_over():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause := min(pause * 1.2, 0.005))
    return True


def load_mpi(call: str) -> Any:
    """mpi4py's module. Loading it here does not start MPI."""
    try:
        import mpi4py

        if "mpi4py.MPI" not in sys.modules:
            mpi4py.rc.initialize = mpi4py.rc.finalize = False
        from mpi4py import MPI
    except (ImportError, RuntimeError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise DistError(f"{call}: several ranks need MPI: {INSTALL} ({reason})") from error
    return MPI


def _start(call: str, mpi: Any, timeout: float) -> None:
    """Start MPI on another thread, as it waits for all ranks, and sees no Ctrl-C meanwhile."""
    global _starter
    import ctypes

    if _starter is None:
        # mpi4py's own call would keep the GIL.
        start = ctypes.CDLL(mpi.__file__).MPI_Init_thread
        arguments = None, None, mpi.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int())
        _starter = threading.Thread(target=start, args=arguments, daemon=True)
        _starter.start()
    _starter.join(min(timeout, threading.TIMEOUT_MAX))
    if _starter.is_alive():
        _failure.status = 1
        raise DistStoreError(
            f"{call}: timed out after {timeout:g} s waiting for all ranks to start"
        )
    for comm in (mpi.COMM_SELF, mpi.COMM_WORLD):
        comm.Set_errhandler(mpi.ERRORS_RETURN)


def join(call: str, timeout: float = math.inf) -> Session:
    """The session of the job that MPI's launcher has started."""
    global current
    if current is not None and current.wire.comm is not None:
        return current
    mpi = load_mpi(call)
    if mpi.Is_finalized():
        raise DistError(f"{call}: MPI cannot start again, and MPI.Finalize() has been called")
    if owns_mpi := _starter is not None or not mpi.Is_initialized():
        if not _launch.can_reach_launcher():
            raise DistError(
                f"{call}: only a process that the launcher has started can be a rank, and this "
                "one was started by a rank"
            )
        _start(call, mpi, timeout)
    comm, request = mpi.COMM_WORLD.Idup()  # so that a script's own messages cannot meet ours
    if not _within(timeout, request.Test):
        _failure.status = 1
        raise DistStoreError(
            f"{call}: timed out after {timeout:g} s waiting for all ranks to start"
        )
    comm.Set_errhandler(mpi.ERRORS_RETURN)
    current = Session(Wire(mpi, comm), owns_mpi)
    _failure.watch(current.wire.rank)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a launcher's pipe, and its end is a SIGKILL
        sys.stdout.reconfigure(line_buffering=True)
    _leave_before_finalize(mpi, current)
    atexit.register(current.leave)
    return current


def _leave_before_finalize(mpi: Any, session: Session) -> None:
    """A script may end MPI itself, which first deletes the attributes of `COMM_SELF`."""

    def leave(*_: object) -> None:
        session._owns_mpi = False
        session.leave()

    mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=leave), None)


def alone() -> Session:
    """A session with no other rank, which needs no MPI."""
    return Session(Wire())

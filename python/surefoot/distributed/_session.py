"""This process's membership of a job, from the start of MPI to the end of the process."""

import atexit
import contextlib
import io
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from surefoot import _launch
from surefoot.distributed import _failure, _witness
from surefoot.distributed._channel import Directory
from surefoot.distributed._engine import Engine
from surefoot.distributed._errors import INSTALL, DistError, DistStoreError
from surefoot.distributed._pairs import Post
from surefoot.distributed._wire import Wire

_GRACE_SECONDS, _CLEARING_SECONDS = 3.0, 10.0

current: "Session | None" = None
_starter: threading.Thread | None = None


class Session:
    """What all of a process's groups share. MPI starts once, so this outlives them."""

    def __init__(self, wire: Wire, owns_mpi: bool = False) -> None:
        self.wire, self.engine = wire, Engine(wire)
        self.directory, self.post = Directory(self.engine), Post(self.engine)
        self._owns_mpi = owns_mpi
        self._has_launcher = True

    def stand_alone(self, find_dead: Callable[[], set[int]]) -> None:
        """No launcher will end this process, so it watches the others, and ends without them."""
        from multiprocessing import util

        self.wire.find_dead, self._has_launcher = find_dead, False
        util.Finalize(None, self.leave, exitpriority=20)  # a forked child runs no `atexit`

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

        awaited = others if self._has_launcher else set()

        def is_over() -> bool:
            return wire.left >= awaited and engine.is_idle()

        try:
            # After a time-out, the rank that caused it may never come.
            engine.wait_until(lambda: is_over() or engine.has_timed_out)
            engine.wait_until(is_over, _GRACE_SECONDS)
            engine.stop()
            self.report_unseen_errors()
            if not self._has_launcher:
                return
            is_clean = wire.left >= others and _within(_CLEARING_SECONDS, wire.clear)
        except KeyboardInterrupt:
            _failure.status, is_clean = 130, False
        if not is_clean:
            _failure.give_up(wire, others - wire.left)
        _witness.dismiss()
        if self._owns_mpi:
            wire.mpi.Finalize()


def _within(
    seconds: float, is_over: Callable[[], bool], check: Callable[[], None] = lambda: None
) -> bool:
    deadline, pause = time.monotonic() + seconds, 1e-4
    while not is_over():
        if time.monotonic() > deadline:
            return False
        check()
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


def _start(mpi: Any) -> threading.Thread:
    """Start MPI on another thread, as it waits for all ranks, and sees no Ctrl-C meanwhile."""
    import ctypes

    start = ctypes.CDLL(mpi.__file__).MPI_Init_thread  # mpi4py's own call would keep the GIL
    arguments = None, None, mpi.THREAD_MULTIPLE, ctypes.byref(ctypes.c_int())
    (thread := threading.Thread(target=start, args=arguments, daemon=True)).start()
    return thread


def join(call: str, timeout: float, check: Callable[[], None] = lambda: None) -> Session:
    """The session of the job that MPI's launcher has started. `check` may end the wait for it."""
    global current, _starter
    if current is not None:
        return current

    def wait_until(is_over: Callable[[], bool]) -> None:
        if not _within(timeout, is_over, check):
            raise DistStoreError(
                f"{call}: timed out after {timeout:g} s waiting for all ranks to start"
            )

    mpi = load_mpi(call)
    _failure.expect_farewell()
    if _starter is None and mpi.Is_finalized():
        raise DistError(f"{call}: MPI cannot start again, and MPI.Finalize() has been called")
    if _starter is None and not mpi.Is_initialized():
        if not _launch.can_reach_launcher():
            raise DistError(
                f"{call}: only a process that the launcher has started can be a rank, and this "
                "one was started by a rank"
            )
        _starter = _start(mpi)
    if owns_mpi := (starter := _starter) is not None:
        wait_until(lambda: not (starter and starter.is_alive()))
        for each in (mpi.COMM_SELF, mpi.COMM_WORLD):
            each.Set_errhandler(mpi.ERRORS_RETURN)
    comm, request = mpi.COMM_WORLD.Idup()  # so that a script's own messages cannot meet ours
    wait_until(request.Test)
    _unlink_shared_memory()
    comm.Set_errhandler(mpi.ERRORS_RETURN)
    current = Session(Wire(mpi, comm), owns_mpi)
    _failure.has_joined = True
    _failure.watch(current.wire.rank)
    if isinstance(sys.stdout, io.TextIOWrapper):  # whole lines, and none lost to a SIGKILL
        sys.stdout.reconfigure(line_buffering=True, write_through=False)
    _leave_before_finalize(mpi, current)
    atexit.register(current.leave)
    return current


def _unlink_shared_memory() -> None:
    """MPICH removes its files only when it is finalised. All ranks have mapped them by now."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        for path in set(re.findall(rb" (/dev/shm/mpich_shm_\w+)$", maps.read(), re.MULTILINE)):
            with contextlib.suppress(OSError):
                os.unlink(path)


def _leave_before_finalize(mpi: Any, session: Session) -> None:
    """A script may end MPI itself, which first deletes the attributes of `COMM_SELF`."""

    def leave(*_: object) -> None:
        session._owns_mpi = False
        session.leave()

    mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=leave), None)


def alone() -> Session:
    """A session with no other rank, which needs no MPI."""
    return Session(Wire())

"""Running one function in several processes, as a group that fails together."""

import math
import multiprocessing
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import wait
from typing import Any

from surefoot import _checks, errors
from surefoot.multiprocessing import _lifetime

__all__ = [
    "ProcessContext",
    "ProcessException",
    "ProcessExitedException",
    "ProcessRaisedException",
    "SpawnContext",
    "spawn",
    "start_processes",
]

_LOST_TOUCH = "\nsurefoot.distributed.DistBackendError: "


class ProcessException(errors.Error):
    """The process of rank `error_index` has failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg)
        self.msg = msg
        self.error_index = error_index
        self.error_pid = self.pid = error_pid

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.msg, self.error_index, self.error_pid)


class ProcessRaisedException(ProcessException):
    """A process raised an exception, whose traceback is in the message."""


class ProcessExitedException(ProcessException):
    """A process was ended by a signal, or exited with a code other than 0."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code = exit_code
        self.signal_name = signal_name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*super().__reduce__()[1], self.exit_code, self.signal_name)


class ProcessContext:
    """The processes that `spawn` has started."""

    def __init__(self, processes: list[Any], reports: list[Any]) -> None:
        self.processes = processes
        self._reports = reports

    def pids(self) -> list[int]:
        """The id of each process, by rank."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait until a process ends or `timeout` seconds pass, and say whether all have ended.

        If one has failed, end the others after `grace_period` seconds and raise its error.
        """
        seconds = math.inf if timeout is None else _checks.number("join", "timeout", timeout)
        grace = _checks.number("join", "grace_period", grace_period or 0)
        deadline = time.monotonic() + seconds
        running = [process for process in self.processes if process.is_alive()]
        while True:
            alive = [process for process in running if process.is_alive()]
            if failure := self._failure():
                _lifetime.end_all(self.processes, grace)
                raise failure
            left = deadline - time.monotonic()
            if not alive or len(alive) < len(running) or left <= 0:
                return not alive
            # A sentinel stays open while a process's own children live, hence the time limit.
            reports = [report for report in self._reports if not report.closed]
            wait([*reports, *(process.sentinel for process in alive)], min(left, 1))

    def _failure(self) -> ProcessException | None:
        """A process that has only lost touch with another is not the cause."""
        return min(self._failures(), key=lambda each: _LOST_TOUCH in each.msg, default=None)

    def _failures(self) -> Iterator[ProcessException]:
        for rank, (process, report) in enumerate(zip(self.processes, self._reports, strict=True)):
            code = process.exitcode
            if not report.closed and report.poll():
                try:
                    text = f"spawn: process {rank} raised an exception\n\n{report.recv()}"
                    yield ProcessRaisedException(text, rank, process.pid)
                    continue
                except (EOFError, OSError):
                    report.close()
            if code:
                text = f"spawn: process {rank} terminated with {_lifetime.describe_exit(code)}"
                name = _lifetime.signal_name(code)
                yield ProcessExitedException(text, rank, process.pid, code, name)


SpawnContext = ProcessContext


def _run(fn: Callable[..., object], rank: int, args: tuple[Any, ...], report: Any) -> None:
    _lifetime.end_with_parent()
    try:
        fn(rank, *args)
    except KeyboardInterrupt:
        pass  # the parent has had it too
    except Exception:
        text = traceback.format_exc()
        for stream in filter(None, (sys.stdout, sys.stderr)):  # the report has this process ended
            stream.flush()
        report.send(text)
        sys.exit(1)


def start_processes(
    fn: Callable[..., object],
    args: Iterable[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Run `fn(rank, *args)` in each of `nprocs` processes, which end if this one is killed.

    With `join`, wait for them all; if one fails, end the others and raise a `ProcessException`.
    Without it, return their context.
    """
    if not callable(fn):
        raise _checks.wrong_type("spawn", "fn", "callable", fn)
    if not isinstance(args, Iterable):
        raise _checks.wrong_type("spawn", "args", "a tuple", args)
    nprocs = _checks.integer("spawn", "nprocs", nprocs, 0)
    join, daemon = _checks.flag("spawn", "join", join), _checks.flag("spawn", "daemon", daemon)
    _checks.choice("spawn", "start_method", start_method, multiprocessing.get_all_start_methods())
    starter: Any = multiprocessing.get_context(start_method)
    args, group = tuple(args), ProcessContext([], [])
    try:
        for rank in range(nprocs):
            report, their_end = starter.Pipe(duplex=False)
            with their_end:
                process = starter.Process(
                    target=_run, args=(fn, rank, args, their_end), daemon=daemon
                )
                process.start()
            group.processes.append(process)
            group._reports.append(report)
        while join and not group.join():
            pass
    except BaseException:
        _lifetime.end_all(group.processes, 0)
        raise
    return None if join else group


def spawn(
    fn: Callable[..., object],
    args: Iterable[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """`start_processes`, under the name that most scripts use."""
    return start_processes(fn, args, nprocs, join, daemon, start_method)

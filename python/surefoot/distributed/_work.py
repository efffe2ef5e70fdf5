"""The handle of a call that may not have finished."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot.distributed._engine import Engine, Operation
from surefoot.distributed._errors import DistBackendError, named
from surefoot.futures import Future


def seconds_of(call: str, timeout: Any, default: float) -> float:
    """A positive time-out, given as a timedelta or in seconds."""
    if timeout is None:
        return default
    if isinstance(timeout, timedelta):
        timeout = timeout.total_seconds()
    elif isinstance(timeout, bool) or not isinstance(timeout, (int, float)):
        raise _checks.wrong_type(call, "timeout", "a timedelta", timeout)
    if not timeout > 0:
        raise errors.ValueError(f"{call}: timeout must be positive, got {timeout} s")
    return float(min(timeout, 1e18))


class Work:
    """Communication that has been started. Its tensors change, all at once, when it completes."""

    __module__ = "surefoot.distributed"

    def __init__(self, engine: Engine, operation: Operation, tensors: Sequence[Tensor]) -> None:
        self._engine = _checks.instance("Work", "engine", engine, Engine)
        self._operation, self._tensors = operation, list(tensors)
        self._future: Future[list[Tensor]] | None = None

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Wait until it is complete, and raise its error if it has one.

        If `timeout` passes first, this raises and the work goes on. Zero stands for no limit.
        """
        operation = self._operation
        seconds = seconds_of("Work.wait", None if timeout == timedelta(0) else timeout, math.inf)
        if not self._engine.finish(operation, seconds):
            with self._engine.lock:
                late = set(operation.pause.awaited()) if operation.pause else None
            if not operation.is_done:
                raise DistBackendError(
                    f"{operation.call}: timed out after {seconds:g} s waiting for "
                    f"{named(late) if late else 'an earlier call'}"
                )
        self._settle()
        if operation.error is not None:
            raise operation.error
        return True

    def is_completed(self) -> bool:
        """Whether it has succeeded or failed."""
        if not self._operation.is_done:
            self._engine.require_usable(self._operation.call)
            self._engine.poll()
        return self._operation.is_done

    def is_success(self) -> bool:
        """Whether it has completed without an error."""
        return self.is_completed() and self.exception() is None

    def exception(self) -> Exception | None:
        """The error with which it has failed, if it has."""
        if self.is_completed():
            self._settle()
        return self._operation.error

    def result(self) -> list[Tensor]:
        """Wait, and return the tensors that it has written."""
        self.wait()
        return list(self._tensors)

    def source_rank(self) -> int:
        """Wait for a receive, and return the rank in its group that it came from."""
        self.wait()
        if not isinstance(rank := self._operation.result, int):
            raise errors.ValueError(
                f"source_rank: the work must be a receive, got one of {self._operation.call}"
            )
        return rank

    _source_rank = source_rank

    def get_future(self) -> Future[list[Tensor]]:
        """A future of `result()`."""
        if self._future is None:
            self._future = Future()
            self._future._sources = [self._advance]
        return self._future

    def _advance(self, wait: bool) -> None:
        if wait:
            self._engine.finish(self._operation)
        if self.is_completed():
            self._settle()

    def _settle(self) -> None:
        self._operation.is_seen = True
        if (future := self._future) is not None:
            with future._lock:
                is_first, future._sources = bool(future._sources), []
            if is_first:
                future._fill(self.result)

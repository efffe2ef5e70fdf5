"""Moves communication on: polled by whoever waits, and by a thread of its own while nobody does.

An operation is a generator that yields a `Pause` wherever it depends on another rank. No call to
MPI blocks, so a wait can sleep, time out and be interrupted.
"""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable
from typing import Any, NamedTuple

from surefoot import _C, errors
from surefoot.distributed._deadlock import Detector, Standstill
from surefoot.distributed._errors import DistBackendError, DistError, named
from surefoot.distributed._wire import Wire

_SPIN_SECONDS = 0.002  # ranks that are in step meet within this
_SPIN_SECONDS_PER_BYTE = 4e-9  # MPI moves data only while it is called
_PROBE_SECONDS = 1.0
_LONGEST_SLEEP = 0.005
_SHORTEST_BACKGROUND_SLEEP = 0.0005


class Pause(NamedTuple):
    """A wait until `is_over()`, which the ranks of `awaited()` hold up."""

    is_over: Callable[[], bool]
    awaited: Callable[[], Iterable[int]]
    size: int = 0  # of the data that is moving meanwhile
    awaits_calls: bool = False  # whether each of those ranks has yet to make its call


Steps = Generator[Pause, None, Any]


class Operation:
    """One call's communication. `abandon(reason)` is told if it stops half way."""

    def __init__(
        self, call: str, steps: Steps, timeout: float, abandon: Callable[[str], None]
    ) -> None:
        self.call, self.steps, self.timeout, self.abandon = call, steps, timeout, abandon
        self.pause: Pause | None = None
        self.deadline = math.inf
        self.is_done = self.is_seen = False
        self.result: Any = None
        self.error: Exception | None = None


class Refusal(Exception):
    """Ends an operation at a point where all its ranks end it, so that they stay in step."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class Engine:
    """The operations of this process. Those of one lane run in order."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.lock = threading.RLock()
        self.failures: deque[Operation] = deque(maxlen=100)
        self.has_timed_out = self.is_stopped = False
        self._pid = os.getpid()
        self._lanes: dict[Hashable, deque[Operation]] = {}
        self._is_polling = False
        self._waiters = self._steps = 0
        self._callers: set[int] = set()
        self._endless_wait: Operation | None = None
        self._detector = Detector(wire)
        self._busy_until = self._last_step = 0.0
        self._wanted = threading.Event()
        self._thread: threading.Thread | None = None

    def is_own(self) -> bool:
        return os.getpid() == self._pid or self.wire.comm is None

    def require_usable(self, call: str) -> None:
        if not self.is_own():
            raise DistError(
                f"{call}: only a rank itself can communicate, and this process was forked from one"
            )
        if self.is_stopped:
            raise DistError(f"{call}: this rank has left its job, as the process is ending")
        with self.lock:
            if self._is_polling:
                raise DistError(f"{call}: cannot be called by a handler within another collective")

    def submit(self, lane: Hashable, operation: Operation) -> None:
        with self.lock:
            self._callers.add(threading.get_ident())
            self._lanes.setdefault(lane, deque()).append(operation)

    def is_idle(self) -> bool:
        return not self._lanes and self.wire.is_flushed()

    def poll(self) -> None:
        with self.lock:
            # A graph's recorder would take the writes of whatever completes.
            if self._is_polling or self.is_stopped or _C._is_recording():
                return
            try:
                self._is_polling = True
                self._poll_wire()
                for lane, queue in list(self._lanes.items()):
                    while queue and self._advance(queue[0]):
                        queue.popleft()
                    if not queue:
                        del self._lanes[lane]
                if self._detector.has_news():
                    ring = self._detector.verdict(self._standstill())
                    if ring and self._endless_wait:
                        self._abandon(self._endless_wait, ring, None)
            finally:
                self._is_polling = False

    def _poll_wire(self) -> None:
        try:
            self.wire.poll()
        except Exception as error:  # MPI's own, which belongs to no one call
            for queue in self._lanes.values():
                if queue and not queue[0].is_done:
                    self._abandon(queue[0], f"MPI has failed: {error}", error)

    def _standstill(self) -> Standstill | None:
        """What this rank waits for, unless another thread or operation might yet end the wait."""
        operation = self._endless_wait
        if operation is None or operation.pause is None or not operation.pause.awaits_calls:
            return None
        workers = [thread for thread in threading.enumerate() if not thread.daemon]
        if len(workers) > 1 or len(self._callers) > 1 or sum(map(len, self._lanes.values())) > 1:
            return None
        try:
            return Standstill(self._steps, operation.call, list(operation.pause.awaited()))
        except DistError:  # which the next poll gives to the operation
            return None

    def _advance(self, operation: Operation) -> bool:
        """Run it as far as it can go, and say whether it has ended."""
        if operation.is_done:
            return True
        try:
            while operation.pause is None or operation.pause.is_over():
                self._step(operation)
            if time.monotonic() > operation.deadline:
                self.has_timed_out = True
                late = named(set(operation.pause.awaited()) or [self.wire.rank])
                raise DistBackendError(
                    f"timed out after {operation.timeout:g} s waiting for {late}"
                )
            return False
        except StopIteration as stop:
            operation.result = stop.value
        except Refusal as refusal:
            operation.error = refusal.error
        except Exception as error:
            self._abandon(operation, str(error) or type(error).__name__, error)
            return True
        self._end(operation)
        return True

    def _end(self, operation: Operation) -> None:
        if operation.error is not None:
            self.failures.append(operation)
        operation.pause, operation.is_done = None, True

    def _step(self, operation: Operation) -> None:
        now = self._last_step = time.monotonic()
        self._steps += 1
        operation.deadline = min(operation.deadline, now + operation.timeout)
        try:
            operation.pause = next(operation.steps)
        except (KeyboardInterrupt, SystemExit):  # which has ended the generator too
            self._abandon(operation, f"rank {self.wire.rank} was interrupted", None)
            operation.is_seen = True
            raise
        spin = _SPIN_SECONDS + operation.pause.size * _SPIN_SECONDS_PER_BYTE
        self._busy_until = max(self._busy_until, now + spin)

    def _abandon(self, operation: Operation, reason: str, cause: Exception | None) -> None:
        kind = type(cause) if isinstance(cause, errors.Error) else DistBackendError
        operation.error = kind(f"{operation.call}: {reason}")
        operation.steps.close()
        operation.abandon(reason)
        self._end(operation)

    def finish(self, operation: Operation, seconds: float = math.inf) -> bool:
        """Wait up to `seconds` for an operation, and say whether it has ended."""
        if operation.is_done:
            return True
        self.require_usable(operation.call)
        if _C._is_recording():
            raise errors.NotImplementedError(
                f"{operation.call}: a graph cannot replay a wait for other ranks; do this outside "
                "build"
            )
        if seconds < math.inf:
            return self.wait_until(lambda: operation.is_done, seconds)
        operation.is_seen = True  # also if Ctrl-C ends the wait
        try:
            self._endless_wait, probed = operation, -1
            while not self.wait_until(lambda: operation.is_done, _PROBE_SECONDS):
                if self.is_stopped:
                    return False
                with self.lock:
                    if probed != self._steps and (state := self._standstill()):
                        probed = self._steps
                        self._detector.probe(state)
            return True
        finally:
            self._endless_wait = None

    def wait_until(self, is_over: Callable[[], bool], seconds: float = math.inf) -> bool:
        """Poll until `is_over()` or until `seconds` have passed, and say whether it is."""
        started = time.monotonic()
        with self.lock:
            self._waiters += 1
        try:
            while True:
                self.poll()
                if is_over():
                    return True
                now = time.monotonic()
                if now - started >= seconds or self.is_stopped:
                    return False
                if now < self._busy_until:
                    os.sched_yield()  # the awaited rank may need this very core
                else:  # which adds at most a sixteenth to the wait
                    time.sleep(min((now - self._last_step) / 16, _LONGEST_SLEEP))
        finally:
            with self.lock:
                self._waiters -= 1
            self.carry_on()

    def carry_on(self) -> None:
        """Leave whatever is unfinished to the background."""
        if self.is_idle() or self.is_stopped or not self.wire.allows_threads:
            return
        with self.lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="surefoot-mpi", daemon=True)
                self._thread.start()
        self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait() and not self.is_stopped:
            self._wanted.clear()
            while not (self.is_idle() or self.is_stopped or self._waiters):
                quiet = time.monotonic() - self._last_step
                time.sleep(min(max(quiet / 16, _SHORTEST_BACKGROUND_SLEEP), _LONGEST_SLEEP))
                self.poll()

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
        self._wanted.set()

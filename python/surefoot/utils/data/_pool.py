"""A loader's side of its worker processes."""

import collections
import contextlib
import itertools
import math
import multiprocessing
import os
import pickle
import select
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

import surefoot as sf
from surefoot import errors
from surefoot.multiprocessing import _lifetime
from surefoot.utils.data import _worker
from surefoot.utils.data._transport import Channel, Slots, by_value

# How long a worker that is no longer needed may take over its batch before it is terminated.
_GRACE_SECONDS = 2.0
# A dead worker's socket stays open while a child of its own lives, so waits are this short.
_CHECK_SECONDS = 0.25


class _Worker:
    """One process, which answers its requests in order."""

    def __init__(self, context: Any, job: _worker.Job, worker_id: int) -> None:
        self.id = worker_id
        self.slots = Slots(job.prefetch_factor)
        self.unwanted = 0  # answers still to come from an earlier pass
        ours, theirs = socket.socketpair()
        self.channel = Channel(ours, blocking=False)
        handover = _worker.Handover(job)
        self.process = context.Process(
            target=_worker.serve, args=(theirs, handover, worker_id), daemon=True
        )
        with theirs:
            try:
                self.process.start()
            except BaseException:
                ours.close()
                raise
        if handover.pickled is not None:
            self.send(handover.pickled)

    def send(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # its death is reported by the wait for it
            self.channel.send(message)

    def poll(self) -> tuple[int, Any, bool] | None:
        """Its next answer, if that has come."""
        try:
            while message := self.channel.receive():
                answer: tuple[int, Any, bool] = pickle.loads(message)
                if answer[0] == _worker.BATCH:
                    self.slots.admit(answer[1], self.channel)
                if not self.unwanted:
                    return answer
                self.unwanted -= 1
        except (EOFError, ConnectionError):
            self.report_death()
        return None

    def report_death(self) -> NoReturn:
        self.process.join(_GRACE_SECONDS)
        code = self.process.exitcode
        how = "its connection closed" if code is None else _lifetime.describe_exit(code)
        hint = "; the system sends that when memory runs out" if how.endswith("SIGKILL") else ""
        raise errors.Error(
            f"DataLoader worker {self.id} (pid {self.process.pid}) exited unexpectedly with "
            f"{how}{hint}. With num_workers=0, a failure shows in the main process"
        ) from None


def _end(workers: list[_Worker], owner: int, grace: float) -> None:
    if os.getpid() != owner:  # a forked process has copies of the objects, but not the workers
        for worker in workers:
            worker.channel.link.close()
        return
    ending, workers[:] = list(workers), []
    for worker in ending:
        worker.channel.close()
        worker.slots.clear()
    _lifetime.end_all([worker.process for worker in ending], grace)


class WorkerPass(Iterator[Any]):
    """A pass whose batches are loaded by workers. With `persistent` ones, it can be restarted."""

    def __init__(
        self,
        job: _worker.Job,
        keys: Any,
        context: Any,
        *,
        timeout: float,
        in_order: bool,
        persistent: bool,
    ) -> None:
        if multiprocessing.current_process().daemon:
            raise errors.ValueError(
                "DataLoader: num_workers must be 0 in a daemonic process, such as another "
                f"loader's worker, got {job.num_workers}"
            )
        self._job, self._all_keys = job, keys
        self._timeout, self._in_order, self._persistent = timeout, in_order, persistent
        self._owner = os.getpid()
        self._lock = threading.RLock()  # or one thread could wait for what another has taken
        self._number = 0
        self._keys: Iterator[Any] = iter(())
        self._key_error: Exception | None = None
        self._stopped_by: str | None = None
        # The worker of each request that is still to be answered, oldest first.
        self._awaited: collections.deque[_Worker] = collections.deque()
        self._workers: list[_Worker] = []
        weakref.finalize(self, _end, self._workers, self._owner, _GRACE_SECONDS)
        sf.synchronize()  # or each forked worker would do the pending work again
        try:
            for worker_id in range(job.num_workers):
                self._workers.append(_Worker(context or multiprocessing, job, worker_id))
            self.restart()
        except BaseException as error:
            self._stop(error)
            raise

    @property
    def can_restart(self) -> bool:
        return bool(self._workers) and os.getpid() == self._owner

    def restart(self) -> None:
        keys = itertools.repeat(None) if self._job.source.is_stream else iter(self._all_keys)
        try:
            while self._awaited:
                self._awaited.pop().unwanted += 1
            self._number += 1
            self._keys, self._key_error = keys, None
            for _ in range(self._job.prefetch_factor):
                if not all(map(self._request, self._workers)):
                    break
        except BaseException as error:
            self._stop(error)
            raise

    def __len__(self) -> int:
        return self._job.source.count(self._all_keys)

    def __reduce__(self) -> NoReturn:
        raise errors.TypeError("DataLoader: a pass that has worker processes cannot be pickled")

    def __next__(self) -> Any:
        if os.getpid() != self._owner:
            raise errors.Error("DataLoader: a pass must be read in the process that began it")
        if self._stopped_by is not None:
            raise errors.Error(
                f"DataLoader: this pass cannot go on after {self._stopped_by}; begin another"
            )
        try:
            with self._lock:
                batch, raised = self._advance()
        except BaseException as error:
            self._stop(error)
            raise
        if raised is None:
            return batch
        try:
            raise raised
        finally:
            del raised  # or its traceback would keep the workers until the next collection

    def _advance(self) -> tuple[Any, Exception | None]:
        """The next batch, or an exception after which the pass is still in order."""
        deadline = time.monotonic() + (self._timeout or math.inf)
        while self._awaited:
            if (found := self._wait(deadline)) is None:
                message = f"DataLoader timed out after {self._timeout} seconds without a batch"
                return None, errors.Error(message)
            worker, (kind, payload, is_fatal) = found
            self._awaited.remove(worker)
            if kind == _worker.EXHAUSTED:
                continue
            if is_fatal:
                raise payload.rebuilt()
            try:
                if kind == _worker.FAILURE:
                    return None, payload.rebuilt()
                return worker.slots.unpack(payload), None
            except Exception as error:
                return None, error
            finally:
                self._request(worker)  # only now is the slot free
        if not self._persistent:
            _end(self._workers, self._owner, _GRACE_SECONDS)
        last, self._key_error = self._key_error, None
        return None, last or StopIteration()

    def _request(self, worker: _Worker) -> bool:
        """Ask for the next batch, if there is one. A sampler's error waits for its turn."""
        try:
            request = by_value((self._number, next(self._keys)))
        except Exception as error:
            self._keys = iter(())
            if not isinstance(error, StopIteration):
                self._key_error = error
            return False
        worker.send(request)
        self._awaited.append(worker)
        return True

    def _wait(self, deadline: float) -> tuple[_Worker, tuple[int, Any, bool]] | None:
        wanted = [self._awaited[0]] if self._in_order else list(dict.fromkeys(self._awaited))
        dead = None
        while True:
            for worker in wanted:
                if answer := worker.poll():
                    return worker, answer
            if dead is not None:
                dead.report_death()
            if (left := deadline - time.monotonic()) <= 0:
                return None
            if not self._sleep(wanted, min(left, _CHECK_SECONDS)):
                dead = next((each for each in self._workers if not each.process.is_alive()), None)

    def _sleep(self, wanted: list[_Worker], seconds: float) -> bool:
        """Wait until a worker has written or has room to be written to. False if none has."""
        events = select.poll()
        for worker in self._workers:
            channel = worker.channel
            try:
                channel.flush()
            except ConnectionError:
                worker.report_death()
            if mask := select.POLLIN * (worker in wanted) | select.POLLOUT * bool(channel.unsent):
                events.register(channel.link, mask)
        return bool(events.poll(1000 * seconds))

    def _stop(self, reason: BaseException) -> None:
        self._stopped_by = f"{type(reason).__name__}({str(reason).partition(chr(10))[0]!r})"
        self._awaited.clear()
        _end(self._workers, self._owner, 0)

    def _shutdown_workers(self) -> None:
        """End the pass now. Scripts call this by PyTorch's name for it."""
        self._awaited.clear()
        _end(self._workers, self._owner, _GRACE_SECONDS)

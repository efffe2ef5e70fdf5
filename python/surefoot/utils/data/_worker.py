"""What runs in a loader's worker process."""

import contextlib
import pickle
import random
import signal
import socket
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import errors
from surefoot.multiprocessing import _lifetime
from surefoot.utils.data import _worker_info
from surefoot.utils.data._fetching import Source
from surefoot.utils.data._transport import Channel, Slots, by_value

# A request is (the number of the pass, keys). Its answer is one of these and a payload.
BATCH, FAILURE, EXHAUSTED = range(3)


@dataclass(frozen=True)
class Job:
    source: Source
    init: Callable[[int], None] | None
    num_workers: int
    base_seed: int
    prefetch_factor: int


class Handover:
    """A job, which a forked worker inherits and any other is sent through its channel.

    Writing a large job to a starting process would block for ever if that process died first. It is
    still pickled during the start, the only time when locks and shared values allow it.
    """

    def __init__(self, job: Job | None) -> None:
        self.job = job
        self.pickled: bytes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        self.pickled = bytes(ForkingPickler.dumps(self.job))
        return Handover, (None,)


class WorkerTraceback(Exception):
    """The cause of an exception whose own message has no place for its traceback in the worker."""


class Failure:
    """An exception in a form that can always be pickled."""

    def __init__(self, error: Exception, worker_id: int) -> None:
        self._report = (
            f"Caught {type(error).__name__} in DataLoader worker process {worker_id}.\n"
            f"Original {''.join(traceback.format_exception(error)).rstrip()}"
        )
        self._pickles = []
        for form in (error, *type(error).__mro__):
            with contextlib.suppress(Exception):
                self._pickles.append(by_value(form))
        self._text = "".join(traceback.format_exception_only(error))

    def rebuilt(self) -> Exception:
        """The exception itself if it survives pickling, or else one of the nearest class."""
        for data in self._pickles:
            with contextlib.suppress(Exception):
                form = pickle.loads(data)
                if isinstance(form, type) and issubclass(form, Exception):
                    return self._explained(form.__new__(form, self._text))
                if "".join(traceback.format_exception_only(form)) == self._text:
                    return self._explained(form)
        return errors.Error(self._report)

    def _explained(self, error: Exception) -> Exception:
        arguments = error.args
        if not arguments or arguments == (str(error),):
            error.args = (self._report,)
        if str(error) != self._report:
            error.args = arguments
            error.__cause__ = WorkerTraceback(self._report)
        return error


def _prepare(job: Job, worker_id: int) -> None:
    seed = job.base_seed + worker_id
    sf.set_num_threads(1)
    sf.manual_seed(seed)
    random.seed(seed)
    # Mixed, since both libraries would draw the same numbers from one seed.
    np.random.seed(np.random.SeedSequence([worker_id, job.base_seed]).generate_state(4))
    _worker_info.current = _worker_info.WorkerInfo(
        worker_id, job.num_workers, seed, job.source.dataset
    )
    if job.init is not None:
        job.init(worker_id)


class _Server:
    def __init__(self, job: Job) -> None:
        self._source = job.source
        self._slots = Slots(job.prefetch_factor)
        self._pass = -1
        self._stream: Iterator[Any] = iter(())

    def answer(self, request: bytearray) -> tuple[int, Any, int | None]:
        number, keys = pickle.loads(request)
        if not self._source.is_stream:
            return BATCH, *self._slots.pack(self._source.load(keys))
        if number != self._pass:
            self._pass, self._stream = number, iter(())
            self._stream = self._source.stream()
        for batch in self._stream:
            return BATCH, *self._slots.pack(batch)
        self._stream = iter(())  # an iterator may start again after its end
        return EXHAUSTED, None, None


def serve(link: socket.socket, handover: Handover, worker_id: int) -> None:
    """Answer each request in order, until the loader closes the channel."""
    signal.signal(signal.SIGINT, lambda *_: None)  # the loader has it too, and ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _lifetime.end_with_parent()
    channel = Channel(link, blocking=True)
    with link, contextlib.suppress(EOFError, ConnectionError):
        pickled = None if handover.job else channel.receive()
        try:
            job = handover.job or pickle.loads(pickled or b"")
            del pickled
            _prepare(job, worker_id)
        except Exception as error:
            refusal = pickle.dumps((FAILURE, Failure(error, worker_id), True))
            while channel.receive():
                channel.send(refusal)
            return
        server = _Server(job)
        while request := channel.receive():
            try:
                kind, payload, descriptor = server.answer(request)
            except Exception as error:
                kind, payload, descriptor = FAILURE, Failure(error, worker_id), None
            channel.send(pickle.dumps((kind, payload, False)), descriptor)

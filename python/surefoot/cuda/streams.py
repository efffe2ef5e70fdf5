"""Streams and events. Each GPU has one stream, so work runs in the order of its calls.

That keeps every order that a program can ask of several streams; only the overlap is lost.
"""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot.cuda import _devices

__all__ = ["Event", "Stream", "current_stream", "default_stream", "set_stream", "stream"]


class _Chosen(threading.local):
    def __init__(self) -> None:
        self.streams: dict[int, Stream] = {}


_chosen = _Chosen()
_defaults: dict[int, "Stream"] = {}


class Stream:
    """A name for a GPU's one stream, which is CUDA's default; so `priority` has no effect."""

    cuda_stream = 0

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device_index = _devices.index_of("cuda.Stream", device)
        self.device = _types.device("cuda", self.device_index)
        self.priority = _checks.integer("cuda.Stream", "priority", priority)
        self._contexts: list[contextlib.AbstractContextManager[None]] = []

    def query(self) -> bool:
        """Whether all work so far is done."""
        functions.synchronize()
        return _C._cuda_is_idle(self.device_index)

    def synchronize(self) -> None:
        """Wait for all work so far."""
        _devices.synchronize(self.device)

    def record_event(self, event: "Event | None" = None) -> "Event":
        """Mark the present place with `event`, or with a new one, and return it."""
        mark = Event() if event is None else _checks.instance("record_event", "event", event, Event)
        mark.record(self)
        return mark

    def wait_event(self, event: "Event") -> None:
        """Put later work after `event`."""
        _checks.instance("wait_event", "event", event, Event).wait(self)

    def wait_stream(self, stream: "Stream") -> None:
        """Put later work after that of `stream` so far."""
        if _checks.instance("wait_stream", "stream", stream, Stream).device != self.device:
            stream.synchronize()

    def __enter__(self) -> "Stream":
        self._contexts.append(stream(self))
        self._contexts[-1].__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._contexts.pop().__exit__(None, None, None)

    def __repr__(self) -> str:
        return f"<surefoot.cuda.Stream device={self.device}>"


class Event:
    """A place in a GPU's stream. `blocking` is a hint about how to wait, and has no effect."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        _devices.index_of("cuda.Event", None)
        if _checks.flag("cuda.Event", "interprocess", interprocess):
            raise errors.NotImplementedError("cuda.Event: interprocess must be False")
        self._is_timed = _checks.flag("cuda.Event", "enable_timing", enable_timing)
        self._handle: object = None
        self.device: _types.device | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the place after all work so far, deferred work included."""
        place = _given("record", stream)
        with _checks.speaking_as("record"):
            if self.device != place.device:
                self._handle, self.device = _C._cuda_event(place.device_index), place.device
            functions.synchronize()
            _C._cuda_record(self._handle)

    def query(self) -> bool:
        """Whether the GPU has reached it."""
        return self._handle is None or _C._cuda_is_reached(self._handle)

    def synchronize(self) -> None:
        """Wait until the GPU has reached it."""
        if self._handle is not None:
            _C._cuda_wait(self._handle)

    def wait(self, stream: Stream | None = None) -> None:
        """Put the later work of `stream` after it."""
        if _given("wait", stream).device != self.device:
            self.synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        """The milliseconds from this event to `end_event`. It waits for both."""
        events = self, _checks.instance("elapsed_time", "end_event", end_event, Event)
        if not all(event._is_timed and event._handle is not None for event in events):
            raise errors.ValueError(
                "elapsed_time: both events must be made with enable_timing=True, and recorded"
            )
        with _checks.speaking_as("elapsed_time"):
            return _C._cuda_elapsed(self._handle, end_event._handle)


def _given(call: str, stream: Stream | None) -> Stream:
    return current_stream() if stream is None else _checks.instance(call, "stream", stream, Stream)


def default_stream(device: Any = None) -> Stream:
    """The stream that a GPU starts with."""
    index = _devices.index_of("cuda.default_stream", device)
    return _defaults.get(index) or _defaults.setdefault(index, Stream(index))


def current_stream(device: Any = None) -> Stream:
    """The stream that this thread last chose for a GPU."""
    index = _devices.index_of("cuda.current_stream", device)
    return _chosen.streams.get(index) or default_stream(index)


def set_stream(stream: Stream | None) -> None:
    """Make `stream` and its GPU the current ones. None changes nothing."""
    if stream is not None:
        index = _checks.instance("cuda.set_stream", "stream", stream, Stream).device_index
        _chosen.streams[index] = stream
        _devices.set_device(index)


@contextlib.contextmanager
def _using(stream: Stream) -> Iterator[None]:
    before = current_stream(stream.device)
    with _devices.device(stream.device):
        set_stream(stream)
        try:
            yield
        finally:
            set_stream(before)


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[None]:
    """A context that makes `stream` and its GPU the current ones. None changes nothing."""
    if stream is None:
        return contextlib.nullcontext()
    return _using(_checks.instance("cuda.stream", "stream", stream, Stream))

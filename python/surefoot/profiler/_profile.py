"""Recording a profile."""

import contextlib
import enum
import gzip
import json
import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from surefoot import _C, _checks, errors
from surefoot.profiler._events import EventList, FunctionEvent, parse
from surefoot.serialization import _files

_MOST_EVENTS = 1_000_000  # of one trace of the extension


class ProfilerActivity(enum.Enum):
    """What a profile may watch. Only `CPU` has anything to record."""

    CPU = 0
    XPU = 1
    CUDA = 2


class ProfilerAction(enum.Enum):
    """What a schedule asks for at one step."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


_RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


def supported_activities() -> set[ProfilerActivity]:
    """The activities that can be recorded."""
    return {ProfilerActivity.CPU}


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, pass over `wait + warmup` and record `active`.

    That cycle runs `repeat` times, or for ever if it is 0.
    """
    wait = _checks.integer("schedule", "wait", wait, 0)
    warmup = _checks.integer("schedule", "warmup", warmup, 0)
    length = wait + warmup + _checks.integer("schedule", "active", active, 1)
    repeat = _checks.integer("schedule", "repeat", repeat, 0)
    skip_first = _checks.integer("schedule", "skip_first", skip_first, 0)

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(_checks.integer("schedule", "step", step, 0) - skip_first, length)
        if cycle < 0 or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD_AND_SAVE if place == length - 1 else ProfilerAction.RECORD

    return action


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str], worker_name: str | None = None, use_gzip: bool = False
) -> Callable[["profile"], None]:
    """An `on_trace_ready` that writes each Chrome trace to a new file in `dir_name`."""
    call = "tensorboard_trace_handler"
    folder = _checks.path(call, "dir_name", dir_name)
    suffix = ".gz" if _checks.flag(call, "use_gzip", use_gzip) else ""
    if worker_name is not None:
        _checks.instance(call, "worker_name", worker_name, str)

    def handle(recorded: profile) -> None:
        os.makedirs(folder, exist_ok=True)
        name = f"{worker_name or os.getpid()}.{time.time_ns()}.pt.trace.json{suffix}"
        recorded.export_chrome_trace(os.path.join(folder, name))

    return handle


class record_function(contextlib.ContextDecorator):
    """A context or decorator whose code appears in a profile as an op called `name`."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = _checks.instance("record_function", "name", name, str), args
        self._open: dict[int, list[object]] = {}  # by thread; a label ends when it is dropped

    def __enter__(self) -> "record_function":
        with _checks.speaking_as("record_function"):
            label = _C._open_label(self.name)
        self._open.setdefault(threading.get_ident(), []).append(label)
        return self

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        if len(labels := self._open.get(thread, [])) > 1:
            labels.pop()
        else:
            self._open.pop(thread, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.args)


class profile:
    """Records the ops and kernels of every thread, inside `with` or from `start` to `stop`.

    Print it for a table. Deferred work is charged to the op that finally needs it, or to
    `synchronize`; the table of kernels says whose work it was.

    With a `schedule`, call `step` after each iteration. `on_trace_ready(profile)` is then called
    after each cycle, whose events replace those of the last unless `acc_events`. `with_stack`,
    `with_flops` and `with_modules` are not supported.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
    ) -> None:
        self.activities = self._checked(activities)
        for name, given in ("schedule", schedule), ("on_trace_ready", on_trace_ready):
            if given is not None and not callable(given):
                raise _checks.wrong_type("profile", name, "callable", given)
        lacking = {"with_stack": with_stack, "with_flops": with_flops, "with_modules": with_modules}
        for name, wanted in lacking.items():
            if _checks.flag("profile", name, wanted):
                raise errors.NotImplementedError(
                    f"profile: {name} must be False; label code with record_function instead"
                )
        self.schedule, self.on_trace_ready = schedule, on_trace_ready
        self.record_shapes = _checks.flag("profile", "record_shapes", record_shapes)
        self.profile_memory = _checks.flag("profile", "profile_memory", profile_memory)
        self.acc_events = _checks.flag("profile", "acc_events", acc_events)
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self._is_started = self._is_recording = False
        self._step_label: object = None
        self._events: list[FunctionEvent] = []

    @staticmethod
    def _checked(activities: Iterable[ProfilerActivity] | None) -> set[ProfilerActivity]:
        if activities is None:
            return supported_activities()
        if not isinstance(activities, (list, tuple, set, frozenset)):
            raise _checks.wrong_type("profile", "activities", "a list or a set", activities)
        for activity in activities:
            _checks.instance("profile", "each activity", activity, ProfilerActivity)
        if ProfilerActivity.CPU not in activities:
            raise errors.ValueError(
                f"profile: activities must include ProfilerActivity.CPU, got {list(activities)}"
            )
        if set(activities) != supported_activities():
            warnings.warn("profile: only the CPU is recorded, as there is no GPU", stacklevel=3)
        return supported_activities()

    def __enter__(self) -> "profile":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_started:
            self.stop()

    def start(self) -> None:
        """Begin. Only one profile can be recording at a time."""
        if self._is_started:
            raise errors.ValueError("profile.start: the profile has started already")
        self._begin_step()
        self._is_started = True

    def stop(self) -> None:
        """End, after running any work that is still pending."""
        if not self._is_started:
            raise errors.ValueError("profile.stop: the profile has not started")
        self._is_started = False
        self._save()

    def step(self) -> None:
        """Mark the end of one iteration."""
        self.step_num += 1
        if self._is_started and self.schedule is not None:
            if self.current_action is ProfilerAction.RECORD_AND_SAVE:
                self._save()
            self._begin_step()

    def _begin_step(self) -> None:
        self._step_label = None
        action = ProfilerAction.RECORD if self.schedule is None else self.schedule(self.step_num)
        self.current_action = _checks.instance(
            "profile", "the result of schedule", action, ProfilerAction
        )
        if action not in _RECORDING:
            self._save()
            return
        if not self._is_recording:
            _C.functions.synchronize()
            _C._begin_trace(False)
            self._is_recording = True
        if self.schedule is not None:
            self._step_label = _C._open_label("ProfilerStep*")

    def _save(self) -> None:
        if not self._is_recording:
            return
        try:
            with record_function("synchronize"):
                _C.functions.synchronize()
        finally:
            self._step_label, self._is_recording = None, False
            trace = _C._end_trace()
        if len(trace) >= _MOST_EVENTS:
            warnings.warn(f"profile: only the first {_MOST_EVENTS:,} events are kept", stacklevel=4)
        events = parse(trace, self.record_shapes, self.profile_memory)
        events = [e for e in events if e.key != "synchronize" or e.bytes]
        self._events = self._events + events if self.acc_events else events
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)

    def _finished(self, call: str) -> list[FunctionEvent]:
        if self._is_recording and not self._events:
            raise errors.ValueError(f"{call}: the profile must have stopped recording")
        return self._events

    def events(self) -> EventList:
        """Each call of an op, in order, with each run of a kernel in its `kernels`."""
        return EventList(self._finished("events"))

    def key_averages(self, group_by_input_shape: bool = False) -> EventList:
        """The sums for each op and each kernel; its `table` formats them."""
        return EventList(self._finished("key_averages")).key_averages(group_by_input_shape)

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        """The same as `key_averages().table(...)`."""
        return EventList(self._finished("table")).key_averages().table(sort_by, row_limit)

    def __str__(self) -> str:
        return "<a profile that is recording>" if self._is_recording else self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write JSON for Perfetto or chrome://tracing, compressed if `path` ends in ".gz"."""
        path = _checks.path("export_chrome_trace", "path", path)
        entries = []
        for event in self._finished("export_chrome_trace"):
            details: dict[str, Any] = {"bytes": event.bytes}
            if self.record_shapes:
                details["Input Dims"] = event.input_shapes
            if self.profile_memory and event.kind == "op":
                details["allocated"] = event.cpu_memory_usage
            entries.append(
                {
                    "ph": "X",
                    "cat": "cpu_op" if event.kind == "op" else "cpu_kernel",
                    "name": event.key,
                    "pid": os.getpid(),
                    "tid": event.thread,
                    "ts": event.start,
                    "dur": event.cpu_time_total,
                    "args": details,
                }
            )
        content = json.dumps({"schemaVersion": 1, "traceEvents": entries}).encode()
        with _files.writing("export_chrome_trace", path) as file:
            file.write(gzip.compress(content) if path.endswith(".gz") else content)

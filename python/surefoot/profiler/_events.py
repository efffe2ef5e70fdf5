"""What a profile recorded: its events, their sums, and the table."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

from surefoot import _checks

_SORT_KEYS = (
    "self_cpu_time_total",
    "cpu_time_total",
    "cpu_time",
    "count",
    "bytes",
    "cpu_memory_usage",
    "self_cpu_memory_usage",
)


@dataclasses.dataclass(eq=False)
class FunctionEventAvg:
    """The sums over `count` calls of one op or kernel. Times are in microseconds.

    `kind` is "op" or "kernel". What is `self` includes an op's kernels but not the ops inside it.
    `bytes` are read and written by kernels, and memory usage is the net bytes allocated.
    """

    key: str
    kind: str
    count: int = 0
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0
    bytes: int = 0
    cpu_memory_usage: int = 0
    self_cpu_memory_usage: int = 0
    input_shapes: list[list[int]] = dataclasses.field(default_factory=list)

    @property
    def cpu_time(self) -> float:
        """The mean time of a call."""
        return self.cpu_time_total / max(self.count, 1)

    @property
    def name(self) -> str:
        """The same as `key`. A kernel is named after the ops that were fused into it."""
        return self.key


@dataclasses.dataclass(eq=False)
class FunctionEvent(FunctionEventAvg):
    """One call, which began at `start` microseconds on `thread`, inside the op `cpu_parent`."""

    start: float = 0
    thread: int = 0
    cpu_parent: "FunctionEvent | None" = dataclasses.field(default=None, repr=False)


def parse(trace: Sequence[Any], with_shapes: bool, with_memory: bool) -> list[FunctionEvent]:
    """Turn the extension's trace into events, in the order that they began."""
    events = []
    threads: dict[int, int] = {}
    open_ops: dict[int, list[tuple[int, FunctionEvent]]] = {}  # with their ends, by thread
    # A trace is in the order of ending, so the later of two spans that begin together is the outer.
    for place in sorted(range(len(trace)), key=lambda place: (trace[place][2], -place)):
        kind, ops, start, duration, thread, size, _, _, shapes = trace[place]
        if kind == "op" and not ops:
            continue
        time = duration / 1000
        name = ", ".join(ops) or "(unnamed)"
        event = FunctionEvent(name, "op" if kind == "op" else "kernel", 1, time, time)
        event.start, event.thread = start / 1000, threads.setdefault(thread, len(threads))
        around = open_ops.setdefault(thread, [])
        while around and around[-1][0] < start + duration:
            around.pop()
        parent = event.cpu_parent = around[-1][1] if around else None
        if kind == "op":
            around.append((start + duration, event))
            event.cpu_memory_usage = event.self_cpu_memory_usage = size if with_memory else 0
            if with_shapes:
                event.input_shapes = json.loads(f"[{shapes}]")
            if parent is not None:
                parent.self_cpu_time_total -= time
                parent.self_cpu_memory_usage -= event.cpu_memory_usage
        else:
            event.bytes = size
            if parent is not None:
                parent.bytes += size
                if kind == "primitive" and name in ("backward", "grad"):  # it is never deferred
                    event.key = parent.key
                event.input_shapes = parent.input_shapes
        events.append(event)
    return events


def _add(total: FunctionEventAvg, event: FunctionEventAvg) -> None:
    for name in _SORT_KEYS:
        if name != "cpu_time":
            setattr(total, name, getattr(total, name) + getattr(event, name))


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    power = 0
    while abs(value) >= step and power < len(units) - 1:
        value, power = value / step, power + 1
    return f"{value:.0f} B" if units[power] == "B" else f"{value:.2f} {units[power]}"


def _time(microseconds: float) -> str:
    return _scaled(microseconds, 1000, ("us", "ms", "s"))


def _size(count: int) -> str:
    return _scaled(count, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def _shortened(name: str, width: int) -> str:
    return name if len(name) <= width else f"{name[: width - 3]}..."


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]


class EventList(list[FunctionEventAvg]):
    """A list of the events of ops, or of their sums. Those of kernels are in `kernels`."""

    def __init__(self, events: Iterable[FunctionEventAvg] = ()) -> None:
        events = list(events)
        super().__init__(event for event in events if event.kind == "op")
        self.kernels = [event for event in events if event.kind != "op"]

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds spent in ops."""
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(self, group_by_input_shape: bool = False) -> "EventList":
        """Sum the events that have one name, and optionally the same shapes."""
        by_shape = _checks.flag("key_averages", "group_by_input_shape", group_by_input_shape)
        totals: dict[tuple[str, str, str], FunctionEventAvg] = {}
        for event in (*self, *self.kernels):
            shapes = event.input_shapes if by_shape else []
            key = event.kind, event.key, str(shapes)
            if key not in totals:
                totals[key] = FunctionEventAvg(event.key, event.kind, input_shapes=shapes)
            _add(totals[key], event)
        return EventList(totals.values())

    def total_average(self) -> FunctionEventAvg:
        """Sum all the ops."""
        total = FunctionEventAvg("Total", "op")
        for event in self:
            _add(total, event)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        *,
        max_name_column_width: int = 55,
        header: str | None = None,
    ) -> str:
        """Format the ops and then the kernels, `row_limit` of each, or all if it is -1.

        `sort_by` names a figure of `FunctionEventAvg`; by default it is "self_cpu_time_total".
        """
        order = _SORT_KEYS[0] if sort_by is None else sort_by
        _checks.choice("table", "sort_by", order, _SORT_KEYS)
        limit = _checks.integer("table", "row_limit", row_limit, -1)
        width = _checks.integer("table", "max_name_column_width", max_name_column_width, 4)
        lines = [] if header is None else [_checks.instance("table", "header", header, str)]
        for title, events in ("Op", self), ("Kernel", self.kernels):
            total = sum(event.self_cpu_time_total for event in events)
            shown = sorted(events, key=lambda event: -getattr(event, order))
            shown = shown if limit == -1 else shown[:limit]
            columns = {
                title: [_shortened(e.key, width) for e in shown],
                "Self CPU %": [f"{e.self_cpu_time_total / (total or 1):.1%}" for e in shown],
                "Self CPU": [_time(e.self_cpu_time_total) for e in shown],
                "CPU total": [_time(e.cpu_time_total) for e in shown],
                "CPU time avg": [_time(e.cpu_time) for e in shown],
                "Calls": [str(e.count) for e in shown],
                "Bytes moved": [_size(e.bytes) for e in shown],
            }
            if title == "Kernel":
                del columns["CPU total"]
            if any(e.cpu_memory_usage for e in events):
                columns["CPU Mem"] = [_size(e.cpu_memory_usage) for e in shown]
                columns["Self CPU Mem"] = [_size(e.self_cpu_memory_usage) for e in shown]
            if any(e.input_shapes for e in events):
                columns["Input Shapes"] = [str(e.input_shapes) for e in shown]
            lines += _aligned([list(columns), *map(list, zip(*columns.values(), strict=True))])
            lines += [f"{'Self CPU' if title == 'Op' else title} time total: {_time(total)}", ""]
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.table()

"""Averaging gradients while the backward pass that makes them goes on.

Every rank sends the same buckets in the same order, whichever gradients it has: a bucket goes when
its gradients are there, or at the end of the pass. A report then tells all ranks which parameters
any of them used, which buckets went too early and must go again, and whose pass raised. No `grad`
changes before that.
"""

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import surefoot as sf
from surefoot import _C, Tensor, _checks, errors
from surefoot import distributed as dist
from surefoot.distributed._buckets import GradBucket, pack, plan_buckets, start_all_reduce, unpack
from surefoot.futures import Future

CALL = "DistributedDataParallel"
_USED = 1 << 40  # in the report, above any sum of places in the order of arrival

_Receiver = Callable[[], Tensor]


@dataclasses.dataclass
class Settings:
    group: Any
    caps: list[float]
    as_views: bool
    finds_unused: bool
    is_static: bool
    hook: Callable[[GradBucket], Any] | None
    # Tells the wrappers of a group apart.
    number: int
    # Whether buckets wait for the end of the pass.
    holds_buckets: bool = False


class _Pass:
    """What one backward pass has done so far."""

    def __init__(self, count: int) -> None:
        self.counts = [0] * count  # of additions to each gradient; a nested pass makes more
        self.arrivals: list[int] = []
        self.expected: list[int] | None = None  # None unless the pass averages
        self.ready = 0  # members of the next bucket that are known to be there
        self.sent: list[_Receiver] = []
        self.late: set[int] = set()


class Reducer:
    """Hooks the parameters until it is released or freed."""

    def __init__(self, parameters: Sequence[Tensor], settings: Settings) -> None:
        self.parameters, self.settings = list(parameters), settings
        self.kinds = {id(p): (p.dtype, p.shape, p.device) for p in parameters}
        self._rank, self._size = dist.get_rank(settings.group), dist.get_world_size(settings.group)
        #: How many ranks the average is over.
        self.divisor = self._size
        self._is_armed = self._knows_order = False
        self._pass: _Pass | None = None
        self._touched = [False] * len(parameters)  # since the last average
        self._expected = [1] * len(parameters)
        self._arrange(reversed(range(len(parameters))))
        handles = []
        for number, parameter in enumerate(parameters):
            hook = functools.partial(_on_gradient, weakref.ref(self), number)
            is_trained = parameter.requires_grad
            handles.append(_C._register_last_grad_hook(parameter.requires_grad_(), hook))
            parameter.requires_grad_(is_trained)
        self.release = weakref.finalize(self, _remove_hooks, handles)

    def _arrange(self, order: Iterable[int]) -> None:
        self._buckets = plan_buckets(self.parameters, order, self.settings.caps)
        self._homes = {i: index for index, numbers in enumerate(self._buckets) for i in numbers}

    def expect_backward(self, outputs: Iterable[Tensor]) -> None:
        """Average in the next pass that reaches a parameter, and in any through `outputs`."""
        self._is_armed = True
        if any(parameter.requires_grad for parameter in self.parameters):
            for output in outputs:
                if not output.is_leaf:
                    output.register_hook(self._on_output)

    def stand_in(self) -> None:
        """Match one pass of the other ranks, and take its averages as the gradients."""
        for parameter in self.parameters:
            parameter.grad = None
        with sf.no_grad():
            self._finish(_Pass(len(self.parameters)))

    def _running_pass(self) -> _Pass:
        if self._pass is None:
            _C._after_pass(self._after_pass)
            self._pass = _Pass(len(self.parameters))
        return self._pass

    def _on_output(self, _: Tensor) -> None:
        if _C._pass_fills_every_leaf():
            self._start_averaging(self._running_pass())

    def _start_averaging(self, current: _Pass) -> None:
        if current.expected is not None or _C._is_recording():
            return
        self._is_armed = False
        if self.settings.finds_unused and not self.settings.is_static:
            reached = set(map(id, _C._leaves_of_pass()))
            awaited = [id(parameter) in reached for parameter in self.parameters]
        else:
            awaited = [parameter.requires_grad for parameter in self.parameters]
        current.expected = [n * wanted for n, wanted in zip(self._expected, awaited, strict=True)]

    def note_gradient(self, number: int) -> None:
        """Count an addition to a gradient, and send the buckets that it completes."""
        current = self._running_pass()
        self._touched[number] = True
        current.counts[number] += 1
        if current.counts[number] == 1:
            current.arrivals.append(number)
        if self._is_armed:
            self._start_averaging(current)
        if current.expected is None or self.settings.holds_buckets:
            return
        if self._homes[number] < len(current.sent):
            current.late.add(self._homes[number])
        while (index := len(current.sent)) < len(self._buckets):
            numbers = self._buckets[index]
            while current.ready < len(numbers):
                member = numbers[current.ready]
                if current.counts[member] < current.expected[member]:
                    return
                current.ready += 1
            with sf.no_grad():
                current.sent.append(self._send(index))
            current.ready = 0

    def _send(self, index: int) -> _Receiver:
        members = [self.parameters[number] for number in self._buckets[index]]
        vector = pack([sf.zeros_like(p) if p.grad is None else p.grad for p in members])
        if self.settings.hook is not None:
            bucket = GradBucket(index, vector, members, index == len(self._buckets) - 1)
            future = _checks.instance(CALL, "the hook's result", self.settings.hook(bucket), Future)
            return functools.partial(_result_of_hook, future, vector)
        work = self._start(f"bucket {index}", vector, dist.ReduceOp.AVG)
        factor = self._size / self.divisor

        def receive() -> Tensor:
            work.wait()
            return vector if factor == 1 else vector * factor

        return receive

    def _send_report(self, current: _Pass, failed: bool) -> tuple[Tensor, Any]:
        report = [len(self.parameters)] * len(self.parameters)
        for place, number in enumerate(current.arrivals):
            report[number] = place
        for number, parameter in enumerate(self.parameters):
            if self._touched[number] and parameter.grad is not None:
                report[number] += _USED
        report += [int(index in current.late) for index in range(len(self._buckets))]
        report += [int(failed and rank == self._rank) for rank in range(self._size)]
        tensor = sf.tensor(report, dtype=sf.int64, device="cpu")
        return tensor, self._start("the used parameters", tensor, dist.ReduceOp.SUM)

    def _start(self, what: str, vector: Tensor, op: dist.ReduceOp) -> Any:
        label = f"{what} of wrapper {self.settings.number}"
        return start_all_reduce(CALL, vector, op, self.settings.group, label)

    def _after_pass(self, succeeded: bool) -> None:
        current, self._pass = self._pass, None
        if current is not None and current.expected is not None:
            self._is_armed = False  # as a checkpoint may have called the wrapper again
            with sf.no_grad():
                self._finish(current) if succeeded else self._give_up(current)

    def _send_the_rest(self, current: _Pass) -> None:
        for index in range(len(current.sent), len(self._buckets)):
            current.sent.append(self._send(index))

    def _give_up(self, current: _Pass) -> None:
        """Release the other ranks without waiting for them, as the error may be ending this one."""
        self._send_the_rest(current)
        self._send_report(current, failed=True)
        if self.settings.hook is not None:  # whose callbacks may have more to send
            for receive in current.sent:
                with contextlib.suppress(Exception):
                    receive()

    def _finish(self, current: _Pass) -> None:
        count = len(self.parameters)
        self._send_the_rest(current)
        tensor, work = self._send_report(current, failed=False)
        vectors = [receive() for receive in current.sent]
        work.wait()
        report: list[int] = tensor.tolist()
        if any(failures := report[-self._size :]):
            ranks = dist.get_process_group_ranks(self.settings.group)
            named = ", ".join(str(rank) for rank, n in zip(ranks, failures, strict=True) if n)
            raise errors.AutogradError(
                f"{CALL}: the backward pass raised on rank {named}, so the gradients have not been "
                "averaged; clear them before the next pass"
            )
        for index in range(len(vectors)):
            if report[count + index]:
                vectors[index] = self._send(index)()
        for numbers, vector in zip(self._buckets, vectors, strict=True):
            averages = unpack(vector, [self.parameters[number].shape for number in numbers])
            for number, average in zip(numbers, averages, strict=True):
                if report[number] >= _USED:
                    self._store(self.parameters[number], average)
        self._touched = [False] * count
        self._expected = [max(n, 0 if self.settings.is_static else 1) for n in current.counts]
        if not self._knows_order:
            self._knows_order = True
            self._arrange(sorted(range(count), key=lambda number: report[number] % _USED))

    def _store(self, parameter: Tensor, average: Tensor) -> None:
        gradient = parameter.grad
        if self.settings.as_views and (gradient is None or not gradient.requires_grad):
            parameter.grad = average.detach()
        elif gradient is None:
            parameter.grad = sf.empty_like(parameter).copy_(average)
        else:
            gradient.copy_(average)


def _result_of_hook(future: "Future[Any]", vector: Tensor) -> Tensor:
    result = future.wait()
    if isinstance(result, list) and len(result) == 1:
        result = result[0]
    _checks.instance(CALL, "the value of the hook's Future", result, Tensor)
    if result.numel() != vector.numel():
        raise errors.ValueError(
            f"{CALL}: the value of the hook's Future must have the bucket's {vector.numel()} "
            f"elements, got shape {tuple(result.shape)}"
        )
    converted: Tensor = result.reshape(-1).to(vector)
    return converted


def _on_gradient(reference: "weakref.ref[Reducer]", number: int, _: Tensor) -> None:
    if (reducer := reference()) is not None:
        reducer.note_gradient(number)


def _remove_hooks(handles: list[Any]) -> None:
    for handle in handles:
        handle.remove()

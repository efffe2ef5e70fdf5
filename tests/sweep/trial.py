"""Makes one call as a user would, and judges what happens."""

import contextlib
import functools
import itertools
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import known
import objects
import surefoot as sf
from catalog import Call, Target
from surefoot import errors
from values import Arguments, T, t, use_device

MEMORY_LIMIT = 16 << 20
READ_WHOLE = 1 << 16  # elements; of a larger tensor only two corners are read
PATIENCE = 0.03  # seconds of CPU time, after which a call is interrupted
HANG = 4  # seconds of CPU time, after which the worker is ended
DEADLOCK = 120  # the same in wall time
GPU_SLACK = 30  # times the CPU time, as a call on a GPU compiles its kernels

REFUSED, STOPPED = object(), object()
_UNFIT = re.compile(r"\(\) (takes|missing|got an unexpected)")
_BAD_KEY = re.compile(r"\b(index|indices)\b")  # in the words of Python's containers


class Interrupt(BaseException):
    """What Ctrl-C is to a user."""


class Failure(NamedTuple):
    path: str
    kind: str
    detail: str
    source: str


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)


def tensors_in(result: Any, depth: int = 8) -> list[sf.Tensor]:
    if isinstance(result, sf.Tensor):
        return [result]
    if isinstance(result, (tuple, list)) and depth:  # a data set may hand back a cyclic list
        return [tensor for item in result[:16] for tensor in tensors_in(item, depth - 1)]
    return []


def read(tensor: sf.Tensor) -> bytes | None:
    if tensor.is_meta:
        return None
    if tensor.numel() <= READ_WHOLE:
        return sf._C._to_bytes(tensor)
    corners = (tensor.detach()[(at,) * tensor.ndim] for at in (0, -1))
    return b"".join(map(sf._C._to_bytes, corners))


def _state(tensor: sf.Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad, hash(read(tensor))


@functools.lru_cache(1 << 14)
def _state_when_new(spec: T) -> tuple[Any, ...]:
    return _state(t(*spec))


@contextlib.contextmanager
def _settings_restored() -> Iterator[None]:
    settings = [
        (sf.memory.set_limit, sf.memory.limit()),
        (sf.set_grad_enabled, sf.is_grad_enabled()),
        *(
            (
                functools.partial(getattr(sf, "s" + name[1:]), *keys),
                getattr(sf, name)(*keys),
            )
            for name in dir(sf)
            if name.startswith("get_") and hasattr(sf, "s" + name[1:])
            for keys in [known.SETTING_KEYS.get(name, ())]
        ),
    ]
    try:
        yield
    finally:
        for setter, value in settings:
            setter(value)
        sf.set_printoptions(profile="default")


class Trials:
    """The calls of one target. `announce` hears of each first, in case it ends the process."""

    def __init__(self, target: Target, announce: Callable[[str], None], fatal: set[str]) -> None:
        self.target = target
        self.report = Report()
        self.message = ""  # of the last refusal
        self.device = "cpu"
        self._slack = 1
        self._announce = announce
        self._fatal = fatal
        self._source = ""
        self._armed = False
        signal.signal(signal.SIGPROF, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        if self._armed:
            self._armed = False
            raise Interrupt

    @contextlib.contextmanager
    def on_gpu(self, device: str) -> Iterator[None]:
        """Make the calls inside with tensors on `device`."""
        share = MEMORY_LIMIT / sf.cuda.get_device_properties(device).total_memory
        sf.cuda.set_per_process_memory_fraction(share, device)
        self.device, self._slack = device, GPU_SLACK
        use_device(device)
        try:
            yield
        finally:
            self.device, self._slack = "cpu", 1
            use_device("cpu")

    def fail(self, kind: str, detail: str) -> None:
        """Record a failure of the call that was begun last."""
        self.report.failures.append(Failure(self.target.path, kind, detail[:300], self._source))

    def begin(self, call: Call, note: str = "") -> bool:
        """Start the watch over a call. False if it has ended a worker before."""
        self._source = self.target.source(call) + note
        if self.device != "cpu":
            self._source = f"use_device({self.device!r}); {self._source}"
        self._announce(self._source)
        # Python handles neither signal, so they end a process that is stuck in native code.
        signal.setitimer(signal.ITIMER_VIRTUAL, HANG * self._slack)
        signal.setitimer(signal.ITIMER_REAL, DEADLOCK)
        return self._source not in self._fatal

    def run(self, call: Call, patience: float = PATIENCE) -> Any:
        """The result of the call, or `REFUSED` or `STOPPED`."""
        if not self.begin(call):
            return STOPPED
        try:
            arguments = Arguments(call)
        except (errors.Error, AttributeError) as error:  # two spoilers that do not go together
            if isinstance(error, errors.InternalError):
                self.fail("internal error", f"in building the arguments: {error}")
            return STOPPED
        self.report.counts["calls"] += 1
        with _settings_restored() if self.target.is_setting else contextlib.nullcontext():
            try:
                self._armed = True
                signal.setitimer(signal.ITIMER_PROF, patience * self._slack)
                result = self._judged(arguments)
                self._armed = False
            except Interrupt:
                self.report.counts["interrupted"] += 1
                sf.set_grad_enabled(True)  # it may have struck on the way out of `no_grad`
                return STOPPED
        self._check_unchanged(arguments, result is REFUSED)
        return result

    def _judged(self, arguments: Arguments) -> Any:
        try:
            result = self.target(arguments.values)
        except Exception as error:
            self.report.counts["refused"] += 1
            self.message = str(error.args[0] if isinstance(error, KeyError) else error)
            is_own = self.target.name not in known.CALL_THEIR_ARGUMENT
            if (
                self._is_ours(error)
                and is_own
                and not self.message.startswith(self.target.prefixes)
            ):
                self.fail("wrong name", self.message)
            return REFUSED
        try:
            self._use(result, arguments)
        except errors.OutOfMemoryError:
            pass
        except Exception as error:
            if self._is_ours(error) and not self._may_come_late(error, arguments):
                self.fail("late error", f"{type(error).__name__}: {error}")
        return result

    def _is_a_containers_refusal(self, error: Exception) -> bool:
        if known.INDEX_THEIR_ARGUMENT.isdisjoint(self.target.path.split(".")):
            return False
        return isinstance(error, LookupError) or bool(_BAD_KEY.search(str(error)))

    def _is_ours(self, error: Exception) -> bool:
        if isinstance(error, errors.InternalError):
            self.fail("internal error", str(error))
        elif self.target.name in known.CALL_THEIR_ARGUMENT and _UNFIT.search(str(error)):
            pass  # Python's own refusal of a call that does not fit a signature
        elif self._is_a_containers_refusal(error) or (
            self.target.name in known.OPEN_FILES and isinstance(error, OSError)
        ):
            pass
        elif not isinstance(error, errors.Error):
            self.fail("foreign error", f"{type(error).__name__}: {error}")
        else:
            return True
        return False

    def _may_come_late(self, error: Exception, arguments: Arguments) -> bool:
        """Whether it is a fault of the backward pass alone, which the call could not foresee."""
        if not self.target.is_op:  # using an object is a call of its own, which may be refused
            return True
        if isinstance(error, errors.AutogradError):  # the op overwrote an operand that it saved
            overlaps = len(self._updated(arguments)) > 1 and arguments.has_expression
            return overlaps and "modified by an in" in str(error)
        too_large = isinstance(error, errors.OverflowError) and any(
            max(spec.shape, default=0) > READ_WHOLE for _, spec, _ in arguments.tensors
        )
        no_derivative = isinstance(error, (errors.NotImplementedError, errors.LinAlgError))
        return too_large or no_derivative

    def _use(self, result: Any, arguments: Arguments) -> None:
        if self.target.is_setting:
            repr((sf.ones(2, 3) / 3).sum(0))
        if not self.target.is_op:
            result = objects.use(result)
        if isinstance(result, Iterator):
            result = list(itertools.islice(result, 4))
        outputs = tensors_in(result)
        if self.target.in_place and self.target.is_op and result is None:
            outputs = tensors_in(arguments.values[self.target.parameters[0].name])
        for output in outputs:
            read(output)
        if arguments.leaves and self.target.name in known.DIFFERENTIABLE_PART:
            outputs = tensors_in(known.DIFFERENTIABLE_PART[self.target.name](*outputs))
        outputs = [output for output in outputs if output.requires_grad]
        if outputs:
            self.report.counts["backward passes"] += 1
            sf.autograd.backward(outputs, [sf.ones_like(output) for output in outputs])
            for leaf in arguments.leaves:
                if leaf.requires_grad and leaf.grad is not None:
                    read(leaf.grad)

    def _updated(self, arguments: Arguments) -> set[str]:
        updated = known.UPDATED.get(self.target.name) or known.UPDATED.get(self.target.owner, ())
        return {*self.target.written(arguments.values), *updated}

    def _check_unchanged(self, arguments: Arguments, refused: bool) -> None:
        exempt = self._updated(arguments)
        # An argument that is an expression may be a view of any other.
        described = {name for name, _, _ in arguments.tensors}
        if not refused and any(tensors_in(arguments.values.get(n)) for n in exempt - described):
            return
        for name, spec, tensor in arguments.tensors:
            if refused or name not in exempt:
                with contextlib.suppress(errors.OutOfMemoryError):
                    if _state(tensor) != _state_when_new(spec):
                        self.fail("changed though refused" if refused else "changed an input", name)

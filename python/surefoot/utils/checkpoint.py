"""Trading time for memory: what a function saves for its gradient is computed again instead."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.autograd.graph import saved_tensors_hooks

__all__ = [
    "CheckpointError",
    "checkpoint",
    "checkpoint_sequential",
    "noop_context_fn",
    "set_checkpoint_early_stop",
]

_Context = contextlib.AbstractContextManager[Any]
_early_stop: ContextVar[bool | None] = ContextVar("early_stop", default=None)


class CheckpointError(errors.AutogradError):
    """A checkpointed function did not do the same when it was run again."""


class _Enough(BaseException):
    """Ends a second run. It is no `Exception`, so that the user's handlers let it pass."""


class _Slot:
    """Stands for a saved tensor. Only the graph holds it, so it is freed when that would be."""

    def __init__(self, kind: tuple[Any, ...]) -> None:
        self.kind = kind
        self.tensor: Tensor | None = None
        self.version = 0


def _kind(tensor: Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.dtype, tensor.device


def _tensors_in(value: Any, depth: int = 4) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif depth and isinstance(value, (tuple, list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(item, depth - 1)


def _snapshot(value: Any, depth: int = 4) -> Any:
    """Copy the lists and dicts, which callers often go on to extend, but not what they hold."""
    if depth and type(value) in (tuple, list):
        return type(value)(_snapshot(item, depth - 1) for item in value)
    if depth and type(value) is dict:
        return {key: _snapshot(item, depth - 1) for key, item in value.items()}
    return value


class _Segment:
    """One call of a checkpointed function, with all that it takes to repeat it."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, Any],
        context: _Context,
        keeps_rng: bool,
        stops_early: bool,
    ) -> None:
        self.function, self.arguments = function, _snapshot(arguments)
        self.versions = [(tensor, tensor._version) for tensor in _tensors_in(arguments)]
        self.context, self.stops_early = context, stops_early
        self.rng_state = sf.get_rng_state() if keeps_rng else None
        self.autocasts = [
            (kind, sf.get_autocast_dtype(kind), sf.is_autocast_enabled(kind))
            for kind in ("cpu", "cuda")
        ]
        self.slots: list[weakref.ref[_Slot]] = []

    def pack(self, tensor: Tensor) -> _Slot:
        slot = _Slot(_kind(tensor))
        self.slots.append(weakref.ref(slot))
        return slot

    def unpack(self, slot: _Slot) -> Tensor:
        if slot.tensor is None:
            self._repeat()
        if slot.tensor is None:
            raise CheckpointError(
                f"checkpoint: function must save its {len(self.slots)} tensors again when it is "
                "repeated, but saved fewer"
            )
        _require_unchanged("a tensor that it saved", slot.tensor, slot.version)
        return slot.tensor

    def _repeat(self) -> None:
        for tensor, version in self.versions:
            _require_unchanged("an argument", tensor, version)
        waiting = [reference() for reference in reversed(self.slots)]

        def refill(tensor: Tensor) -> Tensor:
            slot = waiting.pop() if waiting else None
            if slot is not None:
                if _kind(tensor) != slot.kind:
                    raise CheckpointError(
                        "checkpoint: function must save the same tensors when it is repeated, got "
                        f"{_kind(tensor)} in place of {slot.kind}"
                    )
                slot.tensor, slot.version = tensor, tensor._version
            if self.stops_early and not waiting:
                raise _Enough
            return tensor

        args, kwargs = _snapshot(self.arguments)
        with (
            contextlib.suppress(_Enough),
            sf.random.fork_rng(enabled=self.rng_state is not None),
            sf.enable_grad(),
            sf.autocast(*self.autocasts[0]),
            sf.autocast(*self.autocasts[1]),
            self.context,
            saved_tensors_hooks(refill, lambda tensor: tensor),
        ):
            if self.rng_state is not None:
                sf.set_rng_state(self.rng_state)
            self.function(*args, **kwargs)


def _require_unchanged(role: str, tensor: Tensor, version: int) -> None:
    if tensor._version != version:
        raise errors.AutogradError(
            f"checkpoint: function needs {role} for its gradient, a {tensor.dtype} tensor of shape "
            f"{tuple(tensor.shape)} that has been modified by an inplace operation; change a "
            "clone() of it instead"
        )


def noop_context_fn() -> tuple[_Context, _Context]:
    """The default `context_fn` of `checkpoint`: two contexts that do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


@contextlib.contextmanager
def set_checkpoint_early_stop(enable: bool) -> Iterator[None]:
    """Within this context, override the `early_stop` of each `checkpoint`."""
    token = _early_stop.set(_checks.flag("set_checkpoint_early_stop", "enable", enable))
    try:
        yield
    finally:
        _early_stop.reset(token)


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[_Context, _Context]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Return `function(*args, **kwargs)`, and call it again when its gradient is needed.

    Nothing that it saves is kept meanwhile. The second call has the autocast mode of the first, and
    with `preserve_rng_state` its random numbers. `context_fn` returns a context for each call. With
    `early_stop` and without `use_reentrant`, the second ends at the last tensor that it saves.
    `determinism_check` and `debug` are hints: the two calls' shapes and dtypes are always compared.
    """
    call = "checkpoint"
    for name, value in (("function", function), ("context_fn", context_fn)):
        if not callable(value):
            raise _checks.wrong_type(call, name, "callable", value)
    _checks.choice(call, "determinism_check", determinism_check, ("default", "none"))
    _checks.flag(call, "debug", debug)
    keeps_rng = _checks.flag(call, "preserve_rng_state", preserve_rng_state)
    override = _early_stop.get()
    stops_early = _checks.flag(call, "early_stop", early_stop if override is None else override)
    stops_early &= not _checks.flag(call, "use_reentrant", use_reentrant)
    contexts = context_fn()
    if not (
        isinstance(contexts, (tuple, list))
        and len(contexts) == 2
        and all(isinstance(context, contextlib.AbstractContextManager) for context in contexts)
    ):
        raise _checks.wrong_type(call, "the result of context_fn", "a pair of contexts", contexts)
    if not sf.is_grad_enabled():
        with contexts[0]:
            return function(*args, **kwargs)
    segment = _Segment(function, (args, kwargs), contexts[1], keeps_rng, stops_early)
    with contexts[0], saved_tensors_hooks(segment.pack, segment.unpack):
        return function(*args, **kwargs)


def _chain(functions: list[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Apply `functions` in turn, as `segments` runs of which all but the last are checkpointed."""
    call = "checkpoint_sequential"
    listed = list(functions) if isinstance(functions, Iterable) else [None]
    if not all(map(callable, listed)):
        raise _checks.wrong_type(call, "functions", "a Sequential or a list of them", functions)
    segments = _checks.integer(call, "segments", segments)
    if not 1 <= segments <= len(listed):
        raise errors.ValueError(f"{call}: segments must be in [1, {len(listed)}], got {segments}")
    reentrant = _checks.flag(call, "use_reentrant", use_reentrant)
    keeps_rng = _checks.flag(call, "preserve_rng_state", preserve_rng_state)
    size = len(listed) // segments
    last = size * (segments - 1)
    for first in range(0, last, size):
        run = functools.partial(_chain, listed[first : first + size])
        input = checkpoint(run, input, use_reentrant=reentrant, preserve_rng_state=keeps_rng)
    return _chain(listed[last:], input)

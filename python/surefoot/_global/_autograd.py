"""Backward passes and custom functions, which the core sees as those of the parts."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from surefoot import errors
from surefoot._C import functions
from surefoot._global import _transport
from surefoot._global._shard import Shard, ordered_like
from surefoot._global._tensor import (
    GRADIENTS,
    GlobalTensor,
    as_gradient,
    gradient_of,
    outline,
    wrap,
)


def _part(value: Any) -> Any:
    return value._shard.read() if isinstance(value, GlobalTensor) else value


def _kind(value: Any) -> Shard | None:
    return outline(value._shard) if isinstance(value, GlobalTensor) else None


def _local_gradient(call: str, kind: Shard | None, gradient: Any) -> Any:
    if kind is None and isinstance(gradient, GlobalTensor):
        raise errors.ValueError(f"{call}: the gradient of a local tensor must be local too")
    return gradient if kind is None or gradient is None else as_gradient(call, kind, gradient)


def _seeds(call: str, outputs: Sequence[Any], given: Sequence[Any]) -> Sequence[Any]:
    if given and len(given) != len(outputs):
        return given  # the core says what is wrong
    seeds = []
    for output, gradient in zip(outputs, given or [None] * len(outputs), strict=True):
        if gradient is not None or not isinstance(output, GlobalTensor):
            seeds.append(_local_gradient(call, _kind(output), gradient))
        elif output.numel() == 1 and not output.is_complex():
            seeds.append(functions.ones_like(output._shard.part))
        else:
            raise errors.AutogradError(
                f"{call}: a gradient must be given unless the output is a real scalar, got a "
                f"{output.dtype._name} output of shape {tuple(output.shape)}"
            )
    return seeds


@contextlib.contextmanager
def _passing() -> Iterator[None]:
    token = _transport.in_backward.set(True)
    try:
        yield
    finally:
        _transport.in_backward.reset(token)
        GRADIENTS.count += 1


def backward(
    core: Callable[..., Any], outputs: Any, given: Any, retain: bool, create: bool, inputs: Any
) -> None:
    seeds = _seeds("backward", outputs, given)
    parts, wanted = list(map(_part, outputs)), list(map(_part, inputs))
    with _passing():
        core(parts, seeds, retain, create, wanted)


def grad(
    core: Callable[..., Any],
    outputs: Any,
    given: Any,
    retain: bool,
    create: bool,
    inputs: Any,
    allow_unused: bool,
) -> tuple[Any, ...]:
    seeds = _seeds("grad", outputs, given)
    parts, wanted = list(map(_part, outputs)), list(map(_part, inputs))
    with _passing():
        found = core(parts, seeds, retain, create, wanted, allow_unused)
    return tuple(
        part if kind is None or part is None else gradient_of(kind, part)
        for kind, part in zip(map(_kind, inputs), found, strict=True)
    )


def record_function(
    core: Callable[..., Any], name: str, rule: Any, *lists: Sequence[Any]
) -> list[Any]:
    """The user's `backward` gets global tensors, and may return its gradients in any layout."""
    inputs, outputs, saved, _ = lists
    if not any(isinstance(value, GlobalTensor) for values in lists for value in values):
        return core(name, rule, *lists)  # type: ignore[no-any-return]
    input_kinds, output_kinds, saved_kinds = ([*map(_kind, x)] for x in (inputs, outputs, saved))

    def incoming(kind: Shard | None, part: Any) -> Any:
        if kind is not None and part is None and rule.__self__._materialize:
            layout = kind.layout.summed()
            return functions.zeros_like(wrap(Shard(kind.meta, kind.meta, layout)))
        return part if kind is None or part is None else gradient_of(kind, part)

    def on_parts(parts: list[Any], needed: list[bool], gradients: list[Any]) -> list[Any]:
        restored = [
            part if kind is None else wrap(Shard(kind.meta, part, kind.layout))
            for kind, part in zip(saved_kinds, parts, strict=True)
        ]
        results = rule(restored, needed, list(map(incoming, output_kinds, gradients)))
        return [
            _local_gradient(f"{name}.backward", kind, result) if is_needed else None
            for kind, result, is_needed in zip(input_kinds, results, needed, strict=False)
        ]

    recorded = core(name, on_parts, *([*map(_part, values)] for values in lists))
    results = []
    for output, part in zip(outputs, recorded, strict=True):
        if not isinstance(output, GlobalTensor):
            results.append(part)
        elif part is output._shard.part:  # it was changed in place
            output._shard.after_write()
            results.append(output)
        else:
            meta = functions.empty_like(output._shard.meta)
            results.append(wrap(Shard(meta, ordered_like(part, meta), output._shard.layout)))
    return results

"""The two ways to run a backward pass."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from surefoot import _C, _checks, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import enable_grad

Tensors = Tensor | Iterable[Tensor]
OptionalTensors = Tensor | Iterable[Tensor | None] | None

#: While a graph records, what it multiplies the gradients of each backward pass by.
loss_scale: ContextVar[Tensor | float | None] = ContextVar("loss_scale", default=None)


def _listed(call: str, name: str, given: OptionalTensors, allow_none: bool = False) -> list[Any]:
    if isinstance(given, Tensor):
        return [given]
    if given is None and allow_none:
        return []
    items = list(given) if isinstance(given, Iterable) else [given]
    for item in items:
        if not isinstance(item, Tensor) and not (allow_none and item is None):
            raise errors.TypeError(f"{call}: {name} must hold tensors, got {type(item).__name__}")
    if not items:
        raise errors.ValueError(f"{call}: {name} must hold at least one tensor")
    return items


def _graph_flags(call: str, retain: bool | None, create: bool) -> tuple[bool, bool]:
    create = _checks.flag(call, "create_graph", create)
    return create if retain is None else _checks.flag(call, "retain_graph", retain), create


def backward(
    tensors: Tensors,
    grad_tensors: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradient of `tensors` to `grad` of each leaf that they depend on, or of `inputs`.

    `grad_tensors` are the gradients of `tensors` themselves, and may be left out for scalars.
    `create_graph` records this pass, for a derivative of higher order.
    """
    outputs = _listed("backward", "tensors", tensors)
    if (scale := loss_scale.get()) is not None:
        token = loss_scale.set(None)  # a pass within this one is scaled already
        try:
            with enable_grad():
                outputs = [output * scale for output in outputs]
            return backward(outputs, grad_tensors, retain_graph, create_graph, inputs=inputs)
        finally:
            loss_scale.reset(token)
    _C._backward(
        outputs,
        _listed("backward", "grad_tensors", grad_tensors, allow_none=True),
        *_graph_flags("backward", retain_graph, create_graph),
        [] if inputs is None else _listed("backward", "inputs", inputs),
    )


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]:
    """Return the gradient of `outputs` for each of `inputs`, and leave every `grad` as it is.

    An input that the outputs do not depend on gets None under `allow_unused`, and zeros under
    `materialize_grads`.
    """
    if is_grads_batched or not only_inputs:
        raise errors.NotImplementedError(
            "grad: is_grads_batched must be False and only_inputs must be True"
        )
    if materialize_grads and allow_unused is False:
        raise errors.ValueError("grad: allow_unused must not be False with materialize_grads")
    wanted = _listed("grad", "inputs", inputs)
    found: tuple[Any, ...] = _C._grad(
        _listed("grad", "outputs", outputs),
        _listed("grad", "grad_outputs", grad_outputs, allow_none=True),
        *_graph_flags("grad", retain_graph, create_graph),
        wanted,
        bool(allow_unused or materialize_grads),
    )
    if not materialize_grads:
        return found
    return tuple(
        functions.zeros_like(tensor, requires_grad=create_graph) if gradient is None else gradient
        for tensor, gradient in zip(wanted, found, strict=True)
    )

"""Ops whose gradient the user writes."""

import functools
from collections.abc import Callable
from typing import Any

from surefoot import _C, _checks, _overrides, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """Carries what `Function.forward` leaves for `Function.backward`, in any attributes too."""

    def __init__(self, function: type["Function"], needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._function = function
        self._saved: tuple[Tensor | None, ...] | None = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True
        self._is_tensor: list[bool] = []
        self._outputs: list[tuple[Any, Any, Any] | None] = []

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`. Writing to one before then is an error."""
        for tensor in tensors:
            if tensor is not None and not isinstance(tensor, Tensor):
                raise _checks.wrong_type("save_for_backward", "tensors", "tensors or None", tensor)
        self._saved = tensors

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        if self._saved is None:
            raise errors.AutogradError("saved_tensors: can be read only in forward and backward")
        return self._saved

    saved_variables = saved_tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep nothing: forward-mode derivatives come from `backward`, so `jvp` is never called."""

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Name the inputs that `forward` has changed in place, and returns."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Name the outputs that have no gradient."""
        self._constant = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros or None for an output with no gradient."""
        self._materialize = value

    def _record(self, args: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
        name = self._function.__name__
        if not all(_among(tensor, args) and _among(tensor, outputs) for tensor in self._dirty):
            raise errors.AutogradError(f"{name}: a dirty tensor must be an input and an output")
        self._is_tensor = [isinstance(arg, Tensor) for arg in args]
        self._outputs = [
            (out.shape, out.dtype, out.device) if isinstance(out, Tensor) else None
            for out in outputs
        ]
        tracked = [None if _among(out, self._constant) else out for out in outputs]
        recorded = _C._record_function(
            name, self._backward, args, tracked, self._saved, self._dirty
        )
        # The graph holds this object, which must not hold tensors that hold the graph.
        self._saved, self._dirty, self._constant = None, (), ()
        return tuple(_in_place_of(old, new) for old, new in zip(outputs, recorded, strict=True))

    def _backward(
        self, saved: list[Tensor | None], needed: list[bool], grads: list[Tensor | None]
    ) -> tuple[Any, ...]:
        if self._materialize:
            grads = [
                functions.zeros(out[0], dtype=out[1], device=out[2])
                if grad is None and out
                else grad
                for grad, out in zip(grads, self._outputs, strict=True)
            ]
        outer = self._saved
        self._saved, self.needs_input_grad = tuple(saved), tuple(needed)
        try:
            returned = self._function.backward(self, *grads)
        finally:
            self._saved = outer
        results = tuple(returned) if isinstance(returned, (tuple, list)) else (returned,)
        name, count = f"{self._function.__name__}.backward", len(needed)
        if len(results) < count or any(extra is not None for extra in results[count:]):
            raise errors.AutogradError(
                f"{name}: must return a gradient for each of {count} inputs, got {len(results)}"
            )
        for place, (result, is_tensor) in enumerate(zip(results, self._is_tensor, strict=False)):
            if result is not None and not (is_tensor and isinstance(result, Tensor)):
                allowed = "a tensor or None" if is_tensor else "None, as that input is no tensor"
                raise errors.TypeError(
                    f"{name}: gradient {place} must be {allowed}, got {type(result).__name__}"
                )
        return results


def _in_place_of(output: Any, recorded: Tensor | None) -> Any:
    if recorded is None:
        return output.detach() if isinstance(output, Tensor) else output
    if _C._overrides_apply() and _overrides.overriders([output]):
        return _overrides.as_class(recorded, type(output))
    return recorded


def _among(value: Any, values: tuple[Any, ...]) -> bool:
    return any(value is other for other in values)


class Function:
    """Subclass it with static `forward(ctx, *args)` and `backward(ctx, *grads)`, and call `apply`.

    With a static `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`.
    """

    setup_context: Callable[..., None] | None = None

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. No history is recorded inside."""
        raise errors.NotImplementedError("Function: a subclass must define forward")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Return a gradient or None for each input, from the gradient of each output."""
        return ctx._function.vjp(ctx, *grad_outputs)

    @staticmethod
    def vjp(ctx: Any, *grad_outputs: Any) -> Any:
        """Another name under which a subclass may define `backward`."""
        raise errors.NotImplementedError(f"{ctx._function.__name__}: backward is not defined")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record `backward` as the gradient of its outputs."""
        recording = functions.is_grad_enabled()
        needs = tuple(recording and isinstance(arg, Tensor) and arg.requires_grad for arg in args)
        ctx = FunctionCtx(cls, needs)
        with no_grad():
            if cls.setup_context is None:
                result = cls.forward(ctx, *args)
            else:
                result = cls.forward(*args)
                cls.setup_context(ctx, args, result)
        if not any(needs):
            return result
        if isinstance(result, tuple):
            return ctx._record(args, result)
        return ctx._record(args, (result,))[0]


class _NoSecondDerivative(Function):
    @staticmethod
    def forward(ctx: Any, count: int, *values: Any) -> Any:
        return values[:count]

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise errors.AutogradError(
            "backward: a once_differentiable function has no second derivative"
        )


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that is not made of differentiable ops: differentiating it raises."""

    @functools.wraps(backward)
    def wrapper(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            returned = backward(ctx, *grads)
        results = returned if isinstance(returned, tuple) else (returned,)
        return _NoSecondDerivative.apply(len(results), *results, *grads, *ctx.saved_tensors)

    return wrapper

"""Calling a module that has hooks."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.autograd import Function
from surefoot.nn.modules import _global_hooks

if TYPE_CHECKING:
    from surefoot.nn.modules.module import Module

_Gradients = tuple[Tensor | None, ...]


def call_with_hooks(module: "Module", args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `module.forward` between its hooks."""
    output = None
    waiting = [*_global_hooks.forward.items(), *module._forward_hooks.items()]

    def run_forward_hook(key: int, hook: Callable[..., Any]) -> Any:
        if key in module._forward_hooks_with_kwargs or key in _global_hooks.forward_with_kwargs:
            return hook(module, args, kwargs, output)
        return hook(module, args, output)

    try:
        for key, hook in [*_global_hooks.forward_pre.items(), *module._forward_pre_hooks.items()]:
            args, kwargs = _run_pre_hook(module, key, hook, args, kwargs)
        backward = None
        own = module._backward_hooks or module._backward_pre_hooks
        if (own or _global_hooks.backward or _global_hooks.backward_pre) and sf.is_grad_enabled():
            backward = _BackwardHooks(module)
            args = backward.watch_inputs(args)
        output = module.forward(*args, **kwargs)
        waiting = [*_global_hooks.forward.items(), *module._forward_hooks.items()]
        while waiting:
            result = run_forward_hook(*waiting.pop(0))
            output = output if result is None else result
        return output if backward is None else backward.watch_output(output)
    except Exception:
        for key, hook in waiting:
            if (
                key in module._forward_hooks_always_called
                or key in _global_hooks.forward_always_called
            ):
                run_forward_hook(key, hook)
        raise


def _run_pre_hook(
    module: "Module", key: int, hook: Callable[..., Any], args: Any, kwargs: Any
) -> tuple[Any, Any]:
    with_kwargs = key in module._forward_pre_hooks_with_kwargs
    result = hook(module, args, kwargs) if with_kwargs else hook(module, args)
    if result is None:
        return args, kwargs
    if not with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not (isinstance(result, tuple) and len(result) == 2):
        raise errors.TypeError(
            f"{type(module).__name__}: a forward pre-hook with kwargs must return None or "
            f"(args, kwargs), got {type(result).__name__}"
        )
    return result


class _Tap(Function):
    """The identity, whose gradients pass through a callback."""

    @staticmethod
    def forward(ctx: Any, callback: Callable[[_Gradients], _Gradients], *tensors: Tensor) -> Any:
        ctx.callback = callback
        return tuple(tensor.clone() for tensor in tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return (None, *ctx.callback(gradients))


def _needs_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _tap(values: tuple[Any, ...], callback: Callable[[_Gradients], _Gradients]) -> tuple[Any, ...]:
    """Route the gradients of `values` through `callback`, which sees None where there is none."""
    places = [place for place, value in enumerate(values) if _needs_gradient(value)]
    if not places:
        return values
    count = len(values)

    def spread(gradients: _Gradients) -> _Gradients:
        by_place = dict(zip(places, gradients, strict=True))
        result = callback(tuple(by_place.get(place) for place in range(count)))
        return tuple(result[place] for place in places)

    tapped = dict(zip(places, _Tap.apply(spread, *(values[p] for p in places)), strict=True))
    return tuple(tapped.get(place, value) for place, value in enumerate(values))


class _BackwardHooks:
    """Runs a module's backward hooks for one call of it."""

    def __init__(self, module: "Module") -> None:
        self._module = module
        self._input_count = 0
        self._inputs_need_gradients = False
        self._grad_output: _Gradients | None = None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._input_count = len(args)
        self._inputs_need_gradients = any(map(_needs_gradient, args))
        return _tap(args, self._after_backward)

    def watch_output(self, output: Any) -> Any:
        if isinstance(output, Tensor):
            return _tap((output,), self._before_backward)[0]
        if not isinstance(output, tuple):
            warnings.warn(
                f"{type(self._module).__name__}: backward hooks are called only if forward returns "
                f"a Tensor or a tuple, got {type(output).__name__}",
                stacklevel=4,
            )
            return output
        return getattr(output, "_make", type(output))(_tap(output, self._before_backward))

    def _before_backward(self, grad_output: _Gradients) -> _Gradients:
        for hook in [
            *_global_hooks.backward_pre.values(),
            *self._module._backward_pre_hooks.values(),
        ]:
            grad_output = self._replace(grad_output, hook(self._module, grad_output))
        self._grad_output = grad_output
        if not self._inputs_need_gradients:
            self._after_backward((None,) * self._input_count)
        return grad_output

    def _after_backward(self, grad_input: _Gradients) -> _Gradients:
        grad_output, self._grad_output = self._grad_output, None
        if grad_output is not None:
            for hook in [*_global_hooks.backward.values(), *self._module._backward_hooks.values()]:
                grad_input = self._replace(grad_input, hook(self._module, grad_input, grad_output))
        return grad_input

    def _replace(self, gradients: _Gradients, result: _Gradients | None) -> _Gradients:
        if result is not None and len(result) != len(gradients):
            raise errors.ValueError(
                f"{type(self._module).__name__}: a backward hook must return None or "
                f"{len(gradients)} gradients, got {len(result)}"
            )
        return gradients if result is None else tuple(result)

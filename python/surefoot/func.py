"""Transforms of functions, and modules as functions of their parameters.

The derivatives are ordinary backward passes, so they nest and combine with `vmap`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot._vmap import _leaves, _rebuilt, vmap
from surefoot.nn.modules.module import Module
from surefoot.nn.utils.stateless import functional_call

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "stack_module_state",
    "vjp",
    "vmap",
]

_Function = Callable[..., Any]
_Argnums = int | tuple[int, ...]


def _tensors(call: str, name: str, tree: Any) -> list[Tensor]:
    with _checks.speaking_as(call):
        return [_checks.instance(call, name, leaf, Tensor) for leaf, _ in _leaves(name, tree, None)]


def _detached(tree: Any) -> Any:
    leaves = (leaf for leaf, _ in _leaves("the result", tree, None))
    return _rebuilt(tree, (leaf.detach() if isinstance(leaf, Tensor) else leaf for leaf in leaves))


def _has_other_sources(outputs: list[Tensor], own: list[Tensor]) -> bool:
    """Whether the history of `outputs` reaches a leaf by any way but through `own`."""
    seen = {tensor.grad_fn for tensor in own}
    waiting = [output.grad_fn for output in outputs if output.requires_grad]
    while waiting:
        node = waiting.pop()
        if node is None or not node.next_functions:
            return True
        if node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions if source is not None]
    return False


class _Trace:
    """One call of a function, recorded so that cotangents can be pulled back through it."""

    def __init__(self, call: str, func: _Function, primals: tuple[Any, ...], has_aux: bool) -> None:
        self.call, self.primals = call, primals
        given = _tensors(call, "each input to differentiate", primals)
        outer = sf.is_grad_enabled()
        with sf.enable_grad():
            with _checks.speaking_as(call):
                sources = [t if t.requires_grad else t.detach().requires_grad_() for t in given]
                self.inputs = [tensor.clone() for tensor in sources]
            result = func(*_rebuilt(primals, iter(self.inputs)))
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise _checks.wrong_type(call, "the result of func", "a pair (output, aux)", result)
        pair: Any = result if has_aux else (result, None)
        self.output = pair[0]
        self.outputs = _tensors(call, "each result of func", self.output)
        # Results keep a history only if something outside this call could use it.
        self.is_nested = outer and (
            any(tensor.requires_grad for tensor in given)
            or _has_other_sources(self.outputs, self.inputs)
        )
        self.value, self.aux = pair if self.is_nested else _detached(pair)

    def pull(self, outputs: list[Tensor], cotangents: list[Tensor]) -> Sequence[Tensor]:
        """Return the gradient for each input."""
        pairs = [pair for pair in zip(outputs, cotangents, strict=True) if pair[0].requires_grad]
        if not pairs or not self.inputs:
            return [sf.zeros_like(tensor) for tensor in self.inputs]
        roots, weights = zip(*pairs, strict=True)
        keep = sf.is_grad_enabled() and (self.is_nested or any(w.requires_grad for w in weights))
        return sf.autograd.grad(roots, self.inputs, weights, True, keep, materialize_grads=True)


def _transform(
    call: str, func: _Function, argnums: _Argnums, has_aux: bool, finish: Callable[..., Any]
) -> _Function:
    """Wrap `func` to give `finish(trace, arrange)`; `arrange` lays out a tensor for each input."""
    if not callable(func):
        raise _checks.wrong_type(call, "func", "callable", func)
    has_aux, is_many = _checks.flag(call, "has_aux", has_aux), isinstance(argnums, tuple)
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    numbers = tuple(_checks.integer(call, "argnums", number) for number in numbers)

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        places = [_checks.position(call, "argnums", number, len(args)) for number in numbers]
        if not places or len(set(places)) < len(places):
            raise errors.ValueError(f"{call}: argnums must name distinct arguments, got {argnums}")

        def partial(*chosen: Any) -> Any:
            by_place = dict(zip(places, chosen, strict=True))
            return func(*(by_place.get(place, arg) for place, arg in enumerate(args)), **kwargs)

        def arrange(tensors: Sequence[Tensor]) -> Any:
            trees = _rebuilt(trace.primals, iter(tensors))
            return trees if is_many else trees[0]

        trace = _Trace(call, partial, tuple(args[place] for place in places), has_aux)
        return finish(trace, arrange)

    return transformed


def _gradient(trace: _Trace) -> Sequence[Tensor]:
    output = _checks.instance(trace.call, "the result of func", trace.output, Tensor)
    if output.dim():
        raise errors.ValueError(
            f"{trace.call}: func must return a 0-d tensor, got shape {tuple(output.shape)}"
        )
    return trace.pull([output], [sf.ones_like(output)])


def grad(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """A function that gives the gradient of the scalar `func` for the arguments `argnums`.

    With `has_aux`, `func` returns `(output, aux)` and the new function `(gradient, aux)`.
    """

    def finish(trace: _Trace, arrange: _Function) -> Any:
        gradient = arrange(_gradient(trace))
        return (gradient, trace.aux) if has_aux else gradient

    return _transform("grad", func, argnums, has_aux, finish)


def grad_and_value(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """Like `grad`, but the new function gives the gradient and then what `func` returns."""

    def finish(trace: _Trace, arrange: _Function) -> Any:
        return arrange(_gradient(trace)), (trace.value, trace.aux) if has_aux else trace.value

    return _transform("grad_and_value", func, argnums, has_aux, finish)


def jacrev(func: _Function, argnums: _Argnums = 0, *, has_aux: bool = False) -> _Function:
    """A function that gives the Jacobian of `func`, by a backward pass for each output element."""

    def blocks(trace: _Trace, output: Tensor) -> list[Tensor]:
        with sf.enable_grad():
            elements = output.reshape(-1).unbind()
        rows = [trace.pull([element], [sf.ones_like(element)]) for element in elements]
        return [
            (sf.stack([row[i] for row in rows]) if rows else input.new_zeros(0)).reshape(
                (*output.shape, *input.shape)
            )
            for i, input in enumerate(trace.inputs)
        ]

    def finish(trace: _Trace, arrange: _Function) -> Any:
        jacobian = _rebuilt(trace.output, (arrange(blocks(trace, out)) for out in trace.outputs))
        return (jacobian, trace.aux) if has_aux else jacobian

    return _transform("jacrev", func, argnums, has_aux, finish)


def jacfwd(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """The same as `jacrev`: the Jacobian is found by backward passes here too."""
    with _checks.speaking_as("jacfwd"):
        return jacrev(func, argnums, has_aux=has_aux)


def hessian(func: _Function, argnums: _Argnums = 0) -> _Function:
    """A function that gives the second derivatives of `func`."""
    with _checks.speaking_as("hessian"):
        return jacrev(jacrev(func, argnums), argnums)


def vjp(func: _Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `func(*primals)`, a map from its cotangents to those of `primals`, and any aux."""
    if not callable(func):
        raise _checks.wrong_type("vjp", "func", "callable", func)
    trace = _Trace("vjp", func, primals, _checks.flag("vjp", "has_aux", has_aux))

    def pull_back(cotangents: Any) -> Any:
        weights = _tensors("vjp", "each cotangent", cotangents)
        wanted, got = ([tuple(t.shape) for t in tensors] for tensors in (trace.outputs, weights))
        if got != wanted:
            raise errors.ValueError(f"vjp: cotangents must have shapes {wanted}, got {got}")
        return _rebuilt(primals, iter(trace.pull(trace.outputs, weights)))

    return (trace.value, pull_back, trace.aux) if has_aux else (trace.value, pull_back)


def jvp(
    func: _Function, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `func(*primals)`, its derivative along `tangents`, and any aux.

    It differentiates a backward pass, which is linear in its cotangents.
    """
    if not callable(func):
        raise _checks.wrong_type("jvp", "func", "callable", func)
    points = _tensors("jvp", "each primal", _checks.instance("jvp", "primals", primals, tuple))
    steps = _tensors("jvp", "each tangent", _checks.instance("jvp", "tangents", tangents, tuple))
    wanted, got = ([tuple(t.shape) for t in tensors] for tensors in (points, steps))
    if got != wanted:
        raise errors.ValueError(f"jvp: tangents must have shapes {wanted}, got {got}")
    trace = _Trace("jvp", func, primals, _checks.flag("jvp", "has_aux", has_aux))
    keep = trace.is_nested or (sf.is_grad_enabled() and any(t.requires_grad for t in steps))
    with sf.enable_grad(), _checks.speaking_as("jvp"):
        weights = [sf.zeros_like(t, requires_grad=t.requires_grad) for t in trace.outputs]
        pulled = zip(trace.pull(trace.outputs, weights), steps, strict=True)
        pairs = [pair for pair in pulled if pair[0].requires_grad]
        slopes = dict.fromkeys(weight for weight in weights if weight.requires_grad and pairs)
        if slopes:
            roots, along = zip(*pairs, strict=True)
            found = sf.autograd.grad(roots, list(slopes), along, True, keep, materialize_grads=True)
            slopes = dict(zip(slopes, found, strict=True))
    pushed = _rebuilt(trace.output, (slopes.get(weight, weight.detach()) for weight in weights))
    return (trace.value, pushed, trace.aux) if has_aux else (trace.value, pushed)


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the parameters and the buffers of like models, stacked for `vmap`."""
    call = "stack_module_state"
    if not isinstance(models, (list, tuple, sf.nn.ModuleList)):
        raise _checks.wrong_type(call, "models", "a sequence of modules", models)
    kinds = {(type(_checks.instance(call, "each model", m, Module)), m.training) for m in models}
    if len(kinds) != 1:
        raise errors.ValueError(
            f"{call}: models must be of exactly one class and mode, got {len(kinds)} kinds"
        )

    def stacked(states: list[dict[str, Tensor]]) -> dict[str, Tensor]:
        if any(state.keys() != states[0].keys() for state in states):
            raise errors.ValueError(f"{call}: models must all have the tensors {list(states[0])}")
        with sf.no_grad(), _checks.speaking_as(call):
            return {
                name: sf.stack([s[name] for s in states]).requires_grad_(first.requires_grad)
                for name, first in states[0].items()
            }

    return (
        stacked([dict(model.named_parameters()) for model in models]),
        stacked([dict(model.named_buffers()) for model in models]),
    )

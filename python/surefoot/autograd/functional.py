"""Derivatives of a function of tensors: Jacobians, Hessians and their products with vectors.

`inputs`, `v` and the function's result are each a tensor or a tuple of tensors, and the answers are
nested likewise. `create_graph` makes the answers differentiable. `strict` refuses an output that
does not depend on an input, where the derivative would otherwise be zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd._passes import grad
from surefoot.autograd.grad_mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Function = Callable[..., Any]
_Tensors = Tensor | tuple[Tensor, ...]


class _Call:
    """One evaluation of the user's function, on inputs that record their history."""

    def __init__(
        self, name: str, func: _Function, inputs: _Tensors, create_graph: bool, strict: bool
    ) -> None:
        self.name = name
        if not callable(func):
            raise _checks.wrong_type(name, "func", "callable", func)
        self.create_graph = _checks.flag(name, "create_graph", create_graph)
        self.strict = _checks.flag(name, "strict", strict)
        self.inputs = [self._tracked(tensor) for tensor in self.listed("inputs", inputs)]
        result = func(*self.inputs)
        self.outputs = self.listed("the result of func", result)
        self.many_inputs, self.many_outputs = isinstance(inputs, tuple), isinstance(result, tuple)

    def _tracked(self, tensor: Tensor) -> Tensor:
        if not (tensor.is_floating_point() or tensor.is_complex()):
            raise errors.TypeError(
                f"{self.name}: inputs must have a floating-point or complex dtype, "
                f"got {tensor.dtype}"
            )
        # A view, so that a tensor given twice counts as two inputs.
        if self.create_graph and tensor.requires_grad:
            return tensor.view_as(tensor)
        return tensor.detach().requires_grad_()

    def listed(self, what: str, value: Any) -> list[Tensor]:
        items = list(value) if isinstance(value, tuple) else [value]
        for item in items or [value]:
            if not isinstance(item, Tensor):
                raise _checks.wrong_type(self.name, what, "a tensor or a tuple of tensors", item)
        return items

    def vector(self, v: _Tensors | None, like: Sequence[Tensor]) -> list[Tensor]:
        shapes = [tuple(tensor.shape) for tensor in like]
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise errors.ValueError(f"{self.name}: v must be given, with shapes {shapes}")
            return [functions.ones_like(like[0])]
        parts = self.listed("v", v)
        if (got := [tuple(part.shape) for part in parts]) != shapes:
            raise errors.ValueError(f"{self.name}: v must have shapes {shapes}, got {got}")
        return parts

    def pull(
        self,
        outputs: Sequence[Tensor],
        inputs: Sequence[Tensor],
        weights: Sequence[Tensor],
        graph: bool,
    ) -> list[Tensor]:
        """Return the product of `weights` with the Jacobian."""
        live = [(y, w) for y, w in zip(outputs, weights, strict=True) if y.requires_grad]
        found: Sequence[Tensor | None] = [None] * len(inputs)
        if live:
            ys, ws = zip(*live, strict=True)
            with _checks.speaking_as(self.name):
                found = grad(ys, inputs, ws, True, graph, allow_unused=True)
        if self.strict and (len(live) < len(outputs) or any(part is None for part in found)):
            raise errors.AutogradError(
                f"{self.name}: with strict=True the result of func, and each derivative taken of "
                "it, must depend on every input; strict=False gives zeros where it does not"
            )
        return [
            functions.zeros_like(x, requires_grad=graph and not self.strict)
            if part is None
            else part
            for x, part in zip(inputs, found, strict=True)
        ]

    def push(self, outputs: Sequence[Tensor], v: Sequence[Tensor]) -> list[Tensor]:
        """Return the product of the Jacobian with `v`: `pull` is linear, and this its transpose."""
        dummies = [
            functions.zeros_like(
                y, dtype=y.dtype if y.requires_grad else (y * 1.0).dtype, requires_grad=True
            )
            for y in outputs
        ]
        return self.pull(
            self.pull(outputs, self.inputs, dummies, True), dummies, v, self.create_graph
        )

    def gradient(self) -> list[Tensor]:
        if self.many_outputs or self.outputs[0].numel() != 1:
            got = "a tuple" if self.many_outputs else f"shape {tuple(self.outputs[0].shape)}"
            raise errors.ValueError(
                f"{self.name}: func must return a tensor of one element, got {got}"
            )
        return self.pull(self.outputs, self.inputs, self.vector(None, self.outputs), True)

    def blocks(self, output: Tensor) -> Any:
        """Return the Jacobian of `output` for each input."""
        rows = []
        for place in range(output.numel()):
            unit = output.new_zeros(output.numel())
            unit[place] = 1
            rows.append(
                self.pull([output], self.inputs, [unit.view(output.shape)], self.create_graph)
            )
        blocks = [
            (functions.stack([row[i] for row in rows]) if rows else x.new_zeros(0)).reshape(
                (*output.shape, *x.shape)
            )
            for i, x in enumerate(self.inputs)
        ]
        return self.packed(blocks, self.many_inputs)

    def packed(self, tensors: Sequence[Tensor], many: bool) -> Any:
        parts = tuple(tensor if self.create_graph else tensor.detach() for tensor in tensors)
        return parts if many else parts[0]

    def answer(self, product: Sequence[Tensor], many: bool) -> tuple[Any, Any]:
        return self.packed(self.outputs, self.many_outputs), self.packed(product, many)


def vjp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and the product of `v` with its Jacobian."""
    with enable_grad():
        call = _Call("vjp", func, inputs, create_graph, strict)
        product = call.pull(call.outputs, call.inputs, call.vector(v, call.outputs), create_graph)
    return call.answer(product, call.many_inputs)


def jvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and the product of its Jacobian with `v`."""
    with enable_grad():
        call = _Call("jvp", func, inputs, create_graph, strict)
        product = call.push(call.outputs, call.vector(v, call.inputs))
    return call.answer(product, call.many_outputs)


def vhp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return the one number `func(*inputs)` and the product of `v` with its Hessian."""
    with enable_grad():
        call = _Call("vhp", func, inputs, create_graph, strict)
        product = call.pull(call.gradient(), call.inputs, call.vector(v, call.inputs), create_graph)
    return call.answer(product, call.many_inputs)


def hvp(
    func: _Function,
    inputs: _Tensors,
    v: _Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """Return the one number `func(*inputs)` and the product of its Hessian with `v`."""
    with enable_grad():
        call = _Call("hvp", func, inputs, create_graph, strict)
        product = call.push(call.gradient(), call.vector(v, call.inputs))
    return call.answer(product, call.many_inputs)


def _check_hints(name: str, vectorize: bool, argument: str, strategy: str) -> None:
    _checks.flag(name, "vectorize", vectorize)
    _checks.choice(name, argument, strategy, ("reverse-mode", "forward-mode"))


def jacobian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return the derivative of each output by each input, of shape `output.shape + input.shape`.

    `vectorize` and `strategy` are speed hints: each row always takes one backward pass.
    """
    _check_hints("jacobian", vectorize, "strategy", strategy)
    with enable_grad():
        call = _Call("jacobian", func, inputs, create_graph, strict)
        blocks = tuple(map(call.blocks, call.outputs))
    return blocks if call.many_outputs else blocks[0]


def hessian(
    func: _Function,
    inputs: _Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the second derivative of the one number `func(*inputs)` by each pair of inputs.

    `vectorize` and `outer_jacobian_strategy` are speed hints, as in `jacobian`.
    """
    _check_hints("hessian", vectorize, "outer_jacobian_strategy", outer_jacobian_strategy)
    with enable_grad():
        call = _Call("hessian", func, inputs, create_graph, strict)
        blocks = tuple(map(call.blocks, call.gradient()))
    return blocks if call.many_inputs else blocks[0]

"""Checks of gradients against finite differences."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd._passes import grad
from surefoot.autograd.function import Function
from surefoot.autograd.grad_mode import enable_grad

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]

_Function = Callable[..., Any]


class GradcheckError(errors.AutogradError):
    """A gradient disagrees with finite differences."""


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (tuple, list)) else [value]


def _is_inexact(value: object) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def _real(tensor: Tensor) -> Tensor:
    return functions.view_as_real(tensor) if tensor.is_complex() else tensor


def _flat(tensor: Tensor) -> Tensor:
    """A copy as real numbers in float64; a complex number is two of them."""
    return _real(tensor.detach()).reshape(-1).double().clone()


def _elements(tensor: Tensor) -> Iterator[Tensor]:
    """Yield a view of each real number, through which a write goes unnoticed by autograd."""
    data = _real(tensor.detach()).data
    return (data[index] for index in itertools.product(*map(range, data.shape)))


def _matrix(rows: list[Tensor], width: int) -> Tensor:
    return functions.stack(rows) if rows else functions.zeros(0, width, dtype=_types.float64)


def _numerical(evaluate: Callable[[], list[Tensor]], x: Tensor, eps: float, width: int) -> Tensor:
    """Return a row for each element of `x`: the change in all the outputs."""
    rows = []
    for element in _elements(x):
        before, sides = element.clone(), []
        try:
            for change in (eps, -eps):
                element.copy_(before + change)
                sides.append(functions.cat([_flat(y) for y in evaluate()]))
        finally:
            element.copy_(before)
        rows.append((sides[0] - sides[1]) / (2 * eps))
    return _matrix(rows, width)


def _analytical(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    """Return for each input a row for each element of `y`."""
    rows, unit = [], y.new_zeros(y.shape)
    for element in _elements(unit):
        element.fill_(1)
        rows.append([_flat(part) for part in _pull(y, xs, unit.clone())])
        element.fill_(0)
    return [_matrix([row[i] for row in rows], _real(x).numel()) for i, x in enumerate(xs)]


def _pull(y: Tensor, xs: list[Tensor], weights: Tensor) -> Sequence[Tensor]:
    if not y.requires_grad:
        return [functions.zeros_like(x) for x in xs]
    return grad(y, xs, weights, retain_graph=True, materialize_grads=True)


class _NoGradient(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> None:
        return None


def _check_absent_gradient(call: str, y: Tensor, xs: list[Tensor]) -> None:
    try:
        parts = _pull(_NoGradient.apply(y), xs, functions.ones_like(y))
    except (TypeError, AttributeError, RuntimeError) as error:
        raise GradcheckError(
            f"{call}: backward must accept None for the gradient of an output; "
            "check_undefined_grad=False turns this check off"
        ) from error
    if any(part.ne(0).any() for part in parts):
        raise GradcheckError(f"{call}: backward must give zeros or None when it is given None")


def _arguments(call: str, func: _Function, inputs: Any) -> list[Any]:
    if not callable(func):
        raise _checks.wrong_type(call, "func", "callable", func)
    args = _listed(inputs)
    if not any(isinstance(x, Tensor) and x.requires_grad for x in args):
        raise errors.ValueError(f"{call}: at least one of inputs must require a gradient")
    return args


def _compare(
    call: str,
    func: _Function,
    args: list[Any],
    eps: float,
    atol: float,
    rtol: float,
    nondet_tol: float,
    check_undefined: bool,
) -> None:
    places = [i for i, x in enumerate(args) if isinstance(x, Tensor) and x.requires_grad]
    xs = [args[place] for place in places]
    for place, x in zip(places, xs, strict=True):
        if x.dtype not in (_types.float64, _types.complex128):
            message = f"{call}: input {place} is {x.dtype}; the check needs double precision"
            warnings.warn(message, stacklevel=4)
        if any(size > 1 and not step for size, step in zip(x.shape, x.stride(), strict=True)):
            raise errors.ValueError(f"{call}: input {place} must not be expanded; pass a clone")
    results = _listed(func(*args))
    kept = [i for i, y in enumerate(results) if _is_inexact(y) and y.requires_grad]
    # If no output has a gradient, then none may change.
    kept = kept or [i for i, y in enumerate(results) if _is_inexact(y)]
    if not kept:
        return

    def evaluate() -> list[Tensor]:
        outputs = _listed(func(*args))
        return [outputs[i] for i in kept]

    ys = [results[i] for i in kept]
    sizes = [_real(y).numel() for y in ys]
    analytical = [(_analytical(y, xs), _analytical(y, xs)) for y in ys]
    for i, (place, x) in enumerate(zip(places, xs, strict=True)):
        numerical = _numerical(evaluate, x, eps, sum(sizes)).split(sizes, 1)
        for output, expected, (first, second) in zip(kept, numerical, analytical, strict=True):
            if not functions.allclose(first[i].T, expected, rtol, atol):
                raise GradcheckError(
                    f"{call}: Jacobian mismatch for output {output} with respect to input {place},"
                    f"\nnumerical: {expected}\nanalytical: {first[i].T}"
                )
            if not functions.allclose(first[i], second[i], 0.0, nondet_tol):
                raise GradcheckError(
                    f"{call}: backward is not reentrant: two passes differ by more than "
                    f"nondet_tol={nondet_tol} for output {output} and input {place}"
                )
    for y in ys:
        if any(part.ne(0).any() for part in _pull(y, xs, functions.zeros_like(y))):
            raise GradcheckError(f"{call}: backward not multiplied by grad_output")
        if check_undefined:
            _check_absent_gradient(call, y, xs)


def _passes(
    call: str,
    func: _Function,
    args: list[Any],
    limits: dict[str, float],
    unsupported: dict[str, Any],
    check_undefined: bool,
    raise_exception: bool,
) -> bool:
    for name, wanted in unsupported.items():
        if _checks.flag(call, name, wanted):
            raise errors.NotImplementedError(f"{call}: {name} is not supported")
    eps, atol, rtol, nondet_tol = (_checks.number(call, *item) for item in limits.items())
    if not eps:
        raise errors.ValueError(f"{call}: eps must be above 0, got {eps}")
    try:
        with enable_grad():
            _compare(call, func, args, eps, atol, rtol, nondet_tol, check_undefined)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradcheck(
    func: _Function,
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Return True if the gradients of `func(*inputs)` match central differences of step `eps`.

    Otherwise raise `GradcheckError`, or return False. The inputs that require a gradient should be
    in double precision. The whole Jacobian is compared, whatever the speed hint `fast_mode`. A
    gradient always has its input's dtype and no tensor is sparse, so `check_grad_dtypes` and
    `masked` make no difference. Forward mode and batched gradients are not supported.
    """
    unsupported = {
        "check_batched_grad=True": check_batched_grad,
        "check_batched_forward_grad=True": check_batched_forward_grad,
        "check_forward_ad=True": check_forward_ad,
        "check_backward_ad=False": not check_backward_ad,
    }
    args = _arguments("gradcheck", func, inputs)
    limits = {"eps": eps, "atol": atol, "rtol": rtol, "nondet_tol": nondet_tol}
    return _passes(
        "gradcheck", func, args, limits, unsupported, check_undefined_grad, raise_exception
    )


def _random_like(y: Tensor, generator: _C.Generator, spread: bool) -> Tensor:
    values = functions.rand((*y.shape, 2), dtype=y.dtype, device=y.device, generator=generator)
    values = (2 * values - 1)[..., 0]
    return (values if spread else values.contiguous()).detach().requires_grad_()


def gradgradcheck(
    func: _Function,
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """Run `gradcheck` on the gradient of `func`, weighted by `grad_outputs` (random by default)."""
    call = "gradgradcheck"
    args = _arguments(call, func, inputs)

    def outputs() -> list[Tensor]:
        return [y for y in _listed(func(*args)) if isinstance(y, Tensor) and y.requires_grad]

    def gradient(*_: Any) -> tuple[Tensor, ...]:
        xs = [x for x in args if isinstance(x, Tensor) and x.requires_grad]
        found = (
            grad(outputs(), xs, weights, create_graph=True, allow_unused=True) if weights else ()
        )
        return tuple(part for part in found if part is not None)

    if grad_outputs is None:
        generator = _C.Generator().manual_seed(0)
        with enable_grad():
            weights = [_random_like(y, generator, gen_non_contig_grad_outputs) for y in outputs()]
    else:
        weights = _listed(grad_outputs)
    unsupported = {
        "check_batched_grad=True": check_batched_grad,
        "check_fwd_over_rev=True": check_fwd_over_rev,
        "check_rev_over_rev=False": not check_rev_over_rev,
    }
    limits = {"eps": eps, "atol": atol, "rtol": rtol, "nondet_tol": nondet_tol}
    return _passes(
        call, gradient, args + weights, limits, unsupported, check_undefined_grad, raise_exception
    )

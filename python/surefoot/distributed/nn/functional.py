"""Collectives that return their results, with gradients of any order.

The gradients are those of the sum of all ranks' losses. Every rank must run the backward pass.
"""

from collections.abc import Callable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot import distributed as dist
from surefoot.autograd import Function
from surefoot.distributed import ProcessGroup, ReduceOp, _calls, _groups

__all__ = [
    "all_gather",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "broadcast",
    "gather",
    "reduce",
    "reduce_scatter",
    "scatter",
]

_Group = ProcessGroup | None
_Map = Callable[..., Sequence[Tensor]]


class _Linear(Function):
    """A linear map across ranks, whose gradient is its adjoint."""

    @staticmethod
    def forward(ctx: Any, apply: _Map, adjoint: _Map, *inputs: Tensor) -> tuple[Tensor, ...]:
        ctx.maps = adjoint, apply
        return tuple(apply(*inputs))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *_Linear.apply(*ctx.maps, *gradients)


class _Exactly(Function):
    """One tensor's values with another's gradient."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, history: Tensor) -> Tensor:
        return values.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, gradient


def _linear(apply: _Map, adjoint: _Map, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(_Linear.apply(apply, adjoint, *inputs))


def _size(call: str, group: _Group) -> int:
    if (found := _groups.resolve(call, group)) is None:
        raise errors.ValueError(f"{call}: group must be one that this rank is in")
    return found.size()


def _copy(tensor: Any) -> Any:
    """What is no tensor is left for the collective to refuse, on all ranks."""
    return tensor.detach().clone() if isinstance(tensor, Tensor) else tensor


def _check(call: str, group: _Group, check: Callable[[_calls.Call], object]) -> None:
    """If `check` fails on this rank alone, the others raise too, and do not wait for it."""
    if found := _groups.resolve(call, group):
        try:
            check(_calls.Call(call, found))
        except errors.Error as error:
            _calls.refuse(call, found, error)
            raise


def _listed(call: str, name: str, tensors: Any, group: _Group) -> list[Tensor]:
    _check(call, group, lambda this: this.tensors(name, tensors))
    return list(tensors)


def _maker(tensors: Sequence[Any]) -> Callable[[], list[Tensor]]:
    """Gives new tensors like these, without keeping these alive."""
    if not all(isinstance(each, Tensor) for each in tensors):
        return lambda: list(tensors)
    forms = [(each.shape, each.dtype, each.device) for each in tensors]
    return lambda: [sf.empty(shape, dtype=dtype, device=device) for shape, dtype, device in forms]


def _only_on(rank: int, tensor: Tensor) -> Tensor:
    return tensor if dist.get_rank() == rank else sf.zeros_like(tensor)


def _require_linear(call: str, op: ReduceOp, inputs: Sequence[Any], group: _Group) -> None:
    def check(_: object) -> None:
        is_recorded = any(getattr(each, "requires_grad", False) for each in inputs)
        is_linear = _checks.instance(call, "op", op, ReduceOp) in (ReduceOp.SUM, ReduceOp.AVG)
        if is_recorded and sf.is_grad_enabled() and not is_linear:
            raise errors.NotImplementedError(
                f"{call}: op must be SUM or AVG for a tensor that requires grad, got {op.name}"
            )

    _check(call, group, check)


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: _Group = None) -> Tensor:
    """The ranks' tensors combined. For `MIN` and `MAX`, ranks that tie share the gradient."""
    _size("all_reduce", group)

    def apply(value: Tensor) -> list[Tensor]:
        dist.all_reduce(result := _copy(value), op, group)
        return [result]

    if (op is ReduceOp.MIN or op is ReduceOp.MAX) and getattr(tensor, "requires_grad", False):
        best = apply(tensor)[0]
        is_best = (tensor == best).to(tensor.dtype)
        share = is_best / all_reduce(is_best, group=group).clamp(min=1)
        result: Tensor = _Exactly.apply(best, all_reduce(tensor * share, group=group))
        return result
    _require_linear("all_reduce", op, [tensor], group)
    return _linear(apply, apply, [tensor])[0]


def broadcast(tensor: Tensor, src: int, group: _Group = None) -> Tensor:
    """The tensor of rank `src`."""
    _size("broadcast", group)

    def apply(value: Tensor) -> list[Tensor]:
        dist.broadcast(result := _copy(value), src, group)
        return [result]

    def adjoint(gradient: Tensor) -> list[Tensor]:
        dist.reduce(result := _copy(gradient), src, group=group)
        return [_only_on(src, result)]

    return _linear(apply, adjoint, [tensor])[0]


def reduce(tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: _Group = None) -> Tensor:
    """The ranks' tensors combined on rank `dst`, and zeros on the others."""
    size = _size("reduce", group)
    _require_linear("reduce", op, [tensor], group)

    def apply(value: Tensor) -> list[Tensor]:
        dist.reduce(result := _copy(value), dst, op, group)
        return [_only_on(dst, result)]

    def adjoint(gradient: Tensor) -> list[Tensor]:
        dist.broadcast(result := _copy(gradient), dst, group)
        return [result / size if op is ReduceOp.AVG else result]

    return _linear(apply, adjoint, [tensor])[0]


def _gathering(root: int, group: _Group, size: int) -> tuple[_Map, _Map]:
    """`gather` and `scatter`, each of which is the other's adjoint."""

    def collect(value: Tensor) -> list[Tensor]:
        results = _maker([value] * size)()
        dist.gather(value, results if dist.get_rank() == root else None, root, group)
        return [_only_on(root, each) for each in results]

    def deal(*values: Tensor) -> list[Tensor]:
        result = _maker(values[:1])()
        dist.scatter(result[0], list(values) if dist.get_rank() == root else None, root, group)
        return result

    return collect, deal


def gather(tensor: Tensor, dst: int = 0, group: _Group = None) -> tuple[Tensor, ...]:
    """Each rank's tensor on rank `dst`, and zeros on the others."""
    _check("gather", group, lambda this: this.member("dst", dst, None))
    return _linear(*_gathering(dst, group, _size("gather", group)), [tensor])


def scatter(tensors: Sequence[Tensor], src: int = 0, group: _Group = None) -> Tensor:
    """The `tensors[i]` of rank `src`, on rank i. Every rank gives tensors of those shapes."""
    size, inputs = _size("scatter", group), _listed("scatter", "tensors", tensors, group)
    _check("scatter", group, lambda this: this.member("src", src, None))
    collect, deal = _gathering(src, group, size)
    return _linear(deal, collect, inputs)[0]


def _spreading(
    wholes: Sequence[Tensor], part: Tensor, op: ReduceOp, group: _Group
) -> tuple[_Map, _Map]:
    """`all_gather` and `reduce_scatter`, each of which is the other's adjoint."""
    new_wholes, new_part = _maker(wholes), _maker([part])

    def collect(value: Tensor) -> list[Tensor]:
        dist.all_gather(results := new_wholes(), value, group)
        return [each / len(results) for each in results] if op is ReduceOp.AVG else results

    def combine(*values: Tensor) -> list[Tensor]:
        result = new_part()
        dist.reduce_scatter(result[0], list(values), op, group)
        return result

    return collect, combine


def all_gather(tensor: Tensor, group: _Group = None) -> tuple[Tensor, ...]:
    """Each rank's tensor."""
    wholes = [tensor] * _size("all_gather", group)
    return _linear(*_spreading(wholes, tensor, ReduceOp.SUM, group), [tensor])


def reduce_scatter(
    output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM, group: _Group = None
) -> Tensor:
    """The ranks' `input_list[i]` combined, on rank i. It is written to `output` too."""
    _size("reduce_scatter", group)
    inputs = _listed("reduce_scatter", "input_list", input_list, group)
    _require_linear("reduce_scatter", op, inputs, group)
    collect, combine = _spreading(inputs, output, op, group)
    return _into([output], _linear(combine, collect, inputs))[0]


def _into(outputs: Sequence[Tensor], results: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(output.copy_(result) for output, result in zip(outputs, results, strict=True))


def all_to_all(
    output_tensor_list: Sequence[Tensor], input_tensor_list: Sequence[Tensor], group: _Group = None
) -> tuple[Tensor, ...]:
    """`distributed.all_to_all`, which returns its outputs."""
    _size("all_to_all", group)
    outputs = _listed("all_to_all", "output_tensor_list", output_tensor_list, group)
    inputs = _listed("all_to_all", "input_tensor_list", input_tensor_list, group)

    def towards(targets: Sequence[Tensor]) -> _Map:
        new = _maker(targets)

        def apply(*values: Tensor) -> list[Tensor]:
            dist.all_to_all(results := new(), list(values), group)
            return results

        return apply

    return _into(outputs, _linear(towards(outputs), towards(inputs), inputs))


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: _Group = None,
) -> Tensor:
    """`distributed.all_to_all_single`, which returns its output."""
    _size("all_to_all_single", group)

    def towards(target: Tensor, *splits: Any) -> _Map:
        new = _maker([target])

        def apply(value: Tensor) -> list[Tensor]:
            result = new()
            dist.all_to_all_single(result[0], value, splits[0], splits[1], group)
            return result

        return apply

    forwards = towards(output, output_split_sizes, input_split_sizes)
    backwards = towards(input, input_split_sizes, output_split_sizes)
    return _into([output], _linear(forwards, backwards, [input]))[0]

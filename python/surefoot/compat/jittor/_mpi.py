"""Jittor's names for a job of several processes. The first collective connects the ranks."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks, _launch, errors
from surefoot import distributed as dist
from surefoot.compat.jittor._var import AnyFunction, Var, attach, op
from surefoot.distributed import _buckets
from surefoot.distributed._calls import speaking_as

PLACE = _launch.place()
_BUCKET_BYTES = 4 << 20


class Mpi:
    """`jt.mpi`. While its state is off, the process behaves as if it were alone."""

    def __init__(self) -> None:
        self._is_on = PLACE is not None
        self.ops = self

    def get_state(self) -> int:
        """Whether the ranks communicate."""
        return int(self._is_on)

    def set_state(self, enable: bool) -> None:
        """Choose whether the ranks communicate."""
        self._is_on = _checks.flag("set_state", "enable", enable) and PLACE is not None

    def world_size(self) -> int:
        """The number of ranks."""
        return PLACE.size if PLACE and self._is_on else 1

    def world_rank(self) -> int:
        """This process's rank."""
        return PLACE.rank if PLACE and self._is_on else 0

    def local_rank(self) -> int:
        """Its rank among those of its machine."""
        return PLACE.local_rank if PLACE and self._is_on else 0

    def mpi_barrier(self) -> None:
        """Return when every rank has called it."""
        if (everyone := group()) is not None:
            with speaking_as("mpi_barrier"):
                dist.barrier(everyone)

    def broadcast(self, args: Any, root: int) -> None:
        """Overwrite a NumPy array with that of rank `root`."""
        _checks.instance("broadcast", "args", args, np.ndarray)
        with _checks.speaking_as("broadcast"):
            tensor = sf.from_numpy(args)
        if (everyone := group()) is not None:
            dist.broadcast(tensor, _root("broadcast", root), everyone)

    def var_broadcast(self, x: Var, root: int = 0) -> None:
        """`mpi_broadcast` in place, without a gradient."""
        _checks.instance("var_broadcast", "x", x, Var).update(mpi_broadcast(x, root))

    def var_reduce(self, x: Var, root: int = 0) -> None:
        """Give `x` on rank `root` the sum over the ranks, without a gradient."""
        total = mpi_reduce(_checks.instance("var_reduce", "x", x, Var), "add", root)
        if self.world_rank() == root:
            x.update(total)

    def var_all_reduce(self, x: Var) -> None:
        """`mpi_all_reduce` in place, without a gradient."""
        _checks.instance("var_all_reduce", "x", x, Var).update(mpi_all_reduce(x))


mpi = Mpi()


def group() -> Any:
    """The group of all ranks, or None if there is no other to communicate with."""
    return dist._ensure_default_group() if mpi.world_size() > 1 else None


def _root(call: str, root: int) -> int:
    root = _checks.integer(call, "root", root, 0)
    if mpi.get_state() and root >= mpi.world_size():
        raise errors.ValueError(f"{call}: root must be in [0, {mpi.world_size()}), got {root}")
    return root


class _Exchange(sf.autograd.Function):
    """A broadcast and a reduction are each other's gradient, and an all-reduce is its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kind: str, root: int, everyone: Any) -> Tensor:
        adjoint = {"broadcast": "reduce", "reduce": "broadcast"}.get(kind, kind)
        ctx.arguments, result = (adjoint, root, everyone), x.clone()
        if kind == "all_reduce":
            dist.all_reduce(result, group=everyone)
        elif kind == "broadcast":
            dist.broadcast(result, root, everyone)
        else:
            dist.reduce(result, root, group=everyone)
            if dist.get_rank(everyone) != root:
                result.zero_()
        return result

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return _Exchange.apply(grads[0], *ctx.arguments), None, None, None


def _exchanged(x: Tensor, kind: str, combine: str, root: int) -> Any:
    _checks.choice("", "op", str(combine), ("add", "mean"))
    root = _root("", root)
    if (everyone := group()) is None:
        return x
    result = _Exchange.apply(x, kind, root, everyone)
    return result / mpi.world_size() if str(combine) == "mean" else result


def _collective(function: AnyFunction) -> AnyFunction:
    made = attach(op(function))
    setattr(Mpi, function.__name__, staticmethod(made))
    return made


@_collective
def mpi_all_reduce(x: Tensor, op: str = "add") -> Any:
    """The sum of `x` over the ranks, or its mean if `op` is 'mean'."""
    return _exchanged(x, "all_reduce", op, 0)


@_collective
def mpi_reduce(x: Tensor, op: str = "add", root: int = 0) -> Any:
    """`mpi_all_reduce` on rank `root`, and zeros on the others."""
    return _exchanged(x, "reduce", op, root)


@_collective
def mpi_broadcast(x: Tensor, root: int = 0) -> Any:
    """The `x` of rank `root`."""
    return _exchanged(x, "broadcast", "add", root)


def averaged(call: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return the mean of each over the ranks, in few messages."""
    results = list(tensors)
    if (everyone := group()) is None:
        return results
    sent = []
    with sf.no_grad():
        for numbers in _buckets.plan_buckets(tensors, range(len(tensors)), [_BUCKET_BYTES]):
            vector = _buckets.pack([tensors[number] for number in numbers])
            work = _buckets.start_all_reduce(call, vector, dist.ReduceOp.AVG, everyone, "gradients")
            sent.append((numbers, vector, work))
        for numbers, vector, work in sent:
            work.wait()
            means = _buckets.unpack(vector, [tensors[number].shape for number in numbers])
            for number, mean in zip(numbers, means, strict=True):
                results[number] = mean
    return results


def broadcast_vars(call: str, variables: Sequence[Var], root: int) -> None:
    """Give the Vars the values that they have on rank `root`."""
    root = _root(call, root)
    if (everyone := group()) is None:
        return
    tensors = [var._tensor.detach().clone() for var in variables]
    with speaking_as(call):
        _buckets.broadcast_all(tensors, root, everyone)
    for var, tensor in zip(variables, tensors, strict=True):
        # It keeps its place in graphs that have yet to go backward.
        var._tensor.data, var._lent, var._taken_from = tensor, None, None


def share_of(batch: Sequence[int], is_full: bool) -> Sequence[int]:
    """This rank's part of a batch. Parts overlap where one would be empty, or in a short batch."""
    length = -(-len(batch) // mpi.world_size())
    start = length * mpi.world_rank()
    if start >= len(batch) or not is_full:
        start = min(start, len(batch) - length)
    return batch[start : start + length]


def single_process_scope(rank: int = 0) -> Callable[[AnyFunction], AnyFunction]:
    """Decorates a function to run on `rank` alone, as if there were no others, which get None."""
    rank = _checks.integer("single_process_scope", "rank", rank, 0)
    if PLACE is not None and rank >= PLACE.size:
        raise errors.ValueError(
            f"single_process_scope: rank must be in [0, {PLACE.size}), got {rank}"
        )

    def decorate(func: AnyFunction) -> AnyFunction:
        if not callable(func):
            raise _checks.wrong_type("single_process_scope", "func", "callable", func)

        @functools.wraps(func)
        def alone(*args: Any, **kwargs: Any) -> Any:
            was_on = bool(mpi.get_state())
            if was_on and mpi.world_rank() != rank:
                return None
            mpi.set_state(False)
            try:
                return func(*args, **kwargs)
            finally:
                mpi.set_state(was_on)

        return alone

    return decorate

"""Collectives on local tensors over all ranks of the job, with OneFlow's signatures."""

from collections.abc import Callable, Sequence
from typing import Any

from surefoot import _checks, _types, distributed, errors
from surefoot._C import functions
from surefoot._tensor import Tensor

__all__ = [
    "all_gather",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all",
    "barrier",
    "broadcast",
    "gather",
    "recv",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_tensor",
    "scatter",
    "send",
]


def _run(collective: Callable[..., Any], *args: Any) -> None:
    for value in args:
        for item in value if isinstance(value, (list, tuple)) else (value,):
            if isinstance(item, Tensor) and item.is_global:
                raise errors.TypeError(
                    f"{collective.__name__}: the tensors must be local, got a global one; "
                    "use to_global() to change its layout"
                )
    distributed._ensure_default_group()
    collective(*args)


def _only_on(call: str, name: str, rank: int, tensors: Any) -> Any:
    """OneFlow's scripts give every rank the list that only one uses."""
    own = distributed._ensure_default_group().rank()
    return tensors if own == _checks.integer(call, name, rank) else None


def all_reduce(tensor: Tensor) -> None:
    """Replace `tensor` by its sum over the ranks."""
    _run(distributed.all_reduce, tensor)


def all_gather(tensor_list: list[Tensor], tensor: Tensor) -> None:
    """Fill each of `tensor_list` with the `tensor` of that rank."""
    _run(distributed.all_gather, tensor_list, tensor)


def all_gather_into_tensor(output_tensor: Tensor, input_tensor: Tensor) -> None:
    """Fill `output_tensor` with the inputs of all ranks, joined along the first dimension."""
    _run(distributed.all_gather_into_tensor, output_tensor, input_tensor)


def broadcast(tensor: Tensor, src: int) -> None:
    """Replace `tensor` by that of rank `src`."""
    _run(distributed.broadcast, tensor, src)


def scatter(tensor: Tensor, scatter_list: list[Tensor] | None = None, src: int = 0) -> None:
    """Fill `tensor` with this rank's entry of the `scatter_list` of rank `src`."""
    _run(distributed.scatter, tensor, _only_on("scatter", "src", src, scatter_list), src)


def reduce(tensor: Tensor, dst: int) -> None:
    """On rank `dst`, replace `tensor` by its sum over the ranks."""
    _run(distributed.reduce, tensor, dst)


def gather(tensor: Tensor, gather_list: list[Tensor] | None = None, dst: int = 0) -> None:
    """On rank `dst`, fill each of `gather_list` with the `tensor` of that rank."""
    _run(distributed.gather, tensor, _only_on("gather", "dst", dst, gather_list), dst)


def all_to_all(output_tensor_list: list[Tensor], input_tensor_list: list[Tensor]) -> None:
    """Send each rank its entry of the inputs, and fill its entry of the outputs from it."""
    _run(distributed.all_to_all, output_tensor_list, input_tensor_list)


def reduce_scatter(output: Tensor, input_list: list[Tensor]) -> None:
    """Fill `output` with the sum over the ranks of this rank's entry of `input_list`."""
    _run(distributed.reduce_scatter, output, input_list)


def reduce_scatter_tensor(output_tensor: Tensor, input_tensor: Tensor) -> None:
    """Fill `output_tensor` with this rank's rows of the sum of the inputs."""
    _run(distributed.reduce_scatter_tensor, output_tensor, input_tensor)


def barrier() -> None:
    """Wait until every rank has called it."""
    _run(distributed.barrier)


def send(tensor: Tensor, dst: int, send_meta: bool = True) -> None:
    """Send `tensor` to rank `dst`. Without `send_meta`, `recv` must be told what to expect."""
    _checks.instance("send", "tensor", tensor, Tensor)
    if _checks.flag("send", "send_meta", send_meta) and tensor.is_local and not tensor.is_meta:
        kind = tuple(tensor.shape), tensor.dtype, tensor.device.type
        distributed._ensure_default_group()
        with _checks.speaking_as("send"):
            distributed.send_object_list([kind], dst)
    _run(distributed.send, tensor, dst)


def recv(
    src: int,
    shape: Sequence[int] | None = None,
    dtype: _types.dtype | None = None,
    device: Any = None,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return the tensor that rank `src` sends, in `out` if that is given.

    `shape`, `dtype` and `device` are all given if the sender has `send_meta=False`, and else none.
    """
    kind: list[Any] = [(shape, dtype, device)]
    if len({value is None for value in kind[0]}) > 1:
        raise errors.ValueError("recv: shape, dtype and device must be given together, or none")
    if out is not None:
        _checks.instance("recv", "out", out, Tensor)
    distributed._ensure_default_group()
    with _checks.speaking_as("recv"):
        if shape is None:
            distributed.recv_object_list(kind, src)
        size, dtype, device = kind[0]
        received = functions.empty(size, dtype=dtype, device=device)
        distributed.recv(received, src)
    if out is None:
        return received
    if (out.shape, out.dtype) != (received.shape, received.dtype):
        raise errors.ValueError(
            f"recv: out must match what was sent, {tuple(received.shape)} of {received.dtype}, "
            f"got {tuple(out.shape)} of {out.dtype}"
        )
    out.detach().copy_(received)
    return out

"""The collectives on a GPU's memory, by NCCL, on the stream that all of Surefoot's work uses.

Each is launched once the ranks have agreed on it over MPI, and completes when the stream has
passed it, so a failure is raised by its own call and changes no tensor.
"""

import ctypes
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from surefoot import _C, Tensor, _types, errors
from surefoot.distributed import _blocks, _nccl
from surefoot.distributed._blocks import Block
from surefoot.distributed._channel import Rounds
from surefoot.distributed._engine import Pause
from surefoot.distributed._errors import DistBackendError
from surefoot.distributed._folding import ReduceOp
from surefoot.distributed._groups import ProcessGroup
from surefoot.distributed._host import Host

_BYTE = _nccl.TYPES["uint8"]
_BOOLEAN_OPS = {
    "SUM": "MAX",
    "MAX": "MAX",
    "BOR": "MAX",
    "PRODUCT": "MIN",
    "MIN": "MIN",
    "BAND": "MIN",
}
_COMPLEX_PARTS = {"complex64": _types.float32, "complex128": _types.float64}

# All groups share a GPU's one stream, so every rank must launch in the order of its calls.
_turns: deque[object] = deque()
_stranded: list[object] = []  # memory that an aborted kernel may still touch

_Launch = tuple[Any, ...]  # a function's name, and its arguments up to the communicator


def _reduction(op: ReduceOp, dtype: _types.dtype) -> tuple[_types.dtype, int] | None:
    """The dtype and the op with which NCCL gives the same result, if it can."""
    name = op.name
    if dtype is _types.bool_:
        dtype, name = _types.uint8, _BOOLEAN_OPS.get(name, "")
    elif dtype.is_complex and name != "PRODUCT":
        dtype = _COMPLEX_PARTS[dtype._name]
    if name == "AVG" and not dtype.is_floating_point:
        return None
    return (dtype, _nccl.OPS[name]) if name in _nccl.OPS and dtype._name in _nccl.TYPES else None


def carrier(call: str, group: ProcessGroup, tensor: Tensor, op: ReduceOp | None) -> Host | None:
    """What carries a call on CUDA tensors, or None if they pass through the host's memory."""
    if not group._may_use_nccl() or (op is not None and _reduction(op, tensor.dtype) is None):
        return None
    library, problem = _nccl.find()
    if library is None:
        if "nccl" not in group._backend:
            return None
        raise DistBackendError(f"{call}: CUDA tensors in this group need NCCL, but {problem}")
    if group._nccl is None:
        group._nccl = _nccl.Communicator(library, tensor.device.index or 0)
    if (tensor.device.index or 0) != group._nccl.device:
        raise errors.ValueError(
            f"{call}: tensors must be on cuda:{group._nccl.device}, which this rank has used in "
            f"this group before, got {tensor.device}"
        )
    return _Gpu(group, tensor.device)


class _Gpu(Host):
    def __init__(self, group: ProcessGroup, device: _types.device) -> None:
        super().__init__(group.rank(), group.size())
        self.device, self._communicator = device, group._nccl
        self._others_in_world = [group._ranks[peer] for peer in self._peers]

    def exchange(self, outgoing: Mapping[int, Block], incoming: Mapping[int, Block]) -> Rounds:
        launches = [
            (name, block.address, block.size, _BYTE, peer)
            for name, blocks in (("ncclSend", outgoing), ("ncclRecv", incoming))
            for peer, block in blocks.items()
            if block.size
        ]
        return self._run(launches, outgoing, incoming)

    def all_gather(self, source: Block, results: Sequence[Block]) -> Rounds:
        launch = "ncclAllGather", source.address, results[0].address, source.size, _BYTE
        return self._run([launch] if source.size else [], source, results)

    def broadcast(self, block: Block, root: int) -> Rounds:
        launch = "ncclBroadcast", block.address, block.address, block.size, _BYTE, root
        return self._run([launch] if block.size else [], block)

    def all_reduce(self, source: Block, result: Block, op: ReduceOp, dtype: _types.dtype) -> Rounds:
        launches = self._reducing("ncclAllReduce", source, result, op, dtype)
        return self._run(launches, source, result)

    def reduce(
        self, source: Block, result: Block | None, op: ReduceOp, dtype: _types.dtype, root: int
    ) -> Rounds:
        launches = self._reducing("ncclReduce", source, result or source, op, dtype, root)
        return self._run(launches, source, result)

    def reduce_scatter(
        self, sources: Sequence[Block], result: Block, op: ReduceOp, dtype: _types.dtype
    ) -> Rounds:
        launches = [
            launch
            for root, source in enumerate(sources)
            for launch in self._reducing("ncclReduce", source, result, op, dtype, root)
        ]
        return self._run(launches, sources, result)

    def reduce_scatter_whole(
        self, source: Block, result: Block, op: ReduceOp, dtype: _types.dtype
    ) -> Rounds:
        launches = self._reducing(
            "ncclReduceScatter", source.part(0, result.size), result, op, dtype
        )
        return self._run(launches, source, result)

    @staticmethod
    def _reducing(
        name: str, source: Block, result: Block, op: ReduceOp, dtype: _types.dtype, *root: int
    ) -> list[_Launch]:
        if source.size == 0 or (found := _reduction(op, dtype)) is None:
            return []
        count, kind = source.size // found[0].itemsize, _nccl.TYPES[found[0]._name]
        # Only the root's result is written, but NCCL may check that the others name memory.
        return [
            (name, source.address, result.address or source.address, count, kind, found[1], *root)
        ]

    def _run(self, launches: list[_Launch], *memory: object) -> Rounds:
        communicator, has_begun = self._communicator, False
        event = _C._cuda_event(communicator.device)

        def has_passed() -> bool:
            communicator.require_healthy()
            return bool(_C._cuda_is_reached(event))

        _turns.append(self)
        try:
            yield {}, {}
            has_begun = True
            yield self._until(lambda: _turns[0] is self)
            if not communicator.is_connected:
                yield from self._connect()
            yield self._until(communicator.begin(lambda: self._launch(launches, event)).is_done)
            _turns.remove(self)
            yield self._until(has_passed)
        except BaseException:
            if has_begun:
                _stranded.append(memory)
                communicator.close(abort=True)
            raise
        finally:
            if self in _turns:
                _turns.remove(self)

    def _until(self, is_over: Callable[[], bool]) -> Pause:
        return Pause(is_over, lambda: self._others_in_world)

    def _connect(self) -> Rounds:
        communicator, identity = self._communicator, _nccl.UniqueId()
        call = communicator.library.call
        if self._index == 0:
            yield self._until(communicator.begin(lambda: call("ncclGetUniqueId", identity)).is_done)
            yield dict.fromkeys(self._peers, _blocks.of_bytes(bytes(identity))), {}
        else:
            yield {}, {0: (room := _blocks.fresh(ctypes.sizeof(identity)))}
            identity = _nccl.UniqueId.from_buffer_copy(room.view())
        arguments = ctypes.byref(communicator.handle), self._size, identity, self._index
        yield self._until(communicator.begin(lambda: call("ncclCommInitRank", *arguments)).is_done)
        communicator.is_connected = True

    def _launch(self, launches: list[_Launch], event: object) -> None:
        call = self._communicator.library.call
        call("ncclGroupStart")
        try:
            for launch in launches:
                call(*launch, self._communicator.handle, None)  # the default stream is Surefoot's
        finally:
            call("ncclGroupEnd")
        _C._cuda_record(event)

"""Every call to MPI once it has started: messages between two ranks, none of which blocks.

Notes are the small messages that come unasked. They arrive in the order in which a rank sent them.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from surefoot.distributed._blocks import Block
from surefoot.distributed._errors import DistBackendError

NOTES, PAIRS, FIRST_FREE_TAG = 0, 1, 2
PIECE = 2**30  # MPI before version 4 counts in 32 bits
_LIFE_CHECK_SECONDS = 0.1


class Transfer:
    """Messages on their way, with the memory that MPI may touch until they have arrived."""

    def __init__(self, wire: "Wire") -> None:
        self._wire = wire
        self._requests: list[Any] = []
        self._messages: list[tuple[int, bool, object]] = []
        self.size = 0

    def send(self, rank: int, tag: int, data: Block | bytes) -> None:
        self._post(self._wire.comm.Isend, rank, tag, data, False)

    def receive(self, rank: int, tag: int, room: Block | bytearray) -> None:
        self._post(self._wire.comm.Irecv, rank, tag, room, True)

    def _post(self, start: Any, rank: int, tag: int, memory: Any, is_incoming: bool) -> None:
        view = memory.view() if isinstance(memory, Block) else memoryview(memory)
        self.size += len(view)
        self._wire.unfinished.add(self)
        for first in range(0, len(view), PIECE):
            self._messages.append((rank, is_incoming, memory))
            self._requests.append(start(view[first : first + PIECE], rank, tag))

    def is_over(self) -> bool:
        if self._requests and not self._wire.test_all(self._requests):
            return False
        self._wire.unfinished.discard(self)
        self._requests, self._messages = [], []
        return True

    def awaited(self) -> set[int]:
        pairs = zip(self._messages, self._requests, strict=False)
        return {message[0] for message, request in pairs if not request.Test()}

    def cancel(self) -> None:
        """Withdraw the receives that nothing has matched. A send cannot be withdrawn."""
        for (_, is_incoming, _), request in zip(self._messages, self._requests, strict=False):
            if is_incoming and not request.Test():
                request.Cancel()


class Wire:
    """This rank's end of a communicator, or of none in a world of one."""

    def __init__(self, mpi: Any = None, comm: Any = None) -> None:
        self.mpi, self.comm = mpi, comm
        self.rank, self.size, self.last_tag, self.allows_threads = 0, 1, 2**31, True
        if mpi is not None:
            self.rank, self.size = comm.Get_rank(), comm.Get_size()
            self.last_tag = mpi.COMM_WORLD.Get_attr(mpi.TAG_UB)
            self.allows_threads = mpi.Query_thread() >= mpi.THREAD_SERIALIZED
            self.test_all, self._status = mpi.Request.Testall, mpi.Status()
        self.handlers: dict[str, Callable[..., None]] = {"left": self._note_leaving}
        self.unfinished: set[Transfer] = set()
        self.left: set[int] = set()  # ranks that will start nothing more
        self.dead: set[int] = set()  # ranks that will not even finish what they have started
        self.find_dead: Callable[[], set[int]] = set
        self._next_life_check = 0.0
        self._outbox: list[tuple[int, Transfer]] = []
        self._inbox: deque[tuple[int, Transfer, bytes | bytearray]] = deque()

    def note(self, rank: int, kind: str, *fields: Any) -> None:
        """Have `handlers[kind](this rank, *fields)` called on `rank`."""
        if rank in self.dead:
            return
        data, transfer = json.dumps([kind, *fields]).encode(), Transfer(self)
        if rank == self.rank:
            self._inbox.append((rank, transfer, data))
        else:
            transfer.send(rank, NOTES, data)
            self._outbox.append((rank, transfer))

    def is_flushed(self) -> bool:
        return not (self._inbox or self._outbox)

    def poll(self) -> None:
        while self.comm is not None and self.comm.Iprobe(self.mpi.ANY_SOURCE, NOTES, self._status):
            self._inbox.append(self._take())
        while self._inbox and self._inbox[0][1].is_over():
            rank, _, data = self._inbox.popleft()
            kind, *fields = json.loads(data)
            self.handlers[kind](rank, *fields)
        if self._outbox:
            self._outbox = [
                (rank, each)
                for rank, each in self._outbox
                if not (each.is_over() or rank in self.dead)
            ]
        if (now := time.monotonic()) > self._next_life_check:
            self._next_life_check = now + _LIFE_CHECK_SECONDS
            self.dead = self.find_dead()

    def _take(self) -> tuple[int, Transfer, bytearray]:
        """Receive the message that a probe has just found."""
        status, transfer = self._status, Transfer(self)
        rank, data = status.Get_source(), bytearray(status.Get_count(self.mpi.BYTE))
        transfer.receive(rank, status.Get_tag(), data)
        return rank, transfer, data

    def _note_leaving(self, rank: int) -> None:
        self.left.add(rank)

    def require_alive(self, rank: int) -> None:
        if rank in self.dead and rank not in self.left:
            raise DistBackendError(f"rank {rank} has ended abruptly")

    def clear(self) -> bool:
        """Drop the messages that nobody will ask for, and say whether nothing is on its way."""
        while self.comm.Iprobe(self.mpi.ANY_SOURCE, self.mpi.ANY_TAG, self._status):
            self._take()
        return all([transfer.is_over() for transfer in list(self.unfinished)])  # noqa: C419

"""A group's collectives, in order, each of which moves no data until all ranks agree on it.

A collective is a generator of rounds. It allocates before its first round and writes to tensors
after its last. The first round is preceded by a header to each peer, which carries a digest of the
call, and that round's data too if it is small.
"""

import json
import struct
from collections.abc import Generator, Iterable, Mapping
from typing import Any

from surefoot import errors
from surefoot.distributed import _blocks
from surefoot.distributed._agreement import Terms, disagreement
from surefoot.distributed._blocks import Block
from surefoot.distributed._engine import Engine, Operation, Pause, Refusal, Steps
from surefoot.distributed._errors import DistBackendError
from surefoot.distributed._wire import FIRST_FREE_TAG, Transfer

# What goes to each member and where to put what comes from each, by rank in the group.
Round = tuple[Mapping[int, Block], Mapping[int, Block]]
Rounds = Generator[Round | Pause, None, Any]

_HEADER = struct.Struct("<QQ")
_INLINE = 2048
_LENGTH = struct.Struct("<Q")


class Directory:
    """What other ranks have said of their channels. Each chooses the tags that it sends with."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.tags: dict[tuple[int, str], int] = {}
        self.ends: dict[tuple[int, str], tuple[int, str]] = {}
        self.open: list[Channel] = []
        self._opened = 0
        engine.wire.handlers.update(opened=self._note_opening, closed=self._note_closing)

    def new_tag(self) -> int:
        self._opened += 1
        return FIRST_FREE_TAG + self._opened % (self.engine.wire.last_tag - FIRST_FREE_TAG)

    def _note_opening(self, rank: int, key: str, tag: int) -> None:
        self.tags[rank, key] = tag

    def _note_closing(self, rank: int, key: str, count: int, reason: str) -> None:
        self.ends[rank, key] = count, reason


class Channel:
    """Connects `ranks` of the world, which all know it by `key`."""

    def __init__(self, directory: Directory, key: str, ranks: tuple[int, ...]) -> None:
        self.directory, self.key, self.ranks = directory, key, ranks
        self.engine, self.wire = directory.engine, directory.engine.wire
        self.index = ranks.index(self.wire.rank)
        self.peers = [index for index in range(len(ranks)) if index != self.index]
        self.fault: str | None = None
        self._started = self._finished = 0  # counts of calls, which are numbered from zero
        self._tags: dict[int, int] = {}
        self._headers: dict[int, bytearray] = {}
        self._transfer: Transfer | None = None
        self._last: Operation | None = None
        if self.engine.is_own() and not self.engine.is_stopped:  # else it only answers questions
            with self.engine.lock:
                self._tag = directory.new_tag()
                directory.open.append(self)
                self._tell("opened", self._tag)

    def _tell(self, kind: str, *fields: Any) -> None:
        for peer in self.peers:
            self.wire.note(self.ranks[peer], kind, self.key, *fields)

    def start(self, call: str, terms: Terms, rounds: Rounds, timeout: float) -> Operation:
        """Queue a collective. If this raises, nothing has been queued."""
        first = next(rounds)
        with self.engine.lock:
            steps = self._run(call, terms, first, rounds)
            self._last = Operation(call, steps, timeout, self._break)
            self._started += 1
            self.engine.submit(self, self._last)
            return self._last

    def is_idle(self) -> bool:
        return self._last is None or self._last.is_done

    def close(self, reason: str) -> None:
        """Tell the peers that no calls will follow those that have been started."""
        with self.engine.lock:
            if self in self.directory.open:
                self.directory.open.remove(self)
                if self.fault is None:
                    self._tell("closed", self._started, reason)

    def abandon(self, reason: str) -> None:
        """Give the channel up, as its ranks are out of step, and tell the peers why."""
        if self.fault is None:
            self.fault = reason
            self._tell("closed", self._finished, f"rank {self.wire.rank} has given up: {reason}")

    def _break(self, reason: str) -> None:
        if self._transfer is not None:
            self._transfer.cancel()
        self.abandon(reason)

    def _require_open(self, rank: int, number: float) -> None:
        if (end := self.directory.ends.get((rank, self.key))) and end[0] <= number:
            raise DistBackendError(end[1])

    def require_present(self, rank: int, number: float) -> None:
        """Raise if `rank` will never finish the call of that number."""
        self.wire.require_alive(rank)
        self._require_open(rank, number)
        if rank in self.wire.left and (rank, self.key) not in self.directory.tags:
            raise DistBackendError(f"rank {rank} has ended without making this call")

    def _run(self, call: str, terms: Terms, first: Any, rounds: Rounds) -> Steps:
        try:
            if self.fault is not None:
                raise Refusal(
                    DistBackendError(f"{call}: the group has failed earlier: {self.fault}")
                )
            if len(self._tags) < len(self.peers):
                meeting = Pause(lambda: not self._strangers(), self._strangers, awaits_calls=True)
                yield self._watching(meeting)
            step: Round | Pause = yield from self._agree(call, terms, *first)
            while True:
                if isinstance(step, Pause):
                    yield self._watching(step)
                elif step[0] or step[1]:
                    yield self._exchange(*step)
                step = next(rounds)
        except StopIteration as stop:
            self._finished += 1
            return stop.value
        finally:
            rounds.close()

    def _watching(self, pause: Pause) -> Pause:
        """The same pause, which raises if an awaited rank has gone, or any has given up."""

        def is_over() -> bool:
            if pause.is_over():
                return True
            if self.directory.ends or self.wire.dead:
                for rank in sorted(pause.awaited()):
                    self.require_present(rank, self._finished)
                for rank in self.ranks:  # one that has sent its header may have given up since
                    self._require_open(rank, self._finished)
            return False

        return Pause(is_over, *pause[1:])

    def _strangers(self) -> list[int]:
        """The ranks whose tags are not known yet."""
        unknown = []
        for peer in self.peers:
            if (tag := self.directory.tags.get((self.ranks[peer], self.key))) is not None:
                self._tags[peer] = tag
            else:
                self.require_present(self.ranks[peer], self._finished)
                unknown.append(self.ranks[peer])
        return unknown

    def _exchange(
        self, outgoing: Mapping[int, Any], incoming: Mapping[int, Any], is_first: bool = False
    ) -> Pause:
        transfer = self._transfer = Transfer(self.wire)
        for peer, room in incoming.items():
            if peer != self.index:
                transfer.receive(self.ranks[peer], self._tags[peer], room)
        # Each rank begins with its successor, so that no one receiver is sent to by all at once.
        for peer in self.peers[self.index :] + self.peers[: self.index]:
            if peer in outgoing:
                transfer.send(self.ranks[peer], self._tag, outgoing[peer])
        if self.index in incoming:
            incoming[self.index].view()[:] = outgoing[self.index].view()
        return self._watching(Pause(transfer.is_over, transfer.awaited, transfer.size, is_first))

    def _agree(
        self, call: str, terms: Terms, outgoing: Mapping[int, Block], incoming: Mapping[int, Block]
    ) -> Generator[Pause, None, Round]:
        """Exchange headers, and return what is left of the first round."""
        digest, balance = terms.digest(), terms.balance(self.wire.rank)
        header = _HEADER.pack(digest, balance)
        outgoing, incoming = dict(outgoing), dict(incoming)
        headers = dict.fromkeys(self.peers, header)
        for peer in self.peers:
            if peer in outgoing and outgoing[peer].size <= _INLINE:
                headers[peer] = header + outgoing[peer].view()
                del outgoing[peer]
        if not self._headers:
            self._headers = {peer: bytearray(_HEADER.size + _INLINE) for peer in self.peers}
        yield self._exchange(headers, self._headers, is_first=True)

        is_agreed = digest != 0
        for received in self._headers.values():
            their_digest, their_balance = _HEADER.unpack_from(received)
            is_agreed &= their_digest == digest
            balance ^= their_balance
        if not is_agreed or balance:
            error = yield from self._explain(call, terms)
            self._finished += 1
            raise Refusal(error)
        for peer, received in self._headers.items():
            if peer in incoming and (room := incoming[peer]).size <= _INLINE:
                room.view()[:] = received[_HEADER.size : _HEADER.size + room.size]
                del incoming[peer]
        return outgoing, incoming

    def _explain(self, call: str, terms: Terms) -> Generator[Pause, None, Exception]:
        """All ranks have seen that they differ, and now tell each other how."""
        mine = json.dumps(terms.fields()).encode()
        lengths = {peer: bytearray(_LENGTH.size) for peer in self.peers}
        yield self._exchange(dict.fromkeys(self.peers, _LENGTH.pack(len(mine))), lengths)
        texts = {peer: bytearray(*_LENGTH.unpack(length)) for peer, length in lengths.items()}
        yield self._exchange(dict.fromkeys(self.peers, mine), texts)
        accounts = {self.ranks[peer]: Terms.from_fields(json.loads(texts[peer])) for peer in texts}
        found = disagreement(call, {**accounts, self.wire.rank: terms})
        return found or errors.InternalError(f"{call}: equal calls have unequal digests")


def nothing() -> Rounds:
    """A collective that is only its header."""
    yield {}, {}


def exchange_bytes(outgoing: Mapping[int, bytes], sources: Iterable[int]) -> Rounds:
    """A collective whose result is the bytes from each of `sources`, of any length."""
    blocks = {data: _blocks.of_bytes(data) for data in set(outgoing.values())}
    lengths = {peer: _blocks.fresh(_LENGTH.size) for peer in sources}
    yield (
        {peer: _blocks.of_bytes(_LENGTH.pack(len(data))) for peer, data in outgoing.items()},
        lengths,
    )
    rooms = {
        peer: _blocks.fresh(*_LENGTH.unpack(length.view())) for peer, length in lengths.items()
    }
    yield {peer: blocks[data] for peer, data in outgoing.items()}, rooms
    return rooms

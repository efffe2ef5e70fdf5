"""The collectives on the host's memory, as rounds of messages. Ranks are those of the group.

Each element of a reduction is combined in the order of the ranks, so its bits are the same on
every rank, in every run and whatever the size of the tensor that holds it.
"""

from collections.abc import Mapping, Sequence

from surefoot import _types
from surefoot.distributed import _blocks
from surefoot.distributed._blocks import Block
from surefoot.distributed._channel import Rounds
from surefoot.distributed._folding import ReduceOp, fold

# Up to this many bytes to all peers together, one round costs less than two that send less.
_DIRECT = 2**17


class Host:
    """Each method gives the rounds that fill the blocks of its results."""

    device = _blocks.CPU

    def __init__(self, index: int, size: int) -> None:
        self._index, self._size = index, size
        self._peers = [peer for peer in range(size) if peer != index]

    def _is_small(self, block: Block) -> bool:
        return block.size * len(self._peers) <= _DIRECT

    def _shares(self, block: Block, unit: int) -> list[Block]:
        least, more = divmod(block.size // unit, self._size)
        return block.split(unit * (least + (rank < more)) for rank in range(self._size))

    def _others(self, blocks: Sequence[Block]) -> dict[int, Block]:
        return {peer: blocks[peer] for peer in self._peers}

    def exchange(self, outgoing: Mapping[int, Block], incoming: Mapping[int, Block]) -> Rounds:
        yield outgoing, incoming

    def all_gather(self, source: Block, results: Sequence[Block]) -> Rounds:
        yield dict.fromkeys(range(self._size), source), dict(enumerate(results))

    def broadcast(self, block: Block, root: int) -> Rounds:
        is_root = self._index == root
        if self._size <= 2 or self._is_small(block):
            yield (dict.fromkeys(self._peers, block), {}) if is_root else ({}, {root: block})
            return
        # The root deals out shares, which the ranks then pass to each other.
        shares = self._shares(block, 1)
        mine = shares[self._index]
        yield (self._others(shares), {}) if is_root else ({}, {root: mine})
        outgoing = {peer: mine for peer in self._peers if peer != root}
        yield outgoing, {} if is_root else self._others(shares)

    def reduce_scatter(
        self, sources: Sequence[Block], result: Block, op: ReduceOp, dtype: _types.dtype
    ) -> Rounds:
        count = len(self._peers)
        parts = _blocks.fresh(result.size * count).split([result.size] * count)
        yield self._others(sources), dict(zip(self._peers, parts, strict=True))
        parts.insert(self._index, sources[self._index])
        fold(op, dtype, parts, result)

    def reduce_scatter_whole(
        self, source: Block, result: Block, op: ReduceOp, dtype: _types.dtype
    ) -> Rounds:
        return self.reduce_scatter(source.split([result.size] * self._size), result, op, dtype)

    def all_reduce(self, source: Block, result: Block, op: ReduceOp, dtype: _types.dtype) -> Rounds:
        if self._is_small(source):
            yield from self.reduce_scatter([source] * self._size, result, op, dtype)
            return
        shares = self._shares(result, dtype.itemsize)
        mine = shares[self._index]
        yield from self.reduce_scatter(self._shares(source, dtype.itemsize), mine, op, dtype)
        yield dict.fromkeys(self._peers, mine), self._others(shares)

    def reduce(
        self, source: Block, result: Block | None, op: ReduceOp, dtype: _types.dtype, root: int
    ) -> Rounds:
        sources = self._shares(source, dtype.itemsize)
        if result is None:
            mine = _blocks.fresh(sources[self._index].size)
            yield from self.reduce_scatter(sources, mine, op, dtype)
            yield {root: mine}, {}
        else:
            shares = self._shares(result, dtype.itemsize)
            yield from self.reduce_scatter(sources, shares[root], op, dtype)
            yield {}, self._others(shares)

"""What a rank knows of a global tensor, and how views that need another layout stay views."""

from surefoot import _C
from surefoot._C import functions
from surefoot._global._convert import convert
from surefoot._global._layout import Layout, Shape
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import set_grad_enabled


class Writes:
    """Counts the writes to one logical storage. The count is the same on every rank."""

    count = 0


class Shard:
    __slots__ = ("layout", "meta", "mirror", "part", "writes")

    def __init__(
        self,
        meta: Tensor,
        part: Tensor,
        layout: Layout,
        writes: Writes | None = None,
        mirror: "_Mirror | None" = None,
    ) -> None:
        #: The logical geometry, without history.
        self.meta = meta
        #: This rank's elements, whose dimensions lie in the order of `meta`'s, and the history.
        self.part = part
        self.layout = layout
        self.writes = writes or Writes()
        #: Set if `part` views a converted copy of the storage, and not the storage itself.
        self.mirror = mirror

    @classmethod
    def of(cls, part: Tensor, shape: Shape, layout: Layout) -> "Shard":
        """A new, contiguous tensor."""
        meta = functions.empty(shape, dtype=part.dtype, device="meta")
        return cls(meta, part.contiguous(), layout)

    @property
    def shape(self) -> Shape:
        return tuple(self.meta.shape)

    def kind(self) -> tuple[object, ...]:
        meta = self.meta
        return self.layout, meta.shape, meta.stride(), meta.dtype

    def viewed(self, meta: Tensor, part: Tensor, layout: Layout | None = None) -> "Shard":
        return Shard(meta, part, layout or self.layout, self.writes, self.mirror)

    def read(self) -> Tensor:
        """The part, up to date."""
        if self.mirror is not None:
            self.mirror.refresh()
        return self.part

    def converted(self, layout: Layout) -> Tensor:
        """The part of a copy that has `layout`."""
        return convert(self.read(), self.shape, self.layout, layout)

    def mirrored(self, layout: Layout) -> "Shard":
        """The same tensor in another layout: a write to either shows in the other."""
        mirror = _Mirror(self, layout)
        return Shard(self.meta, mirror.part, layout, self.writes, mirror)

    def after_write(self, has_history: bool = True) -> None:
        """Pass on what has just been written to the part."""
        self.writes.count += 1
        mirror = self.mirror
        records = has_history and functions.is_grad_enabled() and self.part.requires_grad
        while mirror is not None:
            mirror.write_back(records)
            mirror = mirror.original.mirror


class _Mirror:
    """A converted copy, which is brought up to date when it is next read."""

    def __init__(self, original: Shard, layout: Layout) -> None:
        self.original, self.layout = original, layout
        self.part = ordered_like(original.converted(layout), original.meta)
        self._seen = original.writes.count
        self._records = functions.is_grad_enabled()

    def refresh(self) -> None:
        if self._seen != self.original.writes.count:
            with set_grad_enabled(self._records):
                self.part.copy_(self.original.converted(self.layout))
            self._seen = self.original.writes.count

    def write_back(self, records: bool) -> None:
        """If the original refuses the write, this copy is stale, so nothing has changed."""
        original = self.original
        with set_grad_enabled(records and self.part.requires_grad):
            original.part.copy_(convert(self.part, original.shape, self.layout, original.layout))
        self._seen = original.writes.count


def ordered_like(part: Tensor, meta: Tensor) -> Tensor:
    """`part` with its dimensions in the order of `meta`'s, so that it has the same views."""
    if meta.is_contiguous():
        return part.contiguous()
    strides = meta.stride()
    order = sorted(range(meta.ndim), key=lambda dim: -strides[dim])
    turned = part.permute(order)
    if turned.is_contiguous():
        return part
    return turned.contiguous().permute([order.index(dim) for dim in range(meta.ndim)])


def shares_memory(a: Tensor, b: Tensor) -> bool:
    return bool(_C._storage_id(a) == _C._storage_id(b))

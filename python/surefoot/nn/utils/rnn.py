"""Batches of sequences of different lengths: padded, or packed for the recurrent layers."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import surefoot as sf
from surefoot import Tensor, _checks, errors

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_PackedFields):
    """Sequences without padding: `data` holds step 0 of each, then step 1, the longest first.

    `batch_sizes` counts the sequences that reach each step. `sorted_indices` lists them by their
    place in the batch, and `unsorted_indices` is its inverse; both are None if that is their order.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> "PackedSequence":
        if batch_sizes is None and isinstance(data, (tuple, list)) and 2 <= len(data) <= 4:
            return cls(*data)  # as code that rebuilds any tuple with `type(x)(items)` calls it
        _checks.instance("PackedSequence", "batch_sizes", batch_sizes, Tensor)
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """Convert `data` as `Tensor.to` does. The indices follow it, and `batch_sizes` stays."""
        data = self.data.to(*args, **kwargs)
        if data is self.data:
            return self
        orders = (None if order is None else order.to(data.device) for order in self[2:])
        return type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> "PackedSequence":
        """On the CPU."""
        return self.to("cpu")

    def cuda(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """On the GPU that `Tensor.cuda` chooses."""
        return self.to(self.data.cuda(*args, **kwargs).device)

    def pin_memory(self) -> "PackedSequence":
        """With `data` in pinned memory."""
        return self._replace(data=self.data.pin_memory())

    def is_pinned(self) -> bool:
        """Whether `data` is in pinned memory."""
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        """Whether `data` is on a GPU."""
        return self.data.is_cuda

    def double(self) -> "PackedSequence":
        """With float64 data."""
        return self.to(sf.float64)

    def float(self) -> "PackedSequence":
        """With float32 data."""
        return self.to(sf.float32)

    def half(self) -> "PackedSequence":
        """With float16 data."""
        return self.to(sf.float16)

    def long(self) -> "PackedSequence":
        """With int64 data."""
        return self.to(sf.int64)

    def int(self) -> "PackedSequence":
        """With int32 data."""
        return self.to(sf.int32)

    def short(self) -> "PackedSequence":
        """With int16 data."""
        return self.to(sf.int16)

    def char(self) -> "PackedSequence":
        """With int8 data."""
        return self.to(sf.int8)

    def byte(self) -> "PackedSequence":
        """With uint8 data."""
        return self.to(sf.uint8)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """Return the indices that undo `permutation`, or None for None."""
    if permutation is None:
        return None
    call = "invert_permutation"
    with _checks.speaking_as(call):
        return _checks.instance(call, "permutation", permutation, Tensor).argsort()


def _batch(call: str, name: str, value: Any, batch_first: bool) -> tuple[Tensor, int, int]:
    """Return a padded batch, its length and the number of its sequences."""
    tensor = _checks.instance(call, name, value, Tensor)
    if tensor.dim() < 2:
        raise errors.ValueError(
            f"{call}: {name} must have at least 2 dimensions, got shape {tuple(tensor.shape)}"
        )
    steps = int(_checks.flag(call, "batch_first", batch_first))
    return tensor, tensor.shape[steps], tensor.shape[1 - steps]


def _integers(call: str, name: str, value: Any) -> list[int]:
    """Return the numbers of a vector or a list. Whole floats count, as lengths often are such."""
    with _checks.speaking_as(call):
        items = value.tolist() if hasattr(value, "tolist") else value
        if not isinstance(items, (list, tuple, range)):
            raise _checks.wrong_type(call, name, "a vector or a list of ints", items)
        items = [item.tolist() if hasattr(item, "tolist") else item for item in items]
    return [
        int(item)
        if isinstance(item, float) and item.is_integer()
        else _checks.integer(call, f"{name}[{place}]", item)
        for place, item in enumerate(items)
    ]


def _lengths(call: str, value: Any, count: int, lowest: int, highest: int) -> list[int]:
    lengths = _integers(call, "lengths", value)
    if len(lengths) != count:
        raise errors.ValueError(
            f"{call}: lengths must hold one length for each of {count} sequences, "
            f"got {len(lengths)}"
        )
    for place, length in enumerate(lengths):
        if not lowest <= length <= highest:
            raise errors.ValueError(
                f"{call}: lengths[{place}] must be in [{lowest}, {highest}], got {length}"
            )
    return lengths


def _require_descending(call: str, name: str, values: list[int], advice: str = "") -> None:
    for place in range(1, len(values)):
        if values[place] > values[place - 1]:
            raise errors.ValueError(
                f"{call}: {name} must be in decreasing order{advice}, "
                f"got {values[place]} after {values[place - 1]}"
            )


def _checked_packing(call: str, name: str, value: Any) -> list[int]:
    """Check that the fields of a `PackedSequence` agree, and return its batch sizes."""
    packed = _checks.instance(call, name, value, PackedSequence)
    data = _checks.instance(call, f"{name}.data", packed.data, Tensor)
    sizes = _integers(call, "batch_sizes", packed.batch_sizes)
    _require_descending(call, "batch_sizes", sizes)
    if not sizes or sizes[-1] < 1 or (sum(sizes),) != data.shape[:1]:
        raise errors.ValueError(
            f"{call}: batch_sizes must be positive and add up to the rows of data of shape "
            f"{tuple(data.shape)}, got a sum of {sum(sizes)}"
        )
    for field in ("sorted_indices", "unsorted_indices"):
        order = getattr(packed, field)
        if order is None or _checks.instance(call, field, order, Tensor).is_meta:
            continue
        listed = _integers(call, field, order)
        if len(listed) != sizes[0] or sorted(listed) != list(range(sizes[0])):
            raise errors.ValueError(
                f"{call}: {field} must be a permutation of the {sizes[0]} sequences"
            )
    return sizes


def _places(present: Tensor, order: Tensor, steps: int, batch_first: bool) -> Tensor:
    """The row of a flattened padded batch that each packed row has, on the CPU."""
    step = sf.arange(len(present), device="cpu")[:, None]
    return (order * steps + step if batch_first else step * len(order) + order)[present]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack the first `lengths[b]` steps of each sequence of a (length, batch, ...) tensor.

    With `enforce_sorted`, the lengths must be in decreasing order.
    """
    call = "pack_padded_sequence"
    input, steps, count = _batch(call, "input", input, batch_first)
    if count == 0:
        raise errors.ValueError(
            f"{call}: input must hold at least one sequence, got shape {tuple(input.shape)}"
        )
    listed = _lengths(call, lengths, count, 1, steps)
    enforce_sorted = _checks.flag(call, "enforce_sorted", enforce_sorted)
    if enforce_sorted:
        _require_descending(call, "lengths", listed, " unless enforce_sorted is False")
    with _checks.speaking_as(call):
        ordered, order = sf.tensor(listed, device="cpu").sort(descending=True, stable=True)
        present = sf.arange(max(listed), device="cpu")[:, None] < ordered
        places = _places(present, order, steps, batch_first).to(input.device)
        data = input.flatten(0, 1).index_select(0, places)
    return PackedSequence(data, present.sum(1), None if enforce_sorted else order.to(input.device))


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: return the padded batch in its first order, and the lengths."""
    call = "pad_packed_sequence"
    sizes = _checked_packing(call, "sequence", sequence)
    batch_first = _checks.flag(call, "batch_first", batch_first)
    steps, count, data = len(sizes), sizes[0], sequence.data
    if total_length is not None:
        steps = _checks.integer(call, "total_length", total_length, steps)
    with _checks.speaking_as(call):
        order = sf.arange(count, device="cpu")
        present = order < sf.tensor(sizes, device="cpu")[:, None]
        lengths = present.sum(0)
        if sequence.unsorted_indices is not None:
            unsorted = sequence.unsorted_indices.cpu()
            order, lengths = unsorted.argsort(), lengths[unsorted]
        padded = _padding(call, padding_value, data, steps * count)
        padded.index_copy_(0, _places(present, order, steps, batch_first).to(data.device), data)
        return padded.unflatten(0, (count, steps) if batch_first else (steps, count)), lengths


def _padding(call: str, value: Any, like: Tensor, rows: int) -> Tensor:
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if not hasattr(value, "__float__") or getattr(value, "shape", ()) != ():
        raise _checks.wrong_type(call, "padding_value", "a number", value)
    try:
        return like.new_full((rows, *like.shape[1:]), value)
    except errors.Error as error:
        error.args = (str(error).replace("fill_value", "padding_value"),)
        raise


def _sequences(call: str, given: Any) -> list[Tensor]:
    if not isinstance(given, Iterable) or getattr(given, "shape", None) == ():
        raise _checks.wrong_type(call, "sequences", "a list of tensors", given)
    items = [_checks.instance(call, f"sequences[{i}]", x, Tensor) for i, x in enumerate(given)]
    if not items:
        raise errors.ValueError(f"{call}: sequences must hold at least one tensor")
    for place, item in enumerate(items):
        if item.dim() == 0 or item.shape[1:] != items[0].shape[1:]:
            allowed = ", ".join(map(str, ("length", *items[0].shape[1:])))
            raise errors.ValueError(
                f"{call}: sequences[{place}] must have shape ({allowed}), got {tuple(item.shape)}"
            )
    return items


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack (length, ...) tensors as (longest, batch, ...), in the dtype of the first."""
    call = "pad_sequence"
    items = _sequences(call, sequences)
    left = _checks.choice(call, "padding_side", padding_side, ("left", "right")) == "left"
    dim = 0 if _checks.flag(call, "batch_first", batch_first) else 1
    longest = max(map(len, items))
    with _checks.speaking_as(call):
        padding = _padding(call, padding_value, items[0], longest)
        pieces: list[Tensor] = []
        for item in items:
            pair = [item.to(padding.dtype), padding[len(item) :]]
            pieces += reversed(pair) if left else pair
        padded = sf.cat(pieces).unflatten(0, (len(items), longest))
        return padded.transpose(0, dim).contiguous()


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`: return a copy of the first `lengths[b]` steps of each sequence."""
    call = "unpad_sequence"
    padded, steps, count = _batch(call, "padded_sequences", padded_sequences, batch_first)
    listed = _lengths(call, lengths, count, 0, steps)
    with _checks.speaking_as(call):
        rows = padded.unbind(0 if batch_first else 1)
        return [row[:length].clone() for row, length in zip(rows, listed, strict=True)]


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack (length, ...) tensors. With `enforce_sorted`, the longest must come first."""
    items = _sequences("pack_sequence", sequences)
    with _checks.speaking_as("pack_sequence"):
        padded = pad_sequence(items, batch_first=True)
        return pack_padded_sequence(padded, [len(item) for item in items], True, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    _checks.instance("unpack_sequence", "packed_sequences", packed_sequences, PackedSequence)
    with _checks.speaking_as("unpack_sequence"):
        return unpad_sequence(*pad_packed_sequence(packed_sequences, True), batch_first=True)

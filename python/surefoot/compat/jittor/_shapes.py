"""Shapes and indexing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.compat.jittor._types import sizes_in
from surefoot.compat.jittor._var import Var, attach, lift, lower, method, op, tensor_of

__all__ = [
    *("broadcast", "broadcast_var", "cat", "chunk", "clone", "concat", "contiguous"),
    *("copy", "detach", "diag", "expand", "flatten", "flip", "gather", "index_select"),
    *("meshgrid", "nonzero", "permute", "repeat"),
    *("repeat_interleave", "reshape", "roll", "scatter", "split", "squeeze", "stack", "t"),
    *("transpose", "tril", "triu", "unbind", "unsqueeze", "view", "view_as"),
]


@method
def clone(x: Tensor) -> Tensor:
    """A copy, through which gradients flow."""
    return x.clone()


copy = contiguous = attach(clone, "copy", "contiguous", "cpu")


@method
def detach(x: Tensor) -> Tensor:
    """A copy with no history, which takes gradients of its own."""
    return x.detach()


@method
def reshape(x: Tensor, *shape: Any) -> Tensor:
    """The same elements in another shape, of which one size may be -1."""
    return x.reshape(sizes_in(shape))


view = attach(reshape, "view")


@method
def view_as(x: Tensor, y: Tensor) -> Tensor:
    """`x` in the shape of `y`."""
    return x.reshape_as(y)


@method
def transpose(x: Tensor, *dim: Any) -> Tensor:
    """Swap two dimensions; or put all in a given order, which is by default the reverse."""
    if len(dim) == 2:
        return x.transpose(*dim)
    return x.permute(sizes_in(dim) or range(x.ndim - 1, -1, -1))


@method
def permute(x: Tensor, *dim: Any) -> Tensor:
    """`transpose`, except that an order of all the dimensions of a matrix is never a swap."""
    order = sizes_in(dim) or tuple(range(x.ndim - 1, -1, -1))
    return x.transpose(*order) if len(dim) == 2 != x.ndim else x.permute(order)


@method
def t(x: Tensor) -> Tensor:
    """With the last two dimensions swapped."""
    return x.transpose(-1, -2)


def _broadcast(x: Tensor, shape: Any, dims: Any = ()) -> Tensor:
    """Repeat `x` to fill a shape, or that of a Var. `dims` are the dimensions that it lacks."""
    sizes = shape.shape if isinstance(shape, Tensor) else sizes_in([shape])
    added = sizes_in([dims])
    rank = max(len(sizes), x.ndim + len(added))
    places = {_checks.position("", "dims", dim, rank) for dim in added}
    if len(places) != len(added):
        raise errors.ValueError(f": dims must name each dimension at most once, got {dims}")
    own = [1] * (rank - x.ndim - len(added)) + list(x.shape)
    x = x.reshape([1 if dim in places else own.pop(0) for dim in range(rank)])
    return x.expand(sf.broadcast_shapes(x.shape, sizes))


broadcast = attach(op(_broadcast, "broadcast"))


@method
def broadcast_var(x: Tensor, y: Tensor, dims: Any = ()) -> Tensor:
    """`broadcast` to the shape of `y`."""
    return _broadcast(x, y, dims)


attach(broadcast_var, "expand_as")


@method
def expand(x: Tensor, *shape: Any) -> Tensor:
    """Repeat the dimensions of size 1 to fill `shape`, in which -1 keeps a size."""
    return x.expand(sizes_in(shape))


@method
def repeat(x: Tensor, *shape: Any) -> Tensor:
    """Tile the last dimensions as many times as `shape` says."""
    return x.tile(sizes_in(shape))


@method
def repeat_interleave(x: Tensor, repeats: Any, dim: int | None = None) -> Tensor:
    """Each element, or each slice of `dim`, `repeats` times in a row."""
    return x.repeat_interleave(repeats, dim)


@method
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """With a run of dimensions merged."""
    return input.flatten(start_dim, end_dim)


@method
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    """With a new dimension of size 1."""
    return x.unsqueeze(dim)


@method
def squeeze(x: Tensor, dim: int | None = None) -> Tensor:
    """Without the dimension `dim` if its size is 1, or without all such."""
    return x.squeeze() if dim is None else x.squeeze(dim)


def tensors_in(name: str, items: Any) -> list[Tensor]:
    if not isinstance(items, (list, tuple)):
        raise _checks.wrong_type("", name, "a list or tuple of Vars", items)
    return [item if isinstance(item, Tensor) else tensor_of("", item) for item in items]


@op
def concat(arr: Sequence[Any], dim: int = 0) -> Tensor:
    """The Vars joined along `dim`."""
    return sf.cat(tensors_in("arr", arr), dim)


cat = concat


@op
def stack(x: Sequence[Any], dim: int = 0) -> Tensor:
    """The Vars joined along a new dimension."""
    return sf.stack(tensors_in("x", x), dim)


@method
def split(d: Tensor, split_size: Any, dim: int = 0) -> Any:
    """Parts of one size, or of the given sizes."""
    return d.split(split_size, dim)


@method
def chunk(x: Tensor, chunks: int, dim: int = 0) -> Any:
    """A list of at most `chunks` parts of equal size, but for the last."""
    return list(x.chunk(chunks, dim))


@method
def unbind(x: Tensor, dim: int = 0) -> Any:
    """A list of the slices of `dim`."""
    return list(x.unbind(dim))


@method
def flip(x: Tensor, dim: Any = 0) -> Tensor:
    """Reversed along one or several dimensions."""
    return x.flip(sizes_in([dim]))


@method
def roll(x: Tensor, shifts: Any, dims: Any = None) -> Tensor:
    """Rotated along `dims`, which are by default the first ones."""
    return x.roll(shifts, range(len(sizes_in([shifts]))) if dims is None else dims)


@method
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero below a diagonal."""
    return input.triu(diagonal)


@method
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Zero above a diagonal."""
    return input.tril(diagonal)


@method
def diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix with a vector on a diagonal, or that diagonal of a matrix."""
    return x.diag(diagonal)


@op
def meshgrid(*tensors: Any) -> Any:
    """A list of the vectors, each repeated along the dimensions of the others."""
    return list(sf.meshgrid(tensors_in("tensors", sizes_in(tensors)), indexing="ij"))


@method
def nonzero(x: Tensor) -> Any:
    """A row of coordinates for each element that is not zero."""
    return x.nonzero().int()


@method
def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """For `dim=1`, `x[i, index[i, j]]`."""
    return x.gather(dim, index)


@method
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices of `dim` that `index` lists."""
    return x.index_select(dim, index)


@method
def scatter(x: Tensor, dim: int, index: Tensor, src: Any, reduce: str = "void") -> Tensor:
    """For `dim=1`, `x` with `src[i, j]` at `[i, index[i, j]]`, or combined there by `reduce`."""
    ops = {"add": "sum", "multiply": "prod", "maximum": "amax", "minimum": "amin"}
    _checks.choice("", "reduce", reduce, ["void", *ops])
    source = sf.as_tensor(src).to(x.dtype)
    if source.numel() == 1:
        source = source.reshape(()).expand_as(index)
    if reduce == "void":
        return x.scatter(dim, index, source)
    return x.scatter_reduce(dim, index, source, ops[reduce])


def _forwards(tensor: Tensor, key: Any) -> tuple[list[int], Any]:
    """Return the dimensions to flip so that the key's slices go forwards, and that key."""
    key = lower(key)
    entries = list(key) if isinstance(key, tuple) else [key]

    def width(entry: Any) -> int:
        is_mask = isinstance(entry, Tensor) and entry.dtype is sf.bool
        return entry.ndim if is_mask else int(entry is not None and entry is not ...)

    flipped, dim = [], 0
    for place, entry in enumerate(entries):
        if isinstance(entry, slice) and 0 <= dim < tensor.ndim and (entry.step or 0) < 0:
            last = tensor.size(dim) - 1
            start, stop, step = entry.indices(last + 1)
            entries[place] = slice(last - start, last - stop, -step)
            flipped.append(dim)
        dim += tensor.ndim - sum(map(width, entries)) if entry is ... else width(entry)
    return flipped, tuple(entries) if flipped else key


def _get_item(self: Var, key: Any) -> Any:
    flipped, forwards = _forwards(self._tensor, key)
    tensor = self._tensor.flip(flipped) if flipped else self._tensor
    found = tensor[forwards]
    part = lift(found.clone() if found is self._tensor else found, wide=True)
    if isinstance(key, (int, np.integer)):
        part._taken_from = self, self._tensor, key
    return part


def _set_item(self: Var, key: Any, value: Any) -> None:
    flipped, key = _forwards(self._tensor, key)
    tensor = self._tensor.flip(flipped) if flipped else self._tensor.clone()
    tensor[key] = (
        value if isinstance(value, (int, float)) else tensor_of("index", value, tensor.dtype)
    )
    origin = self._taken_from
    self.assign(tensor.flip(flipped) if flipped else tensor)
    # In Jittor `x[i][j] = v` changes `x`.
    if origin is not None and origin[0]._tensor is origin[1]:
        origin[0][origin[2]] = self


Var.__getitem__ = _get_item  # type: ignore[method-assign]
Var.__setitem__ = _set_item  # type: ignore[method-assign]

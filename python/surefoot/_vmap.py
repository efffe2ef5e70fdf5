"""Mapping a function over a dimension of its arguments."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from surefoot import _checks, errors, random
from surefoot._C import functions
from surefoot._tensor import Tensor

_DEEPEST = 100  # ends the walk through a container that holds itself


def _children(tree: Any) -> dict[Any, Any] | None:
    """The items of a container by key or place; None for a leaf."""
    if isinstance(tree, dict):
        return tree
    return dict(enumerate(tree)) if isinstance(tree, (tuple, list)) else None


def _leaves(name: str, tree: Any, dims: Any, depth: int = 0) -> Iterator[tuple[Any, int | None]]:
    """Yield each leaf with its entry of `dims`, in which one entry may stand for a container."""
    if depth > _DEEPEST:
        raise errors.ValueError(f"vmap: containers must be nested at most {_DEEPEST} deep")
    children, parts = _children(tree), _children(dims)
    if parts is not None and (children is None or parts.keys() != children.keys()):
        what = "one value" if children is None else f"the items {list(children)}"
        raise errors.ValueError(f"vmap: {name} must have an entry for {what}, got {dims!r}")
    if children is None:
        yield tree, None if dims is None else _checks.integer("vmap", name, dims)
        return
    for key, child in children.items():
        yield from _leaves(name, child, dims if parts is None else parts[key], depth + 1)


def _rebuilt(tree: Any, leaves: Iterator[Any]) -> Any:
    children = _children(tree)
    if children is None:
        return next(leaves)
    items = [_rebuilt(child, leaves) for child in children.values()]
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update(zip(children, items, strict=True))
        return copy
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def _examples(args: tuple[Any, ...], in_dims: Any) -> tuple[int, Iterator[Any]]:
    """The size of the batch, and the arguments for each example."""
    leaves = list(_leaves("in_dims", args, in_dims))
    batches: dict[int, Tensor] = {}
    for place, (leaf, dim) in enumerate(leaves):
        if dim is None:
            continue
        if not isinstance(leaf, Tensor):
            raise _checks.wrong_type("vmap", "an input whose in_dims is not None", "a tensor", leaf)
        batches[place] = leaf.movedim(_checks.position("vmap", "in_dims", dim, leaf.ndim), 0)
    sizes = [len(batch) for batch in batches.values()]
    if len(set(sizes)) != 1:
        raise errors.ValueError(
            f"vmap: in_dims must name at least one dimension, all of one size, got sizes {sizes}"
        )
    # An empty batch takes one example of zeros, to learn the shapes of the results.
    rows = {
        place: iter(batch if sizes[0] else [batch.sum(0, dtype=batch.dtype)])
        for place, batch in batches.items()
    }
    return sizes[0], (
        _rebuilt(args, (next(rows[i]) if i in rows else leaf for i, (leaf, _) in enumerate(leaves)))
        for _ in range(max(sizes[0], 1))
    )


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        alike = (a.shape, a.dtype) == (b.shape, b.dtype)
        return alike and (a.is_meta or a.allclose(b, rtol=0, atol=0, equal_nan=True))
    return a is b or (type(a) is type(b) and a == b)


def _joined(values: list[Any], dim: int | None, size: int) -> Any:
    first = values[0]
    if dim is None:
        if not all(_is_same(first, value) for value in values[1:]):
            raise errors.ValueError("vmap: a result whose out_dims is None must not vary")
        return first
    for value in values:
        if not isinstance(value, Tensor):
            raise _checks.wrong_type(
                "vmap", "a result whose out_dims is not None", "a tensor", value
            )
        if value.shape != first.shape:
            raise errors.ValueError(
                "vmap: func must return one shape for every example, "
                f"got {tuple(first.shape)} and {tuple(value.shape)}"
            )
    dim = _checks.position("vmap", "out_dims", dim, first.ndim + 1)
    return functions.stack(values, dim).narrow(dim, 0, size)


def _results(
    func: Callable[..., Any], examples: Iterator[Any], kwargs: dict[str, Any], randomness: str
) -> Iterator[Any]:
    start = random.get_rng_state()
    for args in examples:
        if randomness == "same":
            random.set_rng_state(start)
        result = func(*args, **kwargs)
        if randomness == "error" and not random.get_rng_state().equal(start):
            random.set_rng_state(start)
            raise errors.ValueError(
                "vmap: randomness must be 'same' or 'different' for a func that draws random "
                "numbers, got 'error'"
            )
        yield result


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that calls `func` on each slice along `in_dims`, and stacks along `out_dims`.

    It is a loop, so it is no faster than one, and it meets any `chunk_size`. Arguments and results
    may be nested in tuples, lists and dicts, and so may the dimensions; None means no batch
    dimension, which keyword arguments never have. `randomness` says whether the examples draw the
    'same' or 'different' numbers, or may draw none. It governs only the default generator.
    """
    if not callable(func):
        raise _checks.wrong_type("vmap", "func", "callable", func)
    for name, dims in (("in_dims", in_dims), ("out_dims", out_dims)):
        list(_leaves(name, dims, dims))
    _checks.instance("vmap", "randomness", randomness, str)
    _checks.choice("vmap", "randomness", randomness, ("error", "same", "different"))
    if chunk_size is not None:
        _checks.integer("vmap", "chunk_size", chunk_size, minimum=1)

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        size, examples = _examples(args, in_dims)
        results = list(_results(func, examples, kwargs, randomness))
        is_lone = isinstance(results[0], Tensor) and isinstance(out_dims, tuple)
        dims = out_dims[0] if is_lone and len(out_dims) == 1 else out_dims
        rows = [list(_leaves("out_dims", result, dims)) for result in results]
        if len({len(row) for row in rows}) > 1:
            raise errors.ValueError("vmap: func must return as many results for every example")
        joined = (
            _joined([leaf for leaf, _ in column], column[0][1], size)
            for column in zip(*rows, strict=True)
        )
        return _rebuilt(results[0], joined)

    return mapped

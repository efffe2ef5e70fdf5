"""`torch.utils._pytree`: nested containers as a list of leaves and a structure."""

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from surefoot import errors

PyTree = Context = Any
_IsLeaf = Callable[[Any], bool] | None


def _split_mapping(mapping: Any) -> tuple[list[Any], Any]:
    return list(mapping.values()), list(mapping)


# For each kind of container: its children and a context, and the container from those.
_NODES: dict[Any, tuple[Callable[..., Any], Callable[..., Any]]] = {
    tuple: (lambda node: (node, None), lambda values, _: tuple(values)),
    list: (lambda node: (node, None), lambda values, _: list(values)),
    dict: (_split_mapping, lambda values, keys: dict(zip(keys, values, strict=True))),
    collections.OrderedDict: (
        _split_mapping,
        lambda values, keys: collections.OrderedDict(zip(keys, values, strict=True)),
    ),
    collections.defaultdict: (
        lambda node: (list(node.values()), (node.default_factory, list(node))),
        lambda values, made: collections.defaultdict(made[0], zip(made[1], values, strict=True)),
    ),
    collections.deque: (lambda node: (node, node.maxlen), collections.deque),
    collections.namedtuple: (lambda node: (node, type(node)), lambda values, kind: kind(*values)),
}


@dataclass(frozen=True)
class TreeSpec:
    """The structure of a tree. That of a leaf has no `type`."""

    type: Any = None
    context: Any = None
    children_specs: tuple["TreeSpec", ...] = ()
    num_leaves: int = 1

    def is_leaf(self) -> bool:
        return self.type is None

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return tree_unflatten(leaves, self)


def register_pytree_node(
    cls: type,
    flatten_fn: Callable[[Any], tuple[list[Any], Any]],
    unflatten_fn: Callable[[Iterable[Any], Any], Any],
    **for_export: object,
) -> None:
    """Make instances of `cls` containers. The keywords serve only exporting, which is absent."""
    if cls in _NODES:
        raise errors.ValueError(f"register_pytree_node: {cls.__name__} is registered already")
    _NODES[cls] = flatten_fn, unflatten_fn


def _kind(node: object) -> Any:
    is_named = isinstance(node, tuple) and hasattr(node, "_fields")
    return collections.namedtuple if is_named and type(node) not in _NODES else type(node)


def tree_flatten(tree: Any, is_leaf: _IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and the structure."""
    leaves: list[Any] = []

    def walk(node: Any) -> TreeSpec:
        if (kind := _kind(node)) not in _NODES or (is_leaf and is_leaf(node)):
            leaves.append(node)
            return TreeSpec()
        children, context = _NODES[kind][0](node)
        specs = tuple(map(walk, children))
        return TreeSpec(kind, context, specs, sum(spec.num_leaves for spec in specs))

    return leaves, walk(tree)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """The tree with that structure and those leaves."""
    leaves = list(leaves)
    if len(leaves) != treespec.num_leaves:
        raise errors.ValueError(
            f"tree_unflatten: leaves must have length {treespec.num_leaves}, got {len(leaves)}"
        )
    return _build(treespec, iter(leaves))


def _build(spec: TreeSpec, leaves: Iterator[Any]) -> Any:
    if spec.is_leaf():
        return next(leaves)
    return _NODES[spec.type][1](
        [_build(each, leaves) for each in spec.children_specs], spec.context
    )


def _leaves_like(spec: TreeSpec, tree: Any) -> list[Any]:
    """The parts of `tree` that stand where `spec` has leaves."""
    if spec.is_leaf():
        return [tree]
    if _kind(tree) is spec.type:
        if spec.type is dict and tree.keys() == set(spec.context):
            tree = {key: tree[key] for key in spec.context}
        children, context = _NODES[spec.type][0](tree)
        if context == spec.context and len(children) == len(spec.children_specs):
            pairs = zip(spec.children_specs, children, strict=True)
            return [leaf for pair in pairs for leaf in _leaves_like(*pair)]
    raise errors.ValueError("tree_map: each of rests must have the structure of tree")


def tree_leaves(tree: Any, is_leaf: _IsLeaf = None) -> list[Any]:
    """The leaves in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: Any, is_leaf: _IsLeaf = None) -> TreeSpec:
    """The structure."""
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: _IsLeaf = None) -> Any:
    """The tree of `func` of each leaf, and of its counterparts in `rests`."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *(_leaves_like(spec, rest) for rest in rests)))


def tree_map_only(
    chosen: Any, /, func: Callable[[Any], Any], tree: Any, is_leaf: _IsLeaf = None
) -> Any:
    """`tree_map` of the leaves that have a type, or satisfy a predicate; the rest are kept."""
    is_predicate = callable(chosen) and not isinstance(chosen, type)

    def apply(leaf: Any) -> Any:
        return func(leaf) if (chosen(leaf) if is_predicate else isinstance(leaf, chosen)) else leaf

    return tree_map(apply, tree, is_leaf=is_leaf)

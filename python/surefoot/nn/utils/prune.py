"""Setting parts of a parameter to zero, and keeping them there through training.

Pruning `weight` keeps the parameter as `weight_orig` and a buffer `weight_mask`, and makes `weight`
their product before each call. An `amount` is a count if it is an int, and a fraction if a float;
both apply to what is not pruned yet.
"""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.module import Module
from surefoot.nn.utils import _arguments, _pruning
from surefoot.nn.utils._pruning import BasePruningMethod, PruningContainer

__all__ = [
    "BasePruningMethod",
    "CustomFromMask",
    "Identity",
    "L1Unstructured",
    "LnStructured",
    "PruningContainer",
    "RandomStructured",
    "RandomUnstructured",
    "custom_from_mask",
    "global_unstructured",
    "identity",
    "is_pruned",
    "l1_unstructured",
    "ln_structured",
    "random_structured",
    "random_unstructured",
    "remove",
]

_Module = TypeVar("_Module", bound=Module)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = _checks.instance("CustomFromMask", "mask", mask, Tensor)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        mask = _pruning.like("CustomFromMask", "mask", self.mask, default_mask)
        return default_mask * mask.to(default_mask)


class _ByAmount(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        call = type(self).__name__
        if isinstance(amount, numbers.Integral):
            self.amount: float = _checks.integer(call, "amount", amount, 0)
        else:
            self.amount = _checks.number(call, "amount", amount, 0, 1)

    def _kept(self, scores: Tensor) -> Tensor:
        """Return whether each score of a vector is above the `amount` lowest."""
        count = self.amount if isinstance(self.amount, int) else round(self.amount * len(scores))
        if count > len(scores):
            raise errors.ValueError(
                f"{type(self).__name__}: amount must be at most {len(scores)}, got {count}"
            )
        lowest = scores.topk(count, largest=False).indices
        return sf.ones_like(scores, dtype=sf.bool).index_fill_(0, lowest, False)


class RandomUnstructured(_ByAmount):
    """Prunes elements at random."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._kept(sf.randperm(t.numel(), device=t.device)).view(t.shape)


class L1Unstructured(_ByAmount):
    """Prunes the elements of the lowest absolute value."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self._kept(t.abs().flatten()).view(t.shape)


class _BySlices(_ByAmount):
    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = _checks.integer(type(self).__name__, "dim", dim)

    def _scores(self, rows: Tensor) -> Tensor:
        return sf.randperm(len(rows), device=rows.device)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        call = type(self).__name__
        if t.dim() < 2:
            raise errors.ValueError(
                f"{call}: the tensor must have at least 2 dimensions, got shape {tuple(t.shape)}"
            )
        dim = _checks.position(call, "dim", self.dim, t.dim())
        kept = self._kept(self._scores(_pruning.rows(t, dim)))
        return default_mask * kept.view(len(kept), *[1] * (t.dim() - dim - 1))


class RandomStructured(_BySlices):
    """Prunes slices along `dim` at random."""


class LnStructured(_BySlices):
    """Prunes the slices along `dim` of the lowest `n`-norm."""

    def __init__(self, amount: float, n: float | str, dim: int = -1) -> None:
        super().__init__(amount, dim)
        self.n = n

    def _scores(self, rows: Tensor) -> Tensor:
        with _checks.speaking_as("LnStructured"):
            return sf.norm(rows, self.n, 1)


def identity(module: _Module, name: str) -> _Module:
    """Give a parameter a mask of ones."""
    with _checks.speaking_as("identity"):
        Identity.apply(module, name)
    return module


def custom_from_mask(module: _Module, name: str, mask: Tensor) -> _Module:
    """Prune a parameter where `mask` is zero."""
    with _checks.speaking_as("custom_from_mask"):
        CustomFromMask.apply(module, name, mask)
    return module


def random_unstructured(module: _Module, name: str, amount: float) -> _Module:
    """Prune elements of a parameter at random."""
    with _checks.speaking_as("random_unstructured"):
        RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: _Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> _Module:
    """Prune the elements of a parameter whose scores, by default their values, are nearest 0."""
    with _checks.speaking_as("l1_unstructured"):
        L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: _Module, name: str, amount: float, dim: int) -> _Module:
    """Prune slices of a parameter along `dim` at random."""
    with _checks.speaking_as("random_structured"):
        RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: _Module,
    name: str,
    amount: float,
    n: float | str,
    dim: int,
    importance_scores: Tensor | None = None,
) -> _Module:
    """Prune the slices of a parameter along `dim` whose scores have the lowest `n`-norm."""
    with _checks.speaking_as("ln_structured"):
        LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: Mapping[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune pairs `(module, name)` as one vector, with `pruning_method(**kwargs)`."""
    call = "global_unstructured"
    pairs = list(parameters) if isinstance(parameters, Iterable) else []
    if not pairs or not all(isinstance(pair, (tuple, list)) and len(pair) == 2 for pair in pairs):
        raise _checks.wrong_type(call, "parameters", "one or more (module, name)", parameters)
    if not isinstance(pruning_method, type) or not issubclass(pruning_method, BasePruningMethod):
        raise _checks.wrong_type(call, "pruning_method", "a pruning class", pruning_method)
    kind = getattr(pruning_method, "PRUNING_TYPE", None)
    _checks.choice(call, "the method's PRUNING_TYPE", kind, ["unstructured"])
    given = {} if importance_scores is None else importance_scores
    if not isinstance(given, Mapping):
        raise _checks.wrong_type(call, "importance_scores", "a dict", given)

    scores, masks = [], []
    for module, name in pairs:
        tensor = _pruning.prunable(call, module, name).detach()
        score = given.get((module, name), tensor)
        scores.append(_pruning.like(call, "each of importance_scores", score, tensor).detach())
        masks.append(getattr(module, f"{name}_mask", sf.ones_like(tensor)))
    with _checks.speaking_as(call):
        whole = PruningContainer(pruning_method(**kwargs)).compute_mask(
            *(sf.cat([each.flatten() for each in tensors]) for tensors in (scores, masks))
        )
        parts = whole.split([mask.numel() for mask in masks])
        for (module, name), part, mask in zip(pairs, parts, masks, strict=True):
            CustomFromMask.apply(module, name, part.view_as(mask))


def remove(module: _Module, name: str) -> _Module:
    """Make a pruned tensor a plain parameter again. It keeps its zeros."""
    _arguments.named_tensor("remove", module, name)
    if (found := _pruning.hook_of(module, name)) is None:
        raise errors.ValueError(f"remove: name must be that of a pruned tensor, got {name!r}")
    found[1].remove(module)
    del module._forward_pre_hooks[found[0]]
    return module


def is_pruned(module: Module) -> bool:
    """Whether this module, or one below it, has a pruned tensor."""
    return any(
        isinstance(hook, BasePruningMethod)
        for each in _checks.instance("is_pruned", "module", module, Module).modules()
        for hook in each._forward_pre_hooks.values()
    )

"""The hook that applies a pruning mask, and the way that several masks combine."""

import abc
from collections.abc import Iterator
from typing import Any, ClassVar

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter
from surefoot.nn.utils import _arguments


def like(call: str, name: str, value: Tensor, tensor: Tensor) -> Tensor:
    """Return `value`, which must have the shape of the tensor that is pruned."""
    if _checks.instance(call, name, value, Tensor).shape != tensor.shape:
        raise errors.ValueError(
            f"{call}: {name} must have shape {tuple(tensor.shape)}, got {tuple(value.shape)}"
        )
    return value


def hook_of(module: Module, name: str) -> tuple[int, "BasePruningMethod"] | None:
    """Return the hook that prunes `name`, after its key."""
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key, hook
    return None


def prunable(call: str, module: Module, name: str) -> Tensor:
    """Return the tensor `name`, which must be a parameter or be pruned already."""
    tensor = _arguments.named_tensor(call, module, name)
    if hook_of(module, name) is None:
        if name not in module._parameters:
            raise errors.ValueError(f"{call}: name must be that of a parameter, got {name!r}")
        for needed in f"{name}_orig", f"{name}_mask":
            if hasattr(module, needed):
                raise errors.KeyError(f"{call}: the module must have no attribute {needed!r}")
    return tensor


class BasePruningMethod(abc.ABC):
    """Subclass it with `compute_mask` and a `PRUNING_TYPE`, and call `apply`.

    On a tensor that is pruned already, the type says what `compute_mask` sees: the elements that
    are left if 'unstructured', the slices along `self.dim` if 'structured', and all if 'global'.
    """

    PRUNING_TYPE: ClassVar[str]
    _tensor_name: str

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Return `default_mask` with zeros for whatever else is pruned, given the scores `t`."""

    def apply_mask(self, module: Module) -> Tensor:
        """Return the original parameter times its mask."""
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        mask: Tensor = getattr(module, f"{self._tensor_name}_mask")
        return mask.to(original.dtype) * original

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> "BasePruningMethod":
        """Prune a parameter with `cls(*args, **kwargs)`, and return the hook."""
        call = cls.__name__
        tensor = prunable(call, module, name)
        earlier = hook_of(module, name)
        method = cls(*args, **kwargs)
        method._tensor_name = name
        scores = tensor if importance_scores is None else importance_scores
        like(call, "importance_scores", scores, tensor)
        if earlier is None:
            mask = sf.ones_like(tensor)
        else:
            mask = getattr(module, f"{name}_mask").detach().clone()
            before = earlier[1] if isinstance(earlier[1], PruningContainer) else [earlier[1]]
            method = PruningContainer(*before, method)
        mask = like(call, "the mask", method.compute_mask(scores.detach(), mask), tensor)

        if earlier is None:
            module.register_parameter(f"{name}_orig", module._parameters.pop(name))
        else:
            del module._forward_pre_hooks[earlier[0]]
        module.register_buffer(f"{name}_mask", mask.detach())
        method(module, ())
        module.register_forward_pre_hook(method)
        return method

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """Return a pruned copy of a tensor."""
        call = f"{type(self).__name__}.prune"
        _checks.instance(call, "t", t, Tensor)
        scores = t if importance_scores is None else importance_scores
        mask = sf.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(
            like(call, "importance_scores", scores, t), like(call, "default_mask", mask, t)
        )

    def remove(self, module: Module) -> None:
        """Make the pruned tensor a plain parameter again, with its zeros."""
        name = self._tensor_name
        parameter: Parameter = getattr(module, f"{name}_orig")
        parameter.data = self.apply_mask(module).detach()
        for attribute in name, f"{name}_orig", f"{name}_mask":
            delattr(module, attribute)
        setattr(module, name, parameter)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, oldest first. Each works on what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        """Append a method for the same tensor."""
        call = "PruningContainer"
        if not isinstance(method, BasePruningMethod):
            raise _checks.wrong_type(call, "method", "a BasePruningMethod", method)
        name = getattr(method, "_tensor_name", "")
        if vars(self).setdefault("_tensor_name", name) != name:
            raise errors.ValueError(
                f"{call}: method must prune {self._tensor_name!r}, got one for {name!r}"
            )
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[_checks.position("PruningContainer", "idx", idx, len(self))]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """Return `default_mask`, less what the newest method prunes of the rest."""
        method, mask = self[-1], default_mask.to(t.dtype, copy=True)
        call, kinds = type(method).__name__, ("unstructured", "structured", "global")
        kind = _checks.choice(call, "PRUNING_TYPE", getattr(method, "PRUNING_TYPE", None), kinds)
        left: Any = ...
        if kind == "unstructured":
            left = mask == 1
        elif kind == "structured":
            dim = _checks.position(call, "dim", getattr(method, "dim", None), t.dim())
            left = (*[slice(None)] * dim, rows(mask, dim).any(1))
        mask[left] = method.compute_mask(t[left], mask[left]).to(mask.dtype)
        return mask


def rows(tensor: Tensor, dim: int) -> Tensor:
    """Return a matrix with a row for each slice along `dim`."""
    return tensor.movedim(dim, 0).unsqueeze(-1).flatten(1)

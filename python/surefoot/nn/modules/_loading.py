"""Loading a state dict into a module: all of it, or none of it."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.nn.parameter import Parameter, is_lazy

if TYPE_CHECKING:
    from surefoot.nn.modules.module import Module

EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """The keys that only the module has, and those that only the state dict has."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return (
            f"_IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def load(root: "Module", state: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    """Load `state` into `root`, or raise and leave its parameters and buffers as they were."""
    if not any(module._customises_loading() for module in root.modules()):
        _load_tree(root, state, strict, {"check_only": True})
        return _load_tree(root, state, strict, {"assign_to_params_buffers": assign})

    # The user's code must run once and see loaded values, so there can be no trial run.
    before = [
        (module, name, tensor, type(tensor), tensor.detach().clone())
        for module in root.modules()
        for name, tensor in module._saved_tensors().items()
    ]
    try:
        return _load_tree(root, state, strict, {"assign_to_params_buffers": assign})
    except BaseException:
        for module, name, tensor, kind, values in before:
            setattr(module, name, tensor)
            if tensor.data.shape == values.shape:
                tensor.detach().copy_(values)
            else:
                tensor.data = values
            tensor.__class__ = kind  # a lazy tensor may have been materialised
        raise


def _load_tree(
    root: "Module", state: Mapping[str, Any], strict: bool, options: dict[str, bool]
) -> IncompatibleKeys:
    keys = IncompatibleKeys([], [])
    problems: list[str] = []
    metadata = getattr(state, "_metadata", {})

    def visit(module: "Module", entries: dict[str, Any], prefix: str) -> None:
        local = {**metadata.get(prefix[:-1], {}), **options}
        module._load_from_state_dict(entries, prefix, local, True, *keys, problems)
        for name, child in module._modules.items():
            if child is not None:
                start = f"{prefix}{name}."
                visit(child, {k: v for k, v in entries.items() if k.startswith(start)}, start)
        for hook in list(module._load_state_dict_post_hooks.values()):
            hook(module, keys)

    visit(root, OrderedDict(state), "")
    if strict:
        for kind, names in zip(("Missing", "Unexpected"), keys, strict=True):
            if names:
                listed = ", ".join(f'"{name}"' for name in names)
                problems.append(f"{kind} key(s) in state_dict: {listed}")
    if problems:
        raise errors.ValueError(f"{type(root).__name__}.load_state_dict: {'; '.join(problems)}")
    return keys


def load_own_entries(
    module: "Module",
    state: dict[str, Any],
    prefix: str,
    metadata: dict[str, Any],
    keys: IncompatibleKeys,
    problems: list[str],
) -> None:
    """Load what belongs to `module` itself, and note whatever does not fit."""
    tensors = module._saved_tensors()
    for name, tensor in tensors.items():
        key = prefix + name
        if key not in state:
            if (metadata.get("version") or 1) >= module._saved_since_version.get(name, 0):
                keys.missing_keys.append(key)
        elif is_lazy(tensor) and is_lazy(state[key]):
            continue
        elif problem := _misfit(key, state[key], tensor):
            problems.append(problem)
        elif metadata.get("assign_to_params_buffers"):
            value = state[key].reshape(()) if state[key].dim() > tensor.dim() else state[key]
            if isinstance(tensor, Parameter):
                value = value if isinstance(value, Parameter) else Parameter(value, False)
                value.requires_grad_(tensor.requires_grad)
            setattr(module, name, value)
        elif not metadata.get("check_only"):
            with sf.no_grad():
                tensor.copy_(state[key].reshape(tensor.shape))

    own = set(tensors)
    if module._overrides_method("set_extra_state"):
        own.add(EXTRA_STATE)
        if prefix + EXTRA_STATE in state:
            module.set_extra_state(state[prefix + EXTRA_STATE])
        else:
            keys.missing_keys.append(prefix + EXTRA_STATE)

    for key in state:
        if key.startswith(prefix):
            name, dot, _ = key[len(prefix) :].partition(".")
            if not (module._modules.get(name) is not None if dot else name in own):
                keys.unexpected_keys.append(key)


def _misfit(key: str, value: object, tensor: Tensor) -> str | None:
    if not isinstance(value, Tensor):
        return f"{key} must be a Tensor, got {type(value).__name__}"
    if is_lazy(value) or is_lazy(tensor):
        return f"{key} must be initialised in both the module and the state dict, or in neither"
    wanted, got = tuple(tensor.shape), tuple(value.shape)
    # Old checkpoints hold scalars as one-element vectors.
    if got != wanted and (wanted, got) != ((), (1,)):
        return f"size mismatch for {key}: the module has shape {wanted}, got {got}"
    if value.is_complex() and not tensor.is_complex():
        return f"{key} must be real, got {value.dtype}"
    return None

"""The base class of optimizers."""

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from surefoot import Tensor, _checks, errors
from surefoot._gradients import clear_gradients
from surefoot.optim import _options
from surefoot.utils.hooks import RemovableHandle, _add_hook

__all__ = [
    "Optimizer",
    "ParamsT",
    "StateDict",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
    "required",
]

ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict = dict[str, Any]
_Group = dict[str, Any]
_Hook = Callable[..., Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


#: The default of an option that each parameter group must set for itself.
required = _Required()

_global_pre_hooks: OrderedDict[int, _Hook] = OrderedDict()
_global_post_hooks: OrderedDict[int, _Hook] = OrderedDict()


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(optimizer, args, kwargs)` before the `step` of every optimizer."""
    return _add_hook("register_optimizer_step_pre_hook", _global_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """Call `hook(optimizer, args, kwargs)` after the `step` of every optimizer."""
    return _add_hook("register_optimizer_step_post_hook", _global_post_hooks, hook)


def _with_step_hooks(step: _Hook) -> _Hook:
    @functools.wraps(step)
    def hooked_step(self: "Optimizer", /, *args: Any, **kwargs: Any) -> Any:
        # Only the outermost `step` runs the hooks, not one reached through `super()`.
        self._opt_called = True
        if not (self._hooks or _global_pre_hooks or _global_post_hooks) or self._in_hooked_step:
            return step(self, *args, **kwargs)
        args = (self, *args)
        self._in_hooked_step = True
        try:
            for hook in [*_global_pre_hooks.values(), *self._hooks_at("step_pre")]:
                if (changed := hook(self, args, kwargs)) is not None:
                    if not isinstance(changed, tuple) or len(changed) != 2:
                        name, allowed = "a step pre-hook's result", "None or (args, kwargs)"
                        raise _checks.wrong_type(type(self).__name__, name, allowed, changed)
                    args, kwargs = changed
            loss = step(*args, **kwargs)
            for hook in [*self._hooks_at("step_post"), *_global_post_hooks.values()]:
                hook(self, args, kwargs)
        finally:
            self._in_hooked_step = False
        return loss

    return hooked_step


class Optimizer:
    """Holds groups of parameters, the options of each group and the state of each parameter.

    `params` gives tensors, (name, tensor) pairs, or dicts of "params" and options that replace
    `defaults`. Subclasses define `step`.
    """

    # Wrappers of other optimizers often skip `__init__`.
    _hooks: dict[str, OrderedDict[int, _Hook]] | None = None
    _opt_called = False
    _in_hooked_step = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in cls.__dict__:
            cls.step = _with_step_hooks(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        self.defaults = _checks.instance(type(self).__name__, "defaults", defaults, dict)
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[_Group] = []
        entries = self._listed(params)
        if not entries:
            raise errors.ValueError(f"{type(self).__name__}: params must not be empty")
        for group in entries if isinstance(entries[0], dict) else [{"params": entries}]:
            self.add_param_group(group)

    def _listed(self, params: object) -> list[Any]:
        call = type(self).__name__
        allowed = "an ordered iterable of tensors or dicts, such as model.parameters()"
        # A set has another order in each run, which would scramble a saved state.
        if isinstance(params, (Tensor, set, frozenset)):
            raise _checks.wrong_type(call, "params", allowed, params)
        return _options.listed(call, "params", params, allowed)

    def _check_group(self, group: _Group) -> None:
        """Raise if an option of `group` is not allowed."""

    def _check_state(self, parameter: Tensor, state: dict[str, Any]) -> None:
        """Raise if `state`, which is about to be loaded, cannot be that of `parameter`."""

    def add_param_group(self, param_group: _Group) -> None:
        """Add a dict of "params" and options; the options that it lacks take their defaults."""
        call = type(self).__name__
        if "params" not in _checks.instance(call, "each parameter group", param_group, dict):
            raise errors.KeyError(
                f"{call}: a parameter group must have the key 'params', got {list(param_group)}"
            )
        given = param_group["params"]
        entries = [given] if isinstance(given, Tensor) else self._listed(given)
        group = {**param_group, "params": entries}
        if entries and all(isinstance(entry, tuple) and len(entry) == 2 for entry in entries):
            group["param_names"], group["params"] = map(list, zip(*entries, strict=True))
        self._check_new_parameters(group["params"])
        if self.param_groups and ("param_names" in group) != (
            "param_names" in self.param_groups[0]
        ):
            raise errors.ValueError(f"{call}: either all parameter groups have names or none does")
        for name, default in self.defaults.items():
            if group.setdefault(name, default) is required:
                raise errors.ValueError(f"{call}: each parameter group must set {name}")
        self._check_group(group)
        param_group.update(group)
        self.param_groups.append(param_group)

    def _check_new_parameters(self, parameters: list[Any]) -> None:
        call = type(self).__name__
        taken = {id(parameter) for group in self.param_groups for parameter in group["params"]}
        for place, parameter in enumerate(parameters):
            name = f"params[{place}]"
            _checks.instance(call, name, parameter, Tensor)
            if not (parameter.is_leaf or parameter.retains_grad):
                raise errors.ValueError(f"{call}: {name} must be a leaf, got the result of an op")
            if id(parameter) in taken:
                raise errors.ValueError(f"{call}: {name} is already in another parameter group")
        if len(set(map(id, parameters))) < len(parameters):
            message = f"{call}: a group holds duplicate parameters, which each step updates twice"
            warnings.warn(message, stacklevel=5)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` recomputes the gradients and returns the loss."""
        raise errors.NotImplementedError(f"{type(self).__name__}: the optimizer has no step method")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradient of every parameter, or fill it with zeros."""
        set_to_none = _checks.flag("zero_grad", "set_to_none", set_to_none)
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before `step`; it may return new (args, kwargs)."""
        return self._register("step_pre", hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after `step`."""
        return self._register("step_post", hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return self._register("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`; it may return another dict."""
        return self._register("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before a load; it may return another dict to load."""
        return self._register("load_state_dict_pre", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after `load_state_dict`."""
        return self._register("load_state_dict_post", hook, prepend)

    def _register(self, moment: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        call = f"register_{moment}_hook"
        self._hooks = self._hooks or {}
        table = self._hooks.setdefault(moment, OrderedDict())
        return _add_hook(call, table, hook, _checks.flag(call, "prepend", prepend))

    def _hooks_at(self, moment: str) -> list[_Hook]:
        return list(self._hooks[moment].values()) if self._hooks and moment in self._hooks else []

    def _through_hooks(self, moment: str, state_dict: StateDict) -> StateDict:
        for hook in self._hooks_at(moment):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def state_dict(self) -> dict[str, Any]:
        """Return "state" and "param_groups", with each parameter replaced by its number."""
        for hook in self._hooks_at("state_dict_pre"):
            hook(self)
        numbers: dict[int, int] = {}
        groups, count = [], 0
        for group in self.param_groups:
            options = {name: value for name, value in group.items() if name != "params"}
            members = enumerate(group["params"], count)
            options["params"] = [numbers.setdefault(id(p), number) for number, p in members]
            groups.append(options)
            count += len(group["params"])
        state = {numbers.get(id(key), key): value for key, value in self.state.items()}
        return self._through_hooks("state_dict_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take a copy of what `state_dict` returned. A refused load changes nothing."""
        if isinstance(state_dict, Mapping):
            state_dict = self._through_hooks("load_state_dict_pre", dict(state_dict))
        saved_groups = self._saved_groups(state_dict)
        parameters: dict[int, Tensor] = {}
        groups = []
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            parameters.update(zip(saved["params"], group["params"], strict=True))
            groups.append({**copy.deepcopy(saved), "params": group["params"]})
            if "param_names" in group:
                groups[-1].setdefault("param_names", group["param_names"])
            for name, default in self.defaults.items():
                groups[-1].setdefault(name, default)
            self._check_group(groups[-1])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if (parameter := parameters.get(key)) is None:
                state[key] = copy.deepcopy(value)
            else:
                state[parameter] = _copy_for(parameter, value)
                self._check_state(parameter, state[parameter])
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._hooks_at("load_state_dict_post"):
            hook(self)

    def _saved_groups(self, state_dict: Mapping[str, Any]) -> list[_Group]:
        call = f"{type(self).__name__}.load_state_dict"
        try:
            groups = list(state_dict["param_groups"])
            got = [len(list(map(hash, group["params"]))) for group in groups]
            state_dict["state"].items()
        except (AttributeError, IndexError, KeyError, TypeError) as error:
            raise errors.ValueError(
                f"{call}: state_dict must hold an optimizer's 'state' and 'param_groups'"
            ) from error
        wanted = [len(group["params"]) for group in self.param_groups]
        if got != wanted:
            raise errors.ValueError(f"{call}: param_groups must have sizes {wanted}, got {got}")
        return groups

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __repr__(self) -> str:
        blocks = (
            f"\nParameter Group {number}\n"
            + "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
            for number, group in enumerate(self.param_groups)
        )
        return f"{type(self).__name__} ({''.join(blocks)})"


def _copy_for(parameter: Tensor, value: Any, key: object = None) -> Any:
    """Copy saved state, moving its tensors to the device and precision of `parameter`."""
    if isinstance(value, dict):
        return {name: _copy_for(parameter, item, name) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_for(parameter, item) for item in value)
    if not isinstance(value, Tensor):
        return copy.deepcopy(value)
    # Numbers that steer the update keep their precision.
    is_number = key == "step" or (key in ("eta", "mu", "mu_product") and not value.dim())
    if parameter.is_global or value.is_global:
        from surefoot._global import _api

        value = _api.optimizer_state(parameter, value, is_number)
    if is_number:
        return value.detach().clone()
    cast = value.is_floating_point() and parameter.is_floating_point()
    cast = cast or (value.is_complex() and parameter.is_complex())
    return value.detach().to(parameter.device, parameter.dtype if cast else value.dtype).clone()

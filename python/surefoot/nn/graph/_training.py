"""The optimizers of a graph: recorded with the step where that is possible, else run after it."""

import contextlib
import operator
from collections.abc import Iterator
from typing import Any

from surefoot import _checks, _types, default_generator, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.autograd.grad_mode import no_grad
from surefoot.nn.graph import _location
from surefoot.nn.graph._numbers import NeedsValueError, Numbers
from surefoot.nn.graph._places import Place
from surefoot.nn.graph._snapshot import Snapshot
from surefoot.nn.parameter import is_lazy
from surefoot.nn.utils import clip_grad_norm_
from surefoot.optim import LBFGS, Optimizer, lr_scheduler
from surefoot.optim import optimizer as optimizer_module
from surefoot.optim._elementwise import ElementwiseOptimizer

# The options that schedules change. Any other is part of a plan.
_VARIABLE = ("lr", "betas", "momentum", "weight_decay")
_CLIPPING = ("clip_grad_max_norm", "clip_grad_norm_type")
_GLOBAL_HOOKS = (optimizer_module._global_pre_hooks, optimizer_module._global_post_hooks)


def _is_built_in(optimizer: Optimizer) -> bool:
    """Whether its step is ours alone, which checks everything before it changes anything."""
    hooked = optimizer._hooks_at("step_pre") or optimizer._hooks_at("step_post")
    step = getattr(optimizer.step, "__func__", None)
    return step is ElementwiseOptimizer.step and not hooked and not any(_GLOBAL_HOOKS)


def _is_variable(name: str, value: Any) -> bool:
    """A momentum or decay of 0 leaves work out, and a low beta makes `lerp` take another form."""
    if name not in _VARIABLE or not isinstance(value, (int, float)):
        return False
    return name == "lr" or value > (0.5 if name == "betas" else 0)


def _plain(option: Any) -> Any:
    if isinstance(option, (tuple, list)):
        return tuple(map(_plain, option))
    return option.item() if isinstance(option, Tensor) else option


def _filled(option: Any, numbers: Iterator[float]) -> Any:
    if isinstance(option, tuple):
        return tuple(_filled(part, numbers) for part in option)
    return next(numbers) if option is ... else option


def clip_groups(optimizer: Optimizer) -> None:
    """Clip the gradients of each group that has OneFlow's option `clip_grad_max_norm`."""
    for group in optimizer.param_groups:
        if "clip_grad_max_norm" in group:
            norm_type = float(group.get("clip_grad_norm_type", 2))
            clip_grad_norm_(group["params"], group["clip_grad_max_norm"], norm_type)


class Training:
    def __init__(self) -> None:
        self.optimizers: list[Optimizer] = []
        self.schedulers: list[Any] = []
        self.scaler: Any = None
        #: Set once an optimizer has asked for a value that only a replay knows.
        self.needs_values = False
        #: The schedulers whose last step raised.
        self.behind: list[Any] = []
        self._seen: list[Any] | None = None
        # Each group's options with `...` for the variable ones, and a tensor of those.
        self._options: tuple[list[dict[str, Any]], Tensor] = ([], functions.empty(0))

    def add(self, optimizer: Optimizer, scheduler: Any) -> None:
        call = "add_optimizer"
        if not isinstance(optimizer, Optimizer):
            raise _checks.wrong_type(call, "optim", "an Optimizer", optimizer)
        if isinstance(optimizer, LBFGS):
            raise errors.ValueError(f"{call}: optim must not need a closure, got LBFGS")
        if optimizer in self.optimizers:
            raise errors.ValueError(f"{call}: optim has been added already")
        if scheduler is not None:
            if not isinstance(scheduler, lr_scheduler.LRScheduler):
                raise _checks.wrong_type(call, "lr_sch", "an LRScheduler or None", scheduler)
            if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau):
                raise errors.ValueError(
                    f"{call}: lr_sch must not need a metric; step ReduceLROnPlateau between calls"
                )
            if scheduler.optimizer is not optimizer:
                raise errors.ValueError(f"{call}: lr_sch must be a scheduler of optim")
            self.schedulers.append(scheduler)
        self.optimizers.append(optimizer)

    def step_schedulers(self) -> None:
        """The update is done by now, so a failure waits for the call that needs the next rate."""
        for scheduler in self.schedulers:
            try:
                scheduler.step()
            except Exception:
                self.behind.append(scheduler)

    def catch_up(self) -> None:
        while self.behind:
            self.behind[0].step()
            del self.behind[0]

    @contextlib.contextmanager
    def watching_the_scaler(self) -> Iterator[None]:
        """Object if `build` scales the loss again, or takes the gradients for unscaled ones."""
        scaler = self.scaler
        if scaler is None:
            yield
            return
        made: dict[Any, tuple[Any, int]] = {}

        def note(leaf: Any) -> None:
            made[leaf] = leaf.grad, leaf.grad._version

        with contextlib.ExitStack() as hooks:
            for leaf in self.parameters():
                if leaf.requires_grad and not is_lazy(leaf):
                    hooks.enter_context(leaf.register_post_accumulate_grad_hook(note))
            scaler._has_scaled = "not in build"
            yield
        if scaler._has_scaled is True:
            raise errors.ValueError(
                "Graph: build must call loss.backward() without scale(), as set_grad_scaler has "
                "that done for it"
            )
        if any(grad._version != at or leaf.grad is not grad for leaf, (grad, at) in made.items()):
            _location.warn(
                "Graph: build changes gradients that the GradScaler has yet to unscale. To clip "
                "them, give the optimizer's groups the option clip_grad_max_norm."
            )

    def is_recorded(self) -> bool:
        """Whether the updates are part of a plan. If not, `step` must follow each replay."""
        return not (self.scaler or self.needs_values) and all(map(_is_built_in, self.optimizers))

    def options(self) -> tuple[list[dict[str, Any]], Tensor]:
        """Return what a plan with recorded updates depends on, and the argument that it takes."""
        values: list[Any] = []
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                values += group.values()
        seen = self._seen
        if seen is None or len(seen) != len(values) or not all(map(operator.is_, seen, values)):
            self._seen = values if self._read_options() else None
        return self._options

    def _read_options(self) -> bool:
        """Return whether they are immutable, and so need not be read until one is replaced."""
        numbers: list[float] = []

        def fixed(name: str, option: Any) -> Any:
            if isinstance(option, tuple):
                return tuple(fixed(name, part) for part in option)
            if not _is_variable(name, option):
                return option
            numbers.append(option)
            return ...

        groups, immutable = [], True
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                optimizer._check_group(group)
                options = {
                    key: group[key] for key in (*optimizer.defaults, *_CLIPPING) if key in group
                }
                groups.append({key: fixed(key, _plain(value)) for key, value in options.items()})
                for value in options.values():
                    parts = value if isinstance(value, tuple) else (value,)
                    immutable &= not any(isinstance(part, (Tensor, list)) for part in parts)
        self._options = groups, functions.tensor(numbers, dtype=_types.float64, device="cpu")
        return immutable

    def parameters(self) -> list[Tensor]:
        groups = (group for optimizer in self.optimizers for group in optimizer.param_groups)
        return [parameter for group in groups for parameter in group["params"]]

    def watched(self) -> tuple[list[Any], list[Any]]:
        """Return the containers that a plan depends on: in depth, and for their own items."""
        deep: list[Any] = []
        shallow: list[Any] = list(_GLOBAL_HOOKS)
        for optimizer in self.optimizers:
            deep += [Place(group, "params") for group in optimizer.param_groups]
            shallow.append(optimizer.param_groups)
            if self.is_recorded():
                optimizer._opt_called = True
                deep += [optimizer.state, optimizer._hooks]
                shallow.append(vars(optimizer))
        return deep, shallow

    def record_updates(self, recording: object, variables: Tensor) -> None:
        """Run each optimizer's own update, on numbers that stand for the variable options."""
        numbers = Numbers(recording)
        remaining = map(numbers.of, variables)
        templates = iter(self._options[0])
        try:
            for optimizer in self.optimizers:
                assert isinstance(optimizer, ElementwiseOptimizer)
                clip_groups(optimizer)
                for group in optimizer.param_groups:
                    options = {k: _filled(v, remaining) for k, v in next(templates).items()}
                    work = optimizer._pair_up(group)
                    try:
                        with no_grad():
                            optimizer._update({**options, "_read": numbers.of}, work)
                    except errors.ValueError as error:  # as it has read a tensor
                        raise NeedsValueError from error
            numbers.require_all_used()
        finally:
            numbers.close()

    @contextlib.contextmanager
    def undoing(self, tensors: list[Tensor]) -> Iterator[None]:
        """Restore `tensors` and the optimizers if a replay and the `step` after it raise."""
        states = Snapshot([])
        if all(map(_is_built_in, self.optimizers)) and len(self.optimizers) == 1:
            trained = set(map(id, self.parameters()))
            tensors = [tensor for tensor in tensors if id(tensor) not in trained]
        else:
            states = Snapshot([optimizer.state for optimizer in self.optimizers])
        # A clone costs nothing until its original is written to.
        former = [
            (tensor, tensor._version, tensor.detach().clone())
            for tensor in tensors + states.tensors
            if not is_lazy(tensor)
        ]
        stream = default_generator.get_state()
        try:
            yield
        except BaseException:
            states.restore()
            default_generator.set_state(stream)
            if self.scaler:
                self.scaler._progress.clear()
            for tensor, version, values in former:
                if tensor._version != version or tensor.requires_grad:
                    tensor.data.copy_(values)
            raise

    def step(self, gradients: list[Tensor | None]) -> None:
        """Step the optimizers in Python, given a gradient for each of `parameters`."""
        former = [(parameter, parameter.grad) for parameter in self.parameters()]
        try:
            for (parameter, _), gradient in zip(former, gradients, strict=True):
                parameter.grad = gradient
            for optimizer in self.optimizers:
                if self.scaler:
                    self.scaler.unscale_(optimizer)
                clip_groups(optimizer)
                self.scaler.step(optimizer) if self.scaler else optimizer.step()
            if self.scaler:
                self.scaler.update()
        finally:
            for parameter, gradient in former:
                parameter.grad = gradient

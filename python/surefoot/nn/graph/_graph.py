"""`nn.Graph`."""

import warnings
import weakref
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from surefoot import _C, _checks, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.nn.graph import _listing
from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._numbers import NeedsValueError
from surefoot.nn.graph._recording import Call, Plan, Recorder
from surefoot.nn.graph._saved import SavedGraph
from surefoot.nn.graph._snapshot import Snapshot
from surefoot.nn.graph._structure import Structure, flatten, unflatten
from surefoot.nn.modules.module import Module

if TYPE_CHECKING:
    from surefoot.nn.graph._training import Training
    from surefoot.optim import Optimizer

_RECORDINGS_BEFORE_WARNING = 10


class _State:
    """All that a graph changes as it runs, apart from the attributes that plans depend on."""

    def __init__(self) -> None:
        self.plans: list[Plan] = []  # the most recently used first
        self.config = GraphConfig()
        self.training: Training | None = None
        self.own: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self.recordings_in_a_row = 0
        self.prints_plans = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has other tensors, so it records its own plans."""
        return _State, (), {"config": self.config, "training": self.training}


class Graph:
    """A whole step, which the first call records and later calls replay in C++.

    Subclass it, hold modules as attributes, and write `build`. To train, call `add_optimizer` in
    `__init__` and `loss.backward()` in `build`. The modules' parameters stay shared.
    """

    _is_graph = True

    def __init__(self) -> None:
        self._graph_state = _State()

    def __getattr__(self, name: str) -> Any:
        if name == "_graph_state":
            raise errors.Error(
                f"{type(self).__name__}: __init__ must call super().__init__() first"
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def build(self, *args: Any, **kwargs: Any) -> Any:
        """Compute one step. Its tensors have no values, as it runs only to be recorded."""
        raise errors.NotImplementedError(f"{type(self).__name__}: the graph has no build method")

    @property
    def config(self) -> GraphConfig:
        """Its settings."""
        return self._graph_state.config

    @property
    def training(self) -> bool:
        """Whether it has an optimizer."""
        training = self._graph_state.training
        return training is not None and bool(training.optimizers)

    @property
    def is_compiled(self) -> bool:
        """Whether it has recorded a plan."""
        return bool(self._graph_state.plans)

    def _training(self) -> "Training":
        from surefoot.nn.graph._training import Training

        state = self._graph_state
        state.plans.clear()
        return state.training or Training()

    def add_optimizer(self, optim: "Optimizer", lr_sch: Any = None) -> None:
        """Make each call start from no gradients, and end with a step of `optim` and `lr_sch`."""
        training = self._training()
        training.add(optim, lr_sch)
        self._graph_state.training = training

    def set_grad_scaler(self, grad_scaler: Any = None) -> None:
        """Scale the loss by a `GradScaler`, which then also decides whether to skip an update."""
        from surefoot.amp.grad_scaler import GradScaler

        if grad_scaler is not None and not isinstance(grad_scaler, GradScaler):
            raise _checks.wrong_type("set_grad_scaler", "grad_scaler", "a GradScaler", grad_scaler)
        training = self._graph_state.training = self._training()
        training.scaler = grad_scaler if grad_scaler and grad_scaler.is_enabled() else None

    def debug(self, v_level: int = 0) -> None:
        """From now on print each plan when it is recorded, unless `v_level` is -1."""
        self._graph_state.prints_plans = _checks.integer("debug", "v_level", v_level, -1) >= 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run one step. The results have no history. A step that raises has changed nothing."""
        state = self._graph_state
        if _C._is_recording():
            if self.training:
                raise errors.ValueError("Graph: build must not call a graph that has an optimizer")
            return self.build(*args, **kwargs)
        tensors: Sequence[Tensor] = args
        structure: Structure = None
        for argument in args:
            if not isinstance(argument, Tensor):
                structure = ()
        if kwargs or structure is not None:
            tensors = []
            structure = flatten((args, kwargs), tensors, "the arguments")
        training = state.training
        if training is None:
            return self._run(state, tensors, structure, (), None)
        if not training.optimizers:
            raise errors.ValueError("Graph: a graph with a GradScaler must have an optimizer")
        while training.is_recorded():
            fixed, variables = training.options()
            try:
                output = self._run(state, tensors, structure, (variables,), fixed)
                break
            except NeedsValueError:
                training.needs_values = True
        else:
            output = self._run_and_step(state, training, tensors, structure)
        for scheduler in training.schedulers:
            scheduler.step()
        return output

    def _run_and_step(
        self, state: _State, training: "Training", tensors: Sequence[Tensor], structure: Structure
    ) -> Any:
        extra: tuple[Tensor, ...] = ()
        if training.scaler:
            one = functions.ones((), dtype=_types.float32, device=training.parameters()[0].device)
            extra = (training.scaler.scale(one),)
        snapshot = state.plans[0].snapshot if state.plans else self._snapshot()
        with training.undoing(snapshot.tensors):
            output, gradients = self._run(state, tensors, structure, extra, None)
            training.step(gradients)
        return output

    def _run(
        self,
        state: _State,
        tensors: Sequence[Tensor],
        structure: Structure,
        extra: tuple[Tensor, ...],
        options: Any,
    ) -> Any:
        modes = _C._is_autocast_enabled() and _C._autocast_dtype(), functions.get_default_dtype()
        key = structure, options, modes, state.config._key()
        arguments = [*tensors, *extra]
        plans = state.plans
        for plan in plans:
            if plan.key != key:
                continue
            results = _C._graph_replay(plan.core, plan.snapshot.flat, arguments)
            if results is not None:
                if plan is not plans[0]:
                    plans[:] = [plan, *(other for other in plans if other is not plan)]
                state.recordings_in_a_row = 0
                return (
                    results[0] if plan.results is None else unflatten(plan.results, iter(results))
                )

        snapshot = self._snapshot()
        recorder = Recorder(self.build, state.config, state.training, snapshot)
        try:
            plan = recorder.record(Call(list(tensors), structure), list(extra), state.own)
            results = _C._graph_run(plan.core, arguments)
        except BaseException:
            recorder.roll_back()
            raise
        del recorder
        plan.key = key
        self._keep(plan)
        return unflatten(plan.results, iter(results))

    def _snapshot(self) -> Snapshot:
        training = self._graph_state.training
        deep, shallow = training.watched() if training else ([], [])
        return Snapshot([vars(self), *deep], shallow)

    def _keep(self, plan: Plan) -> None:
        state = self._graph_state
        # One whose own recording has changed what it depends on will hardly serve again.
        others = [p for p in state.plans if not (p.is_spent or _C._graph_is_stale(p.core))]
        plan.is_spent = not _C._graph_is_unchanged(plan.snapshot.flat)
        state.plans[:] = [plan, *others][: state.config._most_plans]
        if state.prints_plans:
            print(self)
        state.recordings_in_a_row += 1
        if state.recordings_in_a_row == _RECORDINGS_BEFORE_WARNING:
            name = plan.snapshot.changed_name()
            cause = (
                f"build changes the attribute {name!r}"
                if name
                else "a shape, a number among the arguments or an attribute differs each time"
            )
            warnings.warn(
                f"{type(self).__name__}: {_RECORDINGS_BEFORE_WARNING} calls in a row had to be "
                f"recorded, which is slow: {cause}. Keep what varies in a tensor.",
                stacklevel=4,
            )

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {k: v for k, v in vars(self).items() if isinstance(v, Module)}
        if training := self._graph_state.training:
            for name, items in ("optimizer", training.optimizers), ("lr_sch", training.schedulers):
                parts |= {f"{name}.{number}": item for number, item in enumerate(items)}
            parts |= {"grad_scaler": training.scaler} if training.scaler else {}
        return parts

    def state_dict(self) -> dict[str, Any]:
        """Return the state of each module by its attribute's name, and those of the training."""
        return OrderedDict((name, part.state_dict()) for name, part in self._parts().items())

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:
        """Take up what `state_dict` returned. A refused load changes nothing."""
        import copy

        call, parts = "load_state_dict", self._parts()
        if not isinstance(state_dict, Mapping):
            raise _checks.wrong_type(call, "state_dict", "a dict", state_dict)
        if _checks.flag(call, "strict", strict) and set(state_dict) != set(parts):
            raise errors.ValueError(
                f"{call}: state_dict must have the keys {list(parts)}, got {list(state_dict)}"
            )
        loaded = []
        try:
            for name in filter(state_dict.__contains__, parts):
                part = parts[name]
                former = copy.deepcopy(part.state_dict())
                options = {"strict": strict} if isinstance(part, Module) else {}
                part.load_state_dict(state_dict[name], **options)
                loaded.append((part, former))
        except BaseException:
            for part, former in loaded:
                part.load_state_dict(former)
            raise

    def _latest(self, call: str) -> Plan:
        if not self._graph_state.plans:
            raise errors.ValueError(f"{call}: the graph must have been called once")
        return self._graph_state.plans[0]

    def save(self, f: Any, /, *args: Any, **kwargs: Any) -> None:
        """Write an inference graph and its weights to one file, for `load` here or in C++.

        It will take arguments like those given, or else like those of the latest call.
        """
        from surefoot.nn.graph import _file

        if self._graph_state.training is not None:
            raise errors.ValueError("save: the graph must not have an optimizer")
        tensors: list[Tensor] = []
        if args or kwargs:
            structure = flatten((args, kwargs), tensors, "the arguments")
            devices = [tensor.device for tensor in tensors]
        else:
            plan = self._latest("save")
            tensors, structure, devices = plan.call.tensors, plan.call.structure, plan.devices
        examples = [
            functions.zeros(tensor.shape, dtype=tensor.dtype, device=device)
            for tensor, device in zip(tensors, devices, strict=True)
        ]
        named = {
            f"{name}.{key}": tensor
            for name, module in self._parts().items()
            for key, tensor in module.state_dict().items()
            if isinstance(tensor, Tensor)
        }
        recorder = Recorder(self.build, self.config, None, self._snapshot(), portable=True)
        _file.save(f, recorder, Call(examples, structure), named)

    @staticmethod
    def load(f: Any, device: Any = "cpu") -> SavedGraph:
        """Read what `save` wrote, after verifying all of it. It needs no class of the model."""
        from surefoot.nn.graph import _file

        return _file.load(f, device)

    def to_dot(self) -> str:
        """Return a picture of the latest call's kernels, as source for Graphviz's `dot`."""
        return _listing.dot(type(self).__name__, self._latest("to_dot").core)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__}("]
        for name, part in self._parts().items():
            lines.append(f"  ({name}): {type(part).__name__}")
        for plan in self._graph_state.plans:
            lines += _listing.lines(plan.core, plan.call.tensors)
        return "\n".join([*lines, ")"])

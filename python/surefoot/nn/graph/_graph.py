"""`nn.Graph`."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from surefoot import _C, _checks, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.nn.graph import _listing, _plans
from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._recording import Call, Plan, Recorder
from surefoot.nn.graph._saved import SavedGraph
from surefoot.nn.graph._structure import Structure, flatten
from surefoot.nn.modules.container import ParameterList
from surefoot.nn.modules.module import Module
from surefoot.nn.parameter import Parameter

if TYPE_CHECKING:
    from surefoot.nn.graph._training import Training
    from surefoot.optim import Optimizer


class _Uninitialised:
    """Stands in for the state of a graph whose `__init__` has not made one."""

    def __get__(self, graph: object, kind: type) -> Any:
        if graph is None:
            return self
        raise errors.Error(f"{kind.__name__}: __init__ must call super().__init__() first")


class Graph:
    """A whole step, which the first call records and later calls replay in C++.

    Subclass it, hold modules as attributes, and write `build`. To train, call `add_optimizer` in
    `__init__` and `loss.backward()` in `build`. The modules' parameters stay shared.
    """

    _is_graph = True
    _graph_state: _plans.Plans = _Uninitialised()  # type: ignore[assignment]

    def __init__(self) -> None:
        self._graph_state = _plans.Plans()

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
        try:
            if state.training is None:
                return state.run(self, tensors, structure, (args, kwargs))
            return state.train(self, tensors, structure, (args, kwargs))
        finally:
            _C._graph_raise_late_interrupt()

    def _parts(self) -> dict[str, Any]:
        parts = {path: part for k, v in vars(self).items() for path, part in _parts_in(k, v)}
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
                options = {"strict": strict} if isinstance(part, (Module, Graph)) else {}
                part.load_state_dict(state_dict[name], **options)
                loaded.append((part, former))
        except BaseException:
            for part, former in loaded:
                part.load_state_dict(former)
            raise
        if (training := self._graph_state.training) and any(
            part in training.schedulers for part, _ in loaded
        ):
            training.behind.clear()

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
        with _plans.recording_lock:
            snapshot = self._graph_state.snapshot(self, carries=False)
            recorder = Recorder(self.build, self.config, None, snapshot, portable=True)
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


def _parts_in(name: str, value: Any, nested: bool = False) -> Iterator[tuple[str, Any]]:
    """What has a `state_dict` in an attribute, or among its items."""
    if isinstance(value, (Module, Graph)):
        yield name, value
    elif isinstance(value, Parameter):
        yield name, ParameterList([value])
    elif isinstance(value, (list, tuple, dict)) and not nested:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _parts_in(f"{name}.{key}", item, True)

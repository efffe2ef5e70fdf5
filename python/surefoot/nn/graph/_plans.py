"""A graph's cache of plans: replaying the one that suits a call, or recording another."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from surefoot import _C, _types, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.nn.graph import _location
from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._numbers import NeedsValueError
from surefoot.nn.graph._recording import Call, Plan, Recorder
from surefoot.nn.graph._snapshot import Snapshot, name_of
from surefoot.nn.graph._state import CannotCarryError, Varying, take_carried
from surefoot.nn.graph._structure import Structure
from surefoot.nn.modules import _global_hooks

if TYPE_CHECKING:
    from surefoot.nn.graph._graph import Graph
    from surefoot.nn.graph._training import Training

_RECORDINGS_BEFORE_WARNING = 10
_MODULE_HOOKS = (
    _global_hooks.forward_pre,
    _global_hooks.forward,
    _global_hooks.backward_pre,
    _global_hooks.backward,
)

#: A recording changes modules for a while, and graphs may share those.
recording_lock = threading.RLock()
os.register_at_fork(after_in_child=lambda: globals().update(recording_lock=threading.RLock()))


class Plans:
    """All that a graph changes as it runs, apart from the attributes that plans depend on."""

    def __init__(self) -> None:
        self.plans: list[Plan] = []  # the most recently used first
        self.config = GraphConfig()
        self.training: Training | None = None
        self.prints_plans = False
        self._varying = Varying()
        self._recordings_in_a_row = 0
        self._training_lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has other tensors, so it records its own plans."""
        return Plans, (), {"config": self.config, "training": self.training}

    def snapshot(self, graph: "Graph", carries: bool = True) -> Snapshot:
        deep, shallow = self.training.watched() if self.training else ([], [])
        return Snapshot([graph, *_MODULE_HOOKS, *deep], shallow, self._varying if carries else ())

    def train(
        self, graph: "Graph", tensors: Sequence[Tensor], structure: Structure, arguments: Any
    ) -> Any:
        """As `run`, with the updates and the schedulers' steps."""
        training = self.training
        if training is None or not training.optimizers:
            raise errors.ValueError("Graph: a graph with a GradScaler must have an optimizer")
        trained = None
        for tensor in tensors:
            if tensor.requires_grad:
                tensors, trained = _without_parameters(tensors, training)
                break
        with self._training_lock:
            if training.behind:
                training.catch_up()
            while training.is_recorded():
                fixed, variables = training.options()
                try:
                    output = self.run(
                        graph, tensors, structure, arguments, (variables,), fixed, trained
                    )
                    break
                except NeedsValueError:
                    training.needs_values = True
            else:
                extra: tuple[Tensor, ...] = ()
                if training.scaler:
                    device = training.parameters()[0].device
                    one = functions.ones((), dtype=_types.float32, device=device)
                    extra = (training.scaler.scale(one),)
                with training.undoing([*tensors, *self._tensors(graph)]):
                    output = self.run(
                        graph, tensors, structure, arguments, extra, None, trained, training.step
                    )
            if training.schedulers:
                training.step_schedulers()
        return output

    def _tensors(self, graph: "Graph") -> list[Tensor]:
        """Those that the next step may write to."""
        snapshot = self.plans[0].snapshot if self.plans else None
        if snapshot is None or not _C._graph_is_unchanged(snapshot.flat):
            snapshot = self.snapshot(graph)
        tensors = list(snapshot.tensors)
        if snapshot.carried:
            take_carried(snapshot.carried, tensors)
        return tensors

    def run(
        self,
        graph: "Graph",
        tensors: Sequence[Tensor],
        structure: Structure,
        arguments: Any,
        extra: tuple[Tensor, ...] = (),
        options: Any = None,
        trained: dict[int, Tensor] | None = None,
        step: Callable[[Any], None] | None = None,
    ) -> Any:
        """Run one step on the `tensors` and the `structure` of `arguments`.

        `step`, if given, takes the gradients, as the updates are not recorded.
        """
        key = (
            structure,
            options,
            trained and [(place, id(tensor)) for place, tensor in trained.items()],
            _C._is_autocast_enabled() and _C._autocast_dtype(),
            functions.get_default_dtype(),
            _C._default_device(),
            self.config._key(),
        )
        inputs = [*tensors, *extra]
        if found := self._replay(key, inputs):
            plan, inputs, results = found
            if plan.results is None:
                return results[0]
            return plan.finish(inputs, results, arguments, step)
        with recording_lock:
            # Another thread may have been recording.
            if found := self._replay(key, inputs):
                return found[0].finish(found[1], found[2], arguments, step)
            changes = self.plans[0].snapshot.changes() if self.plans else []
            if self.plans and not self.plans[0].is_spent:
                self._varying.note(changes, by_build=False)
            snapshot = self.snapshot(graph)
            recorder = Recorder(graph.build, self.config, self.training, snapshot)
            try:
                call = Call(list(tensors), structure, trained or {})
                plan, carried = recorder.record(call, list(extra), self._varying)
                inputs += carried
                output = plan.finish(inputs, _C._graph_run(plan.core, inputs), arguments, step)
            except BaseException as error:
                recorder.roll_back()
                if not self._is_overlap(snapshot, error):
                    raise
                return self.run(graph, tensors, structure, arguments, extra, options, trained, step)
            del recorder
            plan.key = None if plan.is_spent else key
            self._keep(graph, plan, name_of(changes))
        return output

    def _replay(
        self, key: Any, inputs: list[Tensor]
    ) -> tuple[Plan, list[Tensor], list[Tensor]] | None:
        """Return the plan that has run, if any, with all its inputs and results."""
        plans = self.plans
        for plan in plans:
            if plan.key != key:
                continue
            given, snapshot = inputs, plan.snapshot
            if snapshot.carried:
                given = list(inputs)
                if take_carried(snapshot.carried, given) != plan.carried:
                    continue
            try:
                results = _C._graph_replay(plan.core, snapshot.flat, given)
            except errors.ValueError as error:
                if not self._is_overlap(snapshot, error):
                    raise
                plan.key, plan.is_transient = None, True
                continue
            if results is not None:
                if plan is not plans[0]:
                    self.plans = [plan, *(other for other in self.plans if other is not plan)]
                plan.is_transient, self._recordings_in_a_row = False, 0
                return plan, given, results
        return None

    def _is_overlap(self, snapshot: Snapshot, error: BaseException) -> bool:
        """Whether carried tensors may have caused `error`. If so, they are not carried again."""
        is_shared = isinstance(error, CannotCarryError) or "must not share memory" in str(error)
        if not (snapshot.carried and is_shared):
            return False
        self._varying.ban(snapshot.carried)
        return True

    def _keep(self, graph: "Graph", plan: Plan, changed: str | None) -> None:
        plan.is_transient = plan.is_spent or not _C._graph_is_unchanged(plan.snapshot.flat)
        others = [p for p in self.plans if not (p.is_transient or _C._graph_is_stale(p.core))]
        self.plans = [plan, *others][: self.config._most_plans]
        if self.prints_plans:
            print(graph)
        self._recordings_in_a_row += 1
        if self._recordings_in_a_row == _RECORDINGS_BEFORE_WARNING:
            if name := name_of(plan.snapshot.changes()):
                cause = f"build changes the attribute {name!r}"
            elif changed:
                cause = f"{changed!r} changes between calls"
            else:
                cause = "a shape, a number among the arguments or a variable differs each time"
            _location.warn(
                f"{type(graph).__name__}: {_RECORDINGS_BEFORE_WARNING} calls in a row had to be "
                f"recorded, which is slow: {cause}. Keep what varies in a tensor."
            )


def _without_parameters(
    tensors: Sequence[Tensor], training: "Training"
) -> tuple[Sequence[Tensor], dict[int, Tensor] | None]:
    """Take out the optimizers' parameters, which must be themselves in `build` to get gradients."""
    parameters = set(map(id, training.parameters()))
    trained = {place: tensor for place, tensor in enumerate(tensors) if id(tensor) in parameters}
    rest = [
        functions.zeros((), device=tensor.device) if place in trained else tensor
        for place, tensor in enumerate(tensors)
    ]
    return rest, trained or None

"""Running `build` once without data, to get a plan."""

import contextlib
import dataclasses
import random
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from surefoot import _C, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.amp.autocast_mode import autocast
from surefoot.autograd import _passes
from surefoot.autograd.grad_mode import set_grad_enabled
from surefoot.nn.graph import _location
from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._places import Place
from surefoot.nn.graph._snapshot import Snapshot, name_of
from surefoot.nn.graph._state import Edits, Varying, containers_in, write_in_place
from surefoot.nn.graph._structure import Structure, flatten, unflatten
from surefoot.nn.modules._global_hooks import register_module_forward_pre_hook

if TYPE_CHECKING:
    from surefoot.nn.graph._training import Training


@dataclasses.dataclass(eq=False)
class Call:
    """One kind of call: its tensors, and all else about its arguments."""

    tensors: list[Tensor]
    # Of (args, kwargs). None if the arguments are just the tensors.
    structure: Structure
    # The optimizers' parameters among the tensors, by their places. They get no stand-ins.
    trained: dict[int, Tensor] = dataclasses.field(default_factory=dict)

    def arguments(self, tensors: list[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        tensors = [self.trained.get(place, tensor) for place, tensor in enumerate(tensors)]
        if self.structure is None:
            return tuple(tensors), {}
        args, kwargs = unflatten(self.structure, iter(tensors))
        return args, kwargs


@dataclasses.dataclass(eq=False)
class Plan:
    core: object
    snapshot: Snapshot
    # On the meta device.
    call: Call
    devices: list[Any]
    # Of the results; after them come the gradients, if the updates are not recorded. If there are
    # `edits`, this is paired with their values.
    results: Structure
    # Of what the snapshot's carried places held.
    carried: Structure
    # What gets a value after each replay. An owner that is an int is one of the arguments'
    # containers.
    edits: list[Place]
    # The results among those values that are an input or an earlier result: the place of each, and
    # that of the other among the inputs and results.
    links: list[tuple[int, int]]
    # Whether no later call can use it, as `build` did something that a replay does not repeat.
    is_spent: bool
    key: Any = None
    # Whether its one call has changed what it depends on, so that it will hardly serve again.
    is_transient: bool = False

    def finish(
        self,
        inputs: list[Tensor],
        results: list[Tensor],
        arguments: Any,
        step: Callable[[Any], None] | None,
    ) -> Any:
        """Do what remains after a replay, and return what `build` did."""
        for number, other in self.links:
            same = inputs[other] if other < len(inputs) else results[other - len(inputs)]
            results[number] = same.detach() if same.requires_grad else same
        output = unflatten(self.results, iter(results))
        if self.edits:
            output, values = output
        if step is not None:
            output, gradients = output
            step(gradients)
        if self.edits:
            containers = containers_in(*arguments)
            for place, value in zip(self.edits, values, strict=True):
                is_argument = type(place.owner) is int
                (Place(containers[place.owner], place.key) if is_argument else place).put(value)
        return output


class Recorder:
    """One recording. It keeps what the step has used alive, for the first replay."""

    def __init__(
        self,
        build: Callable[..., Any],
        config: GraphConfig,
        training: "Training | None",
        snapshot: Snapshot,
        portable: bool = False,
    ) -> None:
        self._build, self._config, self._training = build, config, training
        self._snapshot = snapshot
        self._core = _C._graph_recording(_location.here, portable)
        self._thread, self._has_gradients = threading.get_ident(), functions.is_grad_enabled()
        self._leaves: list[tuple[Tensor, Tensor | None, bool]] = []
        self._argument_edits: list[tuple[Place, Any]] = []
        self._links: list[tuple[int, int]] = []

    def record(
        self, call: Call, extra: list[Tensor], varying: Varying
    ) -> tuple[Plan, list[Tensor]]:
        """Return the plan, and the carried tensors that its first replay takes last.

        `extra` is what the training takes: the variable options, or the scale of the loss.
        """
        edits = Edits(self._snapshot, varying)

        def step() -> Structure:
            given = call.tensors, extra, edits.inputs
            tensors, more, carried = ([*map(self._stand_in, each)] for each in given)
            edits.begin(carried)
            output = self._record_step(call, tensors, more)
            stand_ins = [*tensors, *more, *carried]
            values = edits.finish(stand_ins)
            for place, value in self._argument_edits:
                edits.places.append(place)
                values.append(value)
            self._argument_edits.clear()
            return self._add_results(output, values, stand_ins)

        results = _C._graph_record(self._core, step)
        self._snapshot.seal()
        is_spent = edits.is_spent or not _C._graph_left_tensors_alone(self._core)
        examples = [
            functions.empty(tensor.shape, dtype=tensor.dtype, device="meta")
            for tensor in call.tensors
        ]
        plan = Plan(
            _C._graph_plan(self._core),
            self._snapshot,
            Call(examples, call.structure),
            [tensor.device for tensor in call.tensors],
            results,
            edits.structure,
            edits.places,
            self._links,
            is_spent,
        )
        return plan, edits.inputs

    def encode(self, call: Call, candidates: list[Tensor]) -> tuple[Structure, list[Any], bytes]:
        """Return the structure of the results, the weights and the program for a file."""

        def step() -> Structure:
            output = self._record_step(call, [*map(self._stand_in, call.tensors)], [])
            # The results are taken first, as they may be the former state.
            results = self._add_results(output, [], [])
            lost = write_in_place(self._snapshot)
            if name := name_of([each for each in lost if type(each.new) is not bool]):
                _location.warn(
                    f"save: build changes the attribute {name!r}, but the file will start each "
                    "call from what that holds now. If it is made on first use, call the graph "
                    "once before saving; keep state in tensors of a fixed shape."
                )
            return results

        try:
            results = _C._graph_record(self._core, step)
            return results, *_C._graph_encode(self._core, candidates)
        finally:
            self.roll_back()

    def roll_back(self) -> None:
        """Undo what `build` has done to the Python objects, as its tensors will get no data."""
        _C._graph_roll_back(self._core)
        set_grad_enabled(self._has_gradients)  # Ctrl-C can cut a `with` short
        self._snapshot.restore()
        for leaf, gradient, requires_grad in self._leaves:
            leaf.grad = gradient
            if leaf.requires_grad != requires_grad:
                leaf.requires_grad_(requires_grad)

    def _stand_in(self, tensor: Tensor) -> Tensor:
        return _C._graph_stand_in(self._core, tensor)

    def _add_results(self, output: Any, values: list[Any], inputs: list[Tensor]) -> Structure:
        results: list[Tensor] = []
        structure = flatten(output, results, "the results of build")
        if values:
            first = len(results)
            structure = tuple, None, (structure, flatten(values, results, "what build stores"))
            known = {id(tensor): place for place, tensor in enumerate(inputs)}
            for place in range(first, len(results)):
                other = known.setdefault(id(results[place]), len(inputs) + place)
                if other != len(inputs) + place:
                    self._links.append((place, other))
                    results[place] = functions.empty(0, device="cpu")
        for result in results:
            _C._graph_add_result(self._core, result)
        return structure

    def _record_step(self, call: Call, tensors: list[Tensor], extra: list[Tensor]) -> Any:
        streams = _python_streams()
        try:
            self._watch(self._snapshot.tensors)
            if self._training is None:
                output = self._run(call, tensors)
            else:
                output = self._train(self._training, call, tensors, extra)
        finally:
            for leaf, gradient, _ in self._leaves:
                leaf.grad = gradient
        if any(now != before for now, before in zip(_python_streams(), streams, strict=False)):
            _location.warn(
                "Graph: numbers were drawn from `random` or `numpy.random` while build was "
                "recorded, and each replay will use the same ones. Draw them as tensors."
            )
        return output

    def _watch(self, tensors: list[Tensor]) -> None:
        """The step's gradients are its own: none comes in, and none stays behind."""
        _C._graph_watch(self._core, tensors)
        for tensor in tensors:
            if tensor.is_leaf:
                self._leaves.append((tensor, tensor.grad, tensor.requires_grad))
                tensor.grad = None

    def _before_module(self, module: object, _: object) -> None:
        """A module that the snapshot has missed is watched from when it is first called."""
        if threading.get_ident() == self._thread:
            self._watch(self._snapshot.extend([module]))

    def _before_optimizer(self, optimizer: Any, *_: object) -> None:
        if threading.get_ident() != self._thread:
            return
        if self._training is not None and optimizer in self._training.optimizers:
            raise errors.ValueError(
                "step: a graph cannot step an optimizer in build that it steps after build; "
                "leave the call out"
            )
        # Its parameters keep the gradients that they have by now.
        found = self._snapshot.extend([optimizer.param_groups, optimizer.state])
        _C._graph_watch(self._core, found)

    def _run(self, call: Call, tensors: list[Tensor]) -> Any:
        from surefoot.optim.optimizer import register_optimizer_step_pre_hook

        args, kwargs = call.arguments(tensors)
        containers = containers_in(args, kwargs)
        given = Snapshot([], containers)
        with contextlib.ExitStack() as modes:
            modes.enter_context(set_grad_enabled(self._training is not None))
            modes.enter_context(register_module_forward_pre_hook(self._before_module))
            modes.enter_context(register_optimizer_step_pre_hook(self._before_optimizer))
            if self._config._amp:
                examples = [*tensors, *self._snapshot.tensors]
                device = examples[0].device.type if examples else "cpu"
                modes.enter_context(autocast(device, dtype=self._config._amp_dtype))
            try:
                output = self._build(*args, **kwargs)
            except errors.Error as error:
                if "a graph cannot" in str(error):
                    _location.add_to(error)
                elif self._training is None and "does not require grad" in str(error):
                    error.args = (f"{error}; a graph has gradients only after add_optimizer",)
                raise
        if self._training is None or self._config._micro_batches == 1:
            numbers = {id(container): number for number, container in enumerate(containers)}
            self._argument_edits = [
                (Place(numbers[id(place.owner)], place.key), new)
                for place, _, new in given.changes()
            ]
        return output

    def _train(
        self, training: "Training", call: Call, tensors: list[Tensor], extra: list[Tensor]
    ) -> Any:
        count, scaler = self._config._micro_batches, training.scaler
        scale = extra[0] / count if scaler else 1 / count
        token = _passes.loss_scale.set(scale if scaler or count > 1 else None)
        try:
            with training.watching_the_scaler():
                outputs = [self._run(call, part) for part in _split(tensors, count)]
        finally:
            _passes.loss_scale.reset(token)
        output = outputs[0] if count == 1 else _join(outputs)
        gradients = [parameter.grad for parameter in training.parameters()]
        if all(gradient is None for gradient in gradients):
            raise errors.ValueError(
                "Graph: build must call backward() on a loss that depends on the optimizer's "
                "parameters, but none of them got a gradient"
            )
        if not training.is_recorded():
            return output, gradients
        # The results are those of the parameters as they were.
        found: list[Tensor] = []
        structure = flatten(output, found, "the results of build")
        output = unflatten(structure, iter([tensor.detach().clone() for tensor in found]))
        training.record_updates(self._core, extra[0])
        return output


def _python_streams() -> list[Any]:
    streams: list[Any] = [random.getstate()]
    if (module := sys.modules.get("numpy.random")) and hasattr(module, "get_state"):
        state = module.get_state(legacy=False)["state"]
        streams.append([getattr(part, "tobytes", part.__repr__)() for part in state.values()])
    return streams


def _split(tensors: list[Tensor], count: int) -> list[list[Tensor]]:
    if count == 1:
        return [tensors]
    for place, tensor in enumerate(tensors):
        if tensor.dim() and (len(tensor) % count or not len(tensor)):
            raise errors.ValueError(
                f"Graph: the first dimension of input {place} must be a multiple of the {count} "
                f"gradient accumulation steps, got shape {tuple(tensor.shape)}"
            )
    parts = [tensor.chunk(count) if tensor.dim() else [tensor] * count for tensor in tensors]
    return [[each[part] for each in parts] for part in range(count)]


def _join(outputs: list[Any]) -> Any:
    parts: list[list[Tensor]] = [[] for _ in outputs]
    structures = [
        flatten(a, b, "the results of build") for a, b in zip(outputs, parts, strict=True)
    ]
    if any(structure != structures[0] for structure in structures):
        raise errors.ValueError("Graph: build must return the same for each part of a batch")
    joined = (
        functions.cat(each) if each[0].dim() else functions.stack(each)
        for each in zip(*parts, strict=True)
    )
    return unflatten(structures[0], joined)

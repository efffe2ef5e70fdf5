"""Running `build` once without data, to get a plan."""

import contextlib
import dataclasses
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from surefoot import _C, errors
from surefoot._C import functions
from surefoot._tensor import Tensor
from surefoot.amp.autocast_mode import autocast
from surefoot.autograd import _passes
from surefoot.autograd.grad_mode import set_grad_enabled
from surefoot.nn.graph import _location
from surefoot.nn.graph._config import GraphConfig
from surefoot.nn.graph._snapshot import Snapshot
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

    def arguments(self, tensors: list[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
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
    # Of the results; after them come the gradients, if the updates are not recorded.
    results: Structure
    devices: list[Any]
    key: Any = None
    is_spent: bool = False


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
        _C._graph_watch(self._core, snapshot.tensors)
        self._thread = threading.get_ident()

    def record(
        self, call: Call, extra: list[Tensor], own: "weakref.WeakValueDictionary[int, Tensor]"
    ) -> Plan:
        """`extra` is what the training takes: the variable options, or the scale of the loss."""
        results = _C._graph_record(self._core, lambda: self._record_step(call, extra, own))
        examples = [
            functions.empty(tensor.shape, dtype=tensor.dtype, device="meta")
            for tensor in call.tensors
        ]
        devices = [tensor.device for tensor in call.tensors]
        core = _C._graph_plan(self._core)
        return Plan(core, self._snapshot, Call(examples, call.structure), results, devices)

    def encode(self, call: Call, candidates: list[Tensor]) -> tuple[Structure, list[Any], bytes]:
        """Return the structure of the results, the weights and the program for a file."""
        # As nothing will run, any tensor may be written to in place of being replaced.
        own = weakref.WeakValueDictionary({id(tensor): tensor for tensor in self._snapshot.tensors})
        try:
            results = _C._graph_record(self._core, lambda: self._record_step(call, [], own))
            return results, *_C._graph_encode(self._core, candidates)
        finally:
            self.roll_back()

    def roll_back(self) -> None:
        """Undo what `build` has done to the Python objects, as its tensors will get no data."""
        _C._graph_roll_back(self._core)
        self._snapshot.restore()

    def _record_step(
        self, call: Call, extra: list[Tensor], own: "weakref.WeakValueDictionary[int, Tensor]"
    ) -> Structure:
        stand_ins = [_C._graph_stand_in(self._core, tensor) for tensor in call.tensors]
        extra = [_C._graph_stand_in(self._core, tensor) for tensor in extra]
        training = self._training
        with self._fresh_gradients():
            if training is None:
                output = self._run(call, stand_ins)
            else:
                output = self._train(training, call, stand_ins, extra)
            self._snapshot.write_in_place(own)
            results: list[Tensor] = []
            structure = flatten(output, results, "the results of build")
            for result in results:
                _C._graph_add_result(self._core, result)
        return structure

    @contextlib.contextmanager
    def _fresh_gradients(self) -> Iterator[None]:
        """The step's gradients are its own: none comes in, and none stays behind."""
        leaves = [tensor for tensor in self._snapshot.tensors if tensor.is_leaf]
        former = [leaf.grad for leaf in leaves]
        try:
            for leaf in leaves:
                leaf.grad = None
            yield
        finally:
            for leaf, gradient in zip(leaves, former, strict=True):
                leaf.grad = gradient

    def _watch(self, module: object, _: object) -> None:
        """A module that the graph does not hold is watched from when it is first called."""
        if threading.get_ident() == self._thread:
            _C._graph_watch(self._core, self._snapshot.extend([module]))

    def _run(self, call: Call, tensors: list[Tensor]) -> Any:
        args, kwargs = call.arguments(tensors)
        with contextlib.ExitStack() as modes:
            modes.enter_context(set_grad_enabled(self._training is not None))
            modes.enter_context(register_module_forward_pre_hook(self._watch))
            if self._config._amp:
                examples = [*tensors, *self._snapshot.tensors]
                device = examples[0].device.type if examples else "cpu"
                modes.enter_context(autocast(device, dtype=self._config._amp_dtype))
            try:
                return self._build(*args, **kwargs)
            except errors.Error as error:
                if "a graph cannot" in str(error):
                    _location.add_to(error)
                raise

    def _train(
        self, training: "Training", call: Call, tensors: list[Tensor], extra: list[Tensor]
    ) -> Any:
        count = self._config._micro_batches
        scale = extra[0] / count if training.scaler else 1 / count
        token = _passes.loss_scale.set(scale if training.scaler or count > 1 else None)
        try:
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

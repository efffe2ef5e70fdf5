"""An `nn.Graph` that meets global tensors runs `build` eagerly, with a recorded step's meaning."""

import contextlib
import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from surefoot import _C, errors
from surefoot._global._casts import set_data
from surefoot._global._composites import relaid
from surefoot._global._layout import BROADCAST
from surefoot._global._tensor import GlobalTensor
from surefoot._tensor import Tensor
from surefoot.amp import autocast
from surefoot.autograd import _passes
from surefoot.autograd.grad_mode import set_grad_enabled
from surefoot.nn.graph import Graph
from surefoot.nn.graph._recording import _join, _split
from surefoot.nn.graph._structure import flatten, unflatten
from surefoot.nn.modules.module import Module

#: Whether a graph's `build` is running eagerly.
is_building = ContextVar("is_building", default=False)


def eager_if_global(recorded: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(recorded)
    def call(graph: Graph, *args: Any, **kwargs: Any) -> Any:
        tensors: list[Tensor] = []
        structure = flatten((args, kwargs), tensors, "the arguments")
        held = [value for value in vars(graph).values() if isinstance(value, Tensor)]
        for module in (part for part in graph._parts().values() if isinstance(part, Module)):
            held += [*module.parameters(), *module.buffers()]
        spread = [tensor for tensor in (*tensors, *held) if isinstance(tensor, GlobalTensor)]
        if not spread or _C._is_recording():
            return recorded(graph, *args, **kwargs)

        def build(parts: list[Tensor]) -> Any:
            positional, named = unflatten(structure, iter(parts))
            with contextlib.ExitStack() as modes:
                modes.callback(is_building.reset, is_building.set(True))
                modes.enter_context(set_grad_enabled(graph.training))
                if graph.config._amp:
                    kind = spread[0].placement.type
                    modes.enter_context(autocast(kind, dtype=graph.config._amp_dtype))
                return _detached(graph.build(*positional, **named))

        return _train(graph, build, tensors) if graph.training else build(tensors)

    return call


def _detached(output: Any) -> Any:
    """The results have no history, and are those of the parameters as they were."""
    found: list[Tensor] = []
    structure = flatten(output, found, "the results of build")
    return unflatten(structure, iter([tensor.detach().clone() for tensor in found]))


def _train(graph: Graph, build: Callable[[list[Tensor]], Any], tensors: list[Tensor]) -> Any:
    training, count = graph._graph_state.training, graph.config._micro_batches
    assert training is not None
    training.catch_up()
    if (least := graph.config._least_shard) is not None:
        for optimizer in training.optimizers:
            _shard_state(optimizer, least)
    parameters = training.parameters()
    former = [parameter.grad for parameter in parameters]
    scale = (training.scaler.get_scale() if training.scaler else 1) / count
    if training.scaler:
        training.scaler.scale(_C.functions.ones(()))  # it must have scaled before it can step
    token = _passes.loss_scale.set(None if scale == 1 else scale)
    try:
        for parameter in parameters:
            parameter.grad = None
        outputs = [build(list(map(_spread_as, parts, tensors))) for parts in _split(tensors, count)]
        gradients = [parameter.grad for parameter in parameters]
    finally:
        _passes.loss_scale.reset(token)
        for parameter, gradient in zip(parameters, former, strict=True):
            parameter.grad = gradient
    if all(gradient is None for gradient in gradients):
        raise errors.ValueError(
            "Graph: build must call backward() on a loss that depends on the optimizer's "
            "parameters, but none of them got a gradient"
        )
    training.step(gradients)
    training.step_schedulers()
    return outputs[0] if count == 1 else _join(outputs)


def _shard_state(optimizer: Any, least: int) -> None:
    """Split each replicated parameter and its state, if every part gets `least` elements."""
    for parameter in (each for group in optimizer.param_groups for each in group["params"]):
        if not isinstance(parameter, GlobalTensor):
            continue
        layout, shape = parameter._shard.layout, parameter.shape
        replicas = layout.placement._mesh[0]  # the first axis is that of the batch
        dims = [
            dim for dim, size in enumerate(shape) if size >= replicas and dim not in layout.axes
        ]
        is_small = parameter.numel() < least * len(layout.placement._ranks)
        if layout.axes[0] != BROADCAST or replicas == 1 or is_small or not dims:
            continue
        layout = layout.spread([dims[0], *layout.axes[1:]])
        gradient, state = parameter.grad, optimizer.state.get(parameter, {})
        set_data(parameter, relaid(parameter.detach(), layout))
        parameter.grad = gradient
        for name, value in state.items():
            if isinstance(value, GlobalTensor) and value.shape == shape:
                state[name] = relaid(value, layout)


def _spread_as(part: Tensor, batch: Tensor) -> Tensor:
    return relaid(part, batch._shard.layout) if isinstance(batch, GlobalTensor) else part

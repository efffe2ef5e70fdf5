"""`module.to(nn.graph.GraphModule)`: the settings that a module has in a graph."""

import functools
from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot import _checks
from surefoot.compat.oneflow.global_view import _mapped
from surefoot.nn.modules.module import Module

_KEY = "_graph_module"


class GraphModule:
    """A module's settings in a graph.

    `stage_id` and `activation_checkpointing` are hints that change nothing.
    """

    stage_id: int | None = None
    stage_placement: Any = None
    activation_checkpointing: bool | None = None

    def set_stage(self, stage_id: int | None = None, placement: Any = None) -> None:
        """Have graphs move the module's global arguments to `placement`, keeping their sbp."""
        if stage_id is not None:
            _checks.integer("set_stage", "stage_id", stage_id, 0)
        if placement is not None:
            _checks.instance("set_stage", "placement", placement, sf.placement)
        self.stage_id, self.stage_placement = stage_id, placement

    def _move_arguments(self, module: Module, args: Any, kwargs: Any) -> Any:
        if self.stage_placement is None:
            return None
        from surefoot._global._graph import is_building

        if not is_building.get():
            return None

        def moved(value: Any) -> Any:
            is_global = isinstance(value, sf.Tensor) and value.is_global
            return value.global_to_global(self.stage_placement) if is_global else value

        return _mapped("set_stage", (args, kwargs), moved)


def also_to_settings(to: Callable[..., Module]) -> Callable[..., Any]:
    @functools.wraps(to)
    def extended(self: Module, *args: Any, **kwargs: Any) -> Any:
        kind = args[0] if len(args) == 1 and not kwargs else None
        if kind is Module:
            return self
        if kind is not GraphModule:
            return to(self, *args, **kwargs)
        if _KEY not in vars(self):
            settings = vars(self)[_KEY] = GraphModule()
            self.register_forward_pre_hook(settings._move_arguments, prepend=True, with_kwargs=True)
        return vars(self)[_KEY]

    return extended

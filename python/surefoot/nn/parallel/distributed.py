"""Averaging gradients over processes, of which there is one."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.module import Module

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module):
    """Calls `module` as the only process of a job, and refuses to be one of several.

    The other options tune the exchange of gradients, so they cannot change a result here.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.module = _checks.instance(check.call, "module", module, Module)
        is_empty = isinstance(device_ids, (list, tuple)) and not device_ids
        if not (device_ids is None or is_empty) or output_device is not None:
            raise errors.ValueError(
                f"{check.call}: device_ids and output_device must be None for a module on the "
                f"CPU, got {device_ids!r} and {output_device!r}"
            )
        if (processes := os.environ.get("WORLD_SIZE", "1")) != "1":
            raise errors.NotImplementedError(
                f"{check.call}: WORLD_SIZE must be 1, since Surefoot cannot exchange gradients "
                f"between processes, got {processes}"
            )
        self.device_ids = self.output_device = None
        self.process_group = check.choice("process_group", process_group, None)
        self.dim = check.integer("dim", dim)
        self.broadcast_buffers = check.flag("broadcast_buffers", broadcast_buffers)
        self.find_unused_parameters = check.flag("find_unused_parameters", find_unused_parameters)
        self.static_graph = check.flag("static_graph", static_graph)
        self.require_backward_grad_sync = True

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Within this block gradients accumulate without being exchanged."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

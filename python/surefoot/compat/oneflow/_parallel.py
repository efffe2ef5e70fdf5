"""OneFlow's data parallelism, which needs no process group and hands the module itself back."""

from typing import Any

from surefoot import _checks, distributed
from surefoot.nn.modules.module import Module
from surefoot.nn.parallel import distributed as native

_CALL = "DistributedDataParallel"


class _Hooks:
    """Does a wrapper's work around each call of its module."""

    def __init__(self, wrapper: native.DistributedDataParallel) -> None:
        self._wrapper = wrapper
        self._averages: bool | None = None

    def before(self, module: Module, args: Any) -> None:
        self._averages = self._wrapper._before_forward()

    def after(self, module: Module, args: Any, output: Any) -> None:
        self._wrapper._after_forward(self._averages, output)


def DistributedDataParallel(
    module: Module,
    *,
    broadcast_buffers: bool = True,
    broadcast_parameters: bool = True,
    bucket_size: int = 10,
    use_bucket: bool = True,
) -> Module:
    """Make `module` average its gradients over all ranks, and return it.

    `bucket_size` and `use_bucket` are hints that change nothing.
    """
    _checks.integer(_CALL, "bucket_size", bucket_size, 1)
    _checks.flag(_CALL, "use_bucket", use_bucket)
    wrapper = native.DistributedDataParallel(
        module,
        broadcast_buffers=broadcast_buffers,
        init_sync=_checks.flag(_CALL, "broadcast_parameters", broadcast_parameters),
        process_group=distributed._ensure_default_group(),
    )
    hooks = _Hooks(wrapper)
    module.register_forward_pre_hook(hooks.before, prepend=True)
    module.register_forward_hook(hooks.after)
    return module

"""Training one model on several processes, each with its own part of a batch."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import surefoot as sf
from surefoot import _C, _checks, _launch, errors
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.module import Module
from surefoot.nn.parallel import _values

if TYPE_CHECKING:
    from surefoot.distributed.algorithms.join import Join, JoinHook
    from surefoot.nn.parallel._replica import Replica

__all__ = ["DistributedDataParallel"]

_CALL = "DistributedDataParallel"
_DEFAULT_CAPS_MB = 1, 25  # a small first bucket leaves early


class DistributedDataParallel(Module):
    """Calls `module`, and averages its gradients over the ranks during each backward pass.

    Every rank starts with the parameters of the group's first, and takes its buffers before each
    training step. In a process that runs alone it needs no process group. The result is the same
    whether or not every rank uses every parameter: `find_unused_parameters` and `static_graph` only
    keep a bucket from waiting for unused ones. `check_reduction`, `delay_all_reduce_named_params`,
    `param_to_hook_all_reduce`, `skip_all_reduce_unused_params` and `batched_grad_copy` are hints
    that change nothing, and `output_device` and `dim` have no use with one device for each process.
    """

    _replica: "Replica | None" = None
    _hook: Callable[..., Any] | None = None
    _join: "Join | None" = None
    _number = 0
    # Defaults for pickles that lack them.
    _divides_by_all = _has_default_group = _init_sync = True
    forward_sync_buffers = require_forward_param_sync = True
    gradient_as_bucket_view = False
    parameters_to_ignore: Collection[str] = ()
    _caps_mb: Sequence[float] = _DEFAULT_CAPS_MB

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: Any = None,
        param_to_hook_all_reduce: Any = None,
        mixed_precision: None = None,
        device_mesh: None = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        self.module = _checks.instance(check.call, "module", module, Module)
        if any(parameter.is_global for parameter in module.parameters()):
            raise errors.ValueError(
                f"{check.call}: module must have local parameters, as global ones sum their "
                "gradients by themselves"
            )
        self.device_ids, self.output_device = _devices(
            check.call, module, device_ids, output_device
        )
        self.dim = check.integer("dim", dim)
        for name, value in ("mixed_precision", mixed_precision), ("device_mesh", device_mesh):
            if value is not None:
                raise errors.NotImplementedError(
                    f"{check.call}: {name} must be None, got {value!r}"
                )
        self._caps_mb = _caps(check.call, bucket_cap_mb, bucket_cap_mb_list)
        self.bucket_bytes_cap = int(min(self._caps_mb[-1], 2**40) * 2**20)
        self.find_unused_parameters = check.flag("find_unused_parameters", find_unused_parameters)
        self.gradient_as_bucket_view = check.flag(
            "gradient_as_bucket_view", gradient_as_bucket_view
        )
        self.static_graph = check.flag("static_graph", static_graph)
        self._init_sync = check.flag("init_sync", init_sync)
        copies_buffers = broadcast_buffers is None or check.flag(
            "broadcast_buffers", broadcast_buffers
        )
        self.forward_sync_buffers = copies_buffers
        if forward_sync_buffers is not None:
            self.forward_sync_buffers = check.flag("forward_sync_buffers", forward_sync_buffers)
            copies_buffers = True
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self.process_group = _group(check.call, process_group)
        self._has_default_group = self.process_group is sf.distributed.group.WORLD
        if self.process_group is not None:
            replica = self._connect()
            if init_sync and replica.size > 1:
                replica.copy_state(0, copies_buffers)
                self._number = replica.draw_number()

    @property
    def broadcast_buffers(self) -> bool:
        """Another name for `forward_sync_buffers`."""
        return self.forward_sync_buffers

    @broadcast_buffers.setter
    def broadcast_buffers(self, value: bool) -> None:
        self.forward_sync_buffers = value

    @property
    def device(self) -> sf.device:
        """The device of the module's first parameter."""
        return next((p.device for p in self.module.parameters()), sf.device("cpu"))

    def _connect(self) -> "Replica":
        if self._replica is None:
            from surefoot.nn.parallel._reducer import Settings
            from surefoot.nn.parallel._replica import Replica

            settings = Settings(
                self.process_group,
                [cap * 2**20 for cap in self._caps_mb],
                self.gradient_as_bucket_view,
                self.find_unused_parameters,
                self.static_graph,
                self._hook,
                self._number,
            )
            self._replica = Replica(self.module, self.parameters_to_ignore, settings)
        return self._replica

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            inputs, kwargs = _values.moved((inputs, kwargs), sf.device("cuda", self.device_ids[0]))
        averages = self._before_forward()
        output = self.module(*inputs, **kwargs)
        self._after_forward(averages, output)
        return output

    def _before_forward(self) -> bool | None:
        """Return whether the step averages, or None if the ranks have no part in it."""
        if self.process_group is None:
            return None
        replica = self._connect()
        if replica.size == 1 and self._hook is None:
            return None
        if _C._is_recording():
            if sf.is_grad_enabled() or (self.forward_sync_buffers and replica.has_buffers()):
                raise errors.NotImplementedError(
                    f"{_CALL}: a graph cannot exchange gradients or buffers between ranks; train "
                    "eagerly, and give an inference graph the wrapper's module"
                )
            return None
        averages = bool(sf.is_grad_enabled() and self.require_backward_grad_sync)
        copies_buffers = bool(self.forward_sync_buffers and self.require_forward_param_sync)
        source = 0
        replica.reducer.divisor = replica.size
        if self._join is not None:
            self._join.notify_join_context(self)  # type: ignore[arg-type]
            source = replica.announce(copies_buffers, averages, self._divides_by_all)
        if averages:
            replica.follow_module(self._init_sync)
        if copies_buffers:
            replica.copy_buffers(source)
        return averages

    def _after_forward(self, averages: bool | None, output: Any) -> None:
        if averages is not None:
            self.require_forward_param_sync = averages
        if averages:
            self._connect().reducer.expect_backward(_values.tensors_in(output))

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of forward passes within this block accumulate without being averaged."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def register_comm_hook(self, state: object, hook: Callable[[Any, Any], Any]) -> None:
        """Have `hook(state, bucket)` average each `GradBucket`, and return a `Future` of that."""
        call = "register_comm_hook"
        if not callable(hook):
            raise _checks.wrong_type(call, "hook", "callable", hook)
        if self._hook is not None:
            raise errors.ValueError(f"{call}: there can be one hook, and one is registered already")
        self._require_group(call)
        self._hook = self._connect().settings.hook = functools.partial(hook, state)

    def join(
        self,
        divide_by_initial_world_size: bool = True,
        enable: bool = True,
        throw_on_early_termination: bool = False,
    ) -> "Join":
        """A context for a training loop that some ranks leave before others: see `Join`."""
        from surefoot.distributed.algorithms.join import Join

        self._require_group("join")
        return Join(
            [self],  # type: ignore[list-item]
            enable,
            throw_on_early_termination,
            divide_by_initial_world_size=divide_by_initial_world_size,
        )

    def join_hook(self, **kwargs: Any) -> "JoinHook":
        """What `Join` runs. Without `divide_by_initial_world_size`, joined ranks do not count."""
        from surefoot.nn.parallel._replica import ReplicaJoinHook

        self._require_group("join")
        name = "divide_by_initial_world_size"
        self._divides_by_all = _checks.flag("join", name, kwargs.get(name, True))
        return ReplicaJoinHook(self)

    @property
    def join_device(self) -> sf.device:
        """The module's device."""
        return self.device

    @property
    def join_process_group(self) -> Any:
        """The group that it averages over."""
        return self.process_group

    def _require_group(self, call: str) -> None:
        if self.process_group is None:
            raise errors.ValueError(
                f"{call}: there must be a process group; call init_process_group before wrapping"
            )

    def _set_static_graph(self) -> None:
        self.static_graph = True
        if self._replica is not None:
            self._replica.settings.is_static = True

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(
        module: Module, params_and_buffers_to_ignore: Iterable[str]
    ) -> None:
        vars(module)["_ddp_params_and_buffers_to_ignore"] = list(params_and_buffers_to_ignore)

    def __getstate__(self) -> dict[str, Any]:
        local = "_replica", "_hook", "_join"
        state = {key: value for key, value in super().__getstate__().items() if key not in local}
        return state | {"process_group": None} if self._has_default_group else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.process_group = _group(_CALL, self.process_group)

    def __class_getitem__(cls, wrapped: object) -> type["DistributedDataParallel"]:
        return cls


def _group(call: str, given: Any) -> Any:
    """The group to average over, or None in a process that is alone and has made none."""
    dist = sf.distributed
    if given is None and not dist.is_initialized():
        size = str(place.size) if (place := _launch.place()) else os.environ.get("WORLD_SIZE", "1")
        if size != "1":
            raise errors.ValueError(
                f"{call}: the default process group has not been initialized, in a job of "
                f"{size} ranks; call init_process_group first"
            )
        return None
    if type(given) is int and given == dist.GroupMember.NON_GROUP_MEMBER:
        raise errors.ValueError(f"{call}: process_group must include this rank")
    if given is None:
        return dist.group.WORLD
    return _checks.instance(call, "process_group", given, dist.ProcessGroup)


def _caps(call: str, cap: Any, caps: Any) -> list[float]:
    if caps is not None and not isinstance(caps, (list, tuple)):
        raise _checks.wrong_type(call, "bucket_cap_mb_list", "a list of numbers", caps)
    if caps:
        return [_checks.number(call, "bucket_cap_mb_list", each) for each in caps]
    return [*_DEFAULT_CAPS_MB] if cap is None else [_checks.number(call, "bucket_cap_mb", cap)]


def _devices(
    call: str, module: Module, device_ids: Any, output_device: Any
) -> tuple[list[int] | None, int | None]:
    if device_ids is not None and not isinstance(device_ids, (list, tuple, range)):
        raise _checks.wrong_type(call, "device_ids", "a list or None", device_ids)
    if device_ids and len(device_ids) > 1:
        raise errors.ValueError(
            f"{call}: device_ids must hold one device, as each has a process, got {device_ids!r}"
        )
    if not device_ids and output_device is None:
        return None, None
    homes = {parameter.device for parameter in module.parameters()}
    if not device_ids or len(homes) != 1 or (home := homes.pop()).type != "cuda":
        raise errors.ValueError(
            f"{call}: device_ids and output_device must be None for a module on the CPU or on "
            f"several devices, got {device_ids!r} and {output_device!r}"
        )
    index = _gpu(call, "device_ids", device_ids[0])
    if index != home.index:
        raise errors.ValueError(
            f"{call}: device_ids must hold the module's device '{home}', got {device_ids!r}"
        )
    return [index], index if output_device is None else _gpu(call, "output_device", output_device)


def _gpu(call: str, name: str, value: Any) -> int:
    with _checks.speaking_as(call):
        device = sf.device("cuda", value) if isinstance(value, int) else sf.device(value)
    if device.type != "cuda":
        raise errors.ValueError(f"{call}: {name} must name a GPU, got {value!r}")
    return sf.cuda.current_device() if device.index is None else device.index

"""An optimizer whose state is dealt among the ranks."""

from collections.abc import Callable, Mapping
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot import distributed as dist
from surefoot.distributed._buckets import broadcast_all
from surefoot.distributed._calls import agree, speaking_as
from surefoot.distributed.algorithms.join import Join, Joinable, JoinHook
from surefoot.optim.optimizer import Optimizer, ParamsT, StateDict

__all__ = ["ZeroRedundancyOptimizer"]

_CALL = "ZeroRedundancyOptimizer"
_Group = dict[str, Any]


def _options(group: _Group) -> _Group:
    return {name: value for name, value in group.items() if name not in ("params", "param_names")}


class ZeroRedundancyOptimizer(Optimizer, Joinable):
    """Each rank runs `optimizer_class` on its share of `params`, and sends the others the result.

    So each keeps only its share of the state, in `optim`. Every rank must have the same gradients,
    as under `DistributedDataParallel`. `parameters_as_bucket_view` is a hint that changes nothing.
    """

    optim: Optimizer

    def __init__(
        self,
        params: ParamsT,
        optimizer_class: Callable[..., Optimizer],
        process_group: Any = None,
        parameters_as_bucket_view: bool = False,
        overlap_with_ddp: bool = False,
        **defaults: Any,
    ) -> None:
        if not callable(optimizer_class):
            raise _checks.wrong_type(_CALL, "optimizer_class", "a class", optimizer_class)
        if _checks.flag(_CALL, "overlap_with_ddp", overlap_with_ddp):
            raise errors.NotImplementedError(f"{_CALL}: overlap_with_ddp must be False, got True")
        _checks.flag(_CALL, "parameters_as_bucket_view", parameters_as_bucket_view)
        with _checks.speaking_as(_CALL):
            self.rank = dist.get_rank(process_group)
            self.world_size = dist.get_world_size(process_group)
        if self.rank < 0:
            raise errors.ValueError(f"{_CALL}: process_group must include this rank")
        self.process_group = dist.group.WORLD if process_group is None else process_group
        self._shares: list[list[Tensor]] = [[] for _ in range(self.world_size)]
        self._consolidated: dict[int, Any] | None = None
        super().__init__(params, defaults)
        self._require_alike()
        self.optim = optimizer_class([self._deal(g) for g in self.param_groups], **defaults)
        self.defaults = dict(self.optim.defaults)
        self._copy_options(self.optim, self)

    def _numbered(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _require_alike(self) -> None:
        kinds = {
            f"params[{number}]": f"{p.dtype._name} of shape {tuple(p.shape)}"
            for number, p in enumerate(self._numbered())
        }
        sizes = [len(group["params"]) for group in self.param_groups]
        agree(self.process_group, _CALL, **{"the size of each group": sizes})
        agree(self.process_group, _CALL, **kinds)

    def _deal(self, group: _Group) -> _Group:
        """Give each parameter, largest first, to the rank with least. Return this rank's group."""
        loads = [sum(parameter.numel() for parameter in share) for share in self._shares]
        own = []
        for parameter in sorted(group["params"], key=lambda p: -p.numel()):
            rank = loads.index(min(loads))
            loads[rank] += parameter.numel()
            self._shares[rank].append(parameter)
            own += [parameter] if rank == self.rank else []
        return {**_options(group), "params": own}

    @staticmethod
    def _copy_options(source: Optimizer, target: Optimizer) -> None:
        for given, group in zip(source.param_groups, target.param_groups, strict=True):
            group.update(_options(given))

    def add_param_group(self, param_group: _Group) -> None:
        """Add a dict of "params" and options, on every rank."""
        super().add_param_group(param_group)
        if "optim" not in vars(self):
            return
        former = [list(share) for share in self._shares]
        try:
            self._require_alike()
            self.optim.add_param_group(self._deal(self.param_groups[-1]))
        except BaseException:
            self.param_groups.pop()
            self._shares = former
            raise
        self._consolidated = None

    def step(self, closure: Callable[[], Any] | None = None, **kwargs: Any) -> Any:
        """Update this rank's share of the parameters, and exchange the shares."""
        Join.notify_join_context(self)
        return self._step(closure, **kwargs)

    def _step(self, closure: Callable[[], Any] | None = None, **kwargs: Any) -> Any:
        self._copy_options(self, self.optim)
        loss = self.optim.step(**kwargs) if closure is None else self.optim.step(closure, **kwargs)
        self._copy_options(self.optim, self)
        self._consolidated = None
        with speaking_as(f"{_CALL}.step"):
            for rank, share in enumerate(self._shares):
                broadcast_all(share, rank, self.process_group)
        return loss

    def consolidate_state_dict(self, to: int = 0) -> None:
        """Collect the state on the group's rank `to`, for `state_dict`. Every rank must call it."""
        call = "consolidate_state_dict"
        if not 0 <= _checks.integer(call, "to", to) < self.world_size:
            raise errors.ValueError(f"{call}: to must be in [0, {self.world_size}), got {to}")
        shares: list[Any] | None = [None] * self.world_size if self.rank == to else None
        with speaking_as(call):
            dist.gather_object(self._own_state(), shares, group=self.process_group, group_dst=to)
        if shares is not None:
            self._consolidated = dict(sorted(item for share in shares for item in share.items()))

    def _own_state(self) -> dict[int, Any]:
        state = self.optim.state
        return {
            number: {k: v.cpu() if isinstance(v, Tensor) else v for k, v in state[p].items()}
            for number, p in enumerate(self._numbered())
            if p in state
        }

    def state_dict(self) -> StateDict:
        """The whole state, as `optimizer_class` would give it, after `consolidate_state_dict`."""
        state = self._own_state() if self.world_size == 1 else self._consolidated
        if state is None:
            raise errors.Error(
                f"{_CALL}.state_dict: the state has not been consolidated on this rank since it "
                f"last changed; call consolidate_state_dict(to={self.rank}) on every rank first"
            )
        self.state.update((p, state[n]) for n, p in enumerate(self._numbered()) if n in state)
        try:
            return super().state_dict()
        finally:
            self.state.clear()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take this rank's share of a whole state, saved with any number of ranks."""
        if isinstance(state_dict, Mapping):
            state_dict = self._through_hooks("load_state_dict_pre", dict(state_dict))
        saved_groups = self._saved_groups(state_dict)
        groups = []
        for saved, whole, own in zip(
            saved_groups, self.param_groups, self.optim.param_groups, strict=True
        ):
            numbers = dict(zip(map(id, whole["params"]), saved["params"], strict=True))
            groups.append({**_options(saved), "params": [numbers[id(p)] for p in own["params"]]})
        kept = {number for group in groups for number in group["params"]}
        state = {number: value for number, value in state_dict["state"].items() if number in kept}
        self.optim.load_state_dict({"state": state, "param_groups": groups})
        self._copy_options(self.optim, self)
        self._consolidated = None
        for hook in self._hooks_at("load_state_dict_post"):
            hook(self)

    def join_hook(self, **kwargs: Any) -> JoinHook:
        """What `Join` runs: a rank that has left the loop goes on updating its share."""
        return _Stepping(self)

    @property
    def join_device(self) -> sf.device:
        """The device of the first parameter."""
        return self._numbered()[0].device

    @property
    def join_process_group(self) -> Any:
        """The group that shares the state."""
        return self.process_group

    def __getstate__(self) -> dict[str, Any]:
        raise errors.TypeError(
            f"{_CALL}: one rank's share cannot be pickled or copied; save state_dict() instead"
        )


class _Stepping(JoinHook):
    def __init__(self, optimizer: ZeroRedundancyOptimizer) -> None:
        self._optimizer = optimizer

    def main_hook(self) -> None:
        self._optimizer._step()

"""The settings of a graph."""

from surefoot import _checks, _types, errors


class GraphConfig:
    """The settings of a graph, as its `config`. A change makes the next call record again."""

    def __init__(self) -> None:
        self._amp = False
        self._amp_dtype: _types.dtype | None = None
        self._micro_batches = 1
        self._most_plans = 16
        self._least_shard: int | None = None

    def _key(self) -> tuple[object, ...]:
        return self._amp, self._amp_dtype, self._micro_batches

    def enable_amp(self, mode: bool = True, *, dtype: _types.dtype | None = None) -> None:
        """Run `build` under `autocast`, in `dtype` or else in the device's usual one."""
        if dtype is not None and dtype is not _types.float16 and dtype is not _types.bfloat16:
            raise errors.ValueError(
                f"enable_amp: dtype must be float16, bfloat16 or None, got {dtype!r}"
            )
        self._amp, self._amp_dtype = _checks.flag("enable_amp", "mode", mode), dtype

    def set_gradient_accumulation_steps(self, value: int) -> None:
        """Run `build` on each of `value` parts of a batch, and update by the mean gradient.

        The parts' results are joined along the first dimension; 0-d ones are stacked.
        """
        self._micro_batches = _checks.integer("set_gradient_accumulation_steps", "value", value, 1)

    def enable_zero(
        self,
        mode: bool = True,
        *,
        stage: int = 2,
        shard_min_size: int = 1024,
        shard_restore_level: int = 1,
    ) -> None:
        """Split broadcast parameters, their gradients and the optimizers' state among the ranks.

        A global parameter is split from the next call on, if each part gets `shard_min_size`
        elements. `stage` and `shard_restore_level` are hints that change nothing.
        """
        call = "enable_zero"
        _checks.choice(call, "stage", _checks.integer(call, "stage", stage), (1, 2, 3))
        _checks.integer(call, "shard_restore_level", shard_restore_level, 0)
        least = _checks.integer(call, "shard_min_size", shard_min_size, 1)
        self._least_shard = least if _checks.flag(call, "mode", mode) else None

    def set_cache_size(self, value: int) -> None:
        """Keep the plans of at most `value` kinds of call; the least recently used goes first."""
        self._most_plans = _checks.integer("set_cache_size", "value", value, 1)

    def allow_fuse_add_to_output(self, mode: bool = True) -> None:
        """A speed hint that cannot change results. All that can be fused always is."""
        _checks.flag("allow_fuse_add_to_output", "mode", mode)

    def allow_fuse_cast_scale(self, mode: bool = True) -> None:
        """A speed hint that cannot change results. All that can be fused always is."""
        _checks.flag("allow_fuse_cast_scale", "mode", mode)

    def allow_fuse_model_update_ops(self, mode: bool = True) -> None:
        """A speed hint that cannot change results. All that can be fused always is."""
        _checks.flag("allow_fuse_model_update_ops", "mode", mode)

    def enable_cudnn_conv_heuristic_search_algo(self, mode: bool = True) -> None:
        """A speed hint that has no effect. cuDNN's heuristics always choose the algorithm."""
        _checks.flag("enable_cudnn_conv_heuristic_search_algo", "mode", mode)

    def set_outputs_buffer_size(self, value: int = 2) -> None:
        """A speed hint that cannot change results. Each call's results have their own memory."""
        _checks.integer("set_outputs_buffer_size", "value", value, 1)

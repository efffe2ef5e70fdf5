"""The older home of `surefoot.profiler`."""

from surefoot import _checks, profiler
from surefoot.profiler import EventList, record_function

__all__ = ["profile", "record_function"]


class profile(profiler.profile):
    """`surefoot.profiler.profile` with no schedule, which records nothing unless `enabled`."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
    ) -> None:
        self.enabled = _checks.flag("profile", "enabled", enabled)
        activities = [profiler.ProfilerActivity.CPU]
        if _checks.flag("profile", "use_cuda", use_cuda):
            activities.append(profiler.ProfilerActivity.CUDA)
        super().__init__(
            activities=activities,
            schedule=None if self.enabled else lambda _: profiler.ProfilerAction.NONE,
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
            with_modules=with_modules,
        )

    @property
    def function_events(self) -> EventList:
        """The same as `events()`."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds spent in ops."""
        return self.events().self_cpu_time_total

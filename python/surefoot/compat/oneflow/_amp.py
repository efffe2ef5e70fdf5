"""The scalers that OneFlow's graphs take. They name no device, and are always on."""

from surefoot import Tensor
from surefoot.amp import grad_scaler


class GradScaler(grad_scaler.GradScaler):
    """A scale that shrinks when gradients overflow, and grows when they have not for a while."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
    ) -> None:
        super().__init__("cpu", init_scale, growth_factor, backoff_factor, growth_interval)


class StaticGradScaler(grad_scaler.GradScaler):
    """A scale that stays as it is."""

    def __init__(self, scale_factor: float) -> None:
        super().__init__("cpu", scale_factor)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        super().update(self.get_scale() if new_scale is None else new_scale)

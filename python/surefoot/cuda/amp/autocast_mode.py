"""Autocast for CUDA."""

from collections.abc import Callable
from typing import Any

from surefoot import _types, amp

__all__ = ["autocast", "custom_bwd", "custom_fwd"]


class autocast(amp.autocast):
    """`surefoot.autocast("cuda", ...)`."""

    def __init__(
        self,
        enabled: bool = True,
        dtype: _types.dtype = _types.float16,
        cache_enabled: bool = True,
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, cast_inputs: _types.dtype | None = None
) -> Any:
    """`surefoot.amp.custom_fwd(..., device_type="cuda")`."""
    return amp.custom_fwd(fwd, device_type="cuda", cast_inputs=cast_inputs)


def custom_bwd(bwd: Callable[..., Any]) -> Any:
    """`surefoot.amp.custom_bwd(..., device_type="cuda")`."""
    return amp.custom_bwd(bwd, device_type="cuda")

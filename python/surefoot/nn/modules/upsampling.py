"""Layers that resize their input."""

from collections.abc import Sequence
from typing import Any

from surefoot import Tensor
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.module import Module

__all__ = ["Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d"]

_Size = int | Sequence[int] | None
_MODES = ("nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "area")
_Scale = float | Sequence[float] | None


class Upsample(Module):
    """Resizes the spatial dimensions to `size` or by `scale_factor`, as `interpolate` does."""

    def __init__(
        self,
        size: _Size = None,
        scale_factor: _Scale = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        check = Check(self)
        if size is not None:
            check.shape("size", size)
        if scale_factor is not None:
            for scale in (
                scale_factor if isinstance(scale_factor, (tuple, list)) else [scale_factor]
            ):
                check.number("scale_factor", scale)
        self.name = check.call
        self.size = size
        self.scale_factor = _as_floats(scale_factor)
        self.mode = check.choice("mode", mode, *_MODES)
        self.align_corners = check.flag("align_corners", align_corners)
        self.recompute_scale_factor = check.flag("recompute_scale_factor", recompute_scale_factor)

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        name = "size" if self.scale_factor is None else "scale_factor"
        return f"{name}={getattr(self, name)}, mode={self.mode!r}"


class UpsamplingNearest2d(Upsample):
    """Resizes (N, C, H, W) by repeating the nearest pixel."""

    def __init__(self, size: _Size = None, scale_factor: _Scale = None) -> None:
        super().__init__(size, scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Resizes (N, C, H, W) bilinearly, with the corner pixels aligned."""

    def __init__(self, size: _Size = None, scale_factor: _Scale = None) -> None:
        super().__init__(size, scale_factor, "bilinear", align_corners=True)


def _as_floats(scale: Any) -> Any:
    if isinstance(scale, tuple):
        return tuple(map(_as_floats, scale))
    return float(scale) if isinstance(scale, int) else scale

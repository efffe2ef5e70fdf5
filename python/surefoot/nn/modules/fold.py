"""Layers that cut images into sliding blocks, and put them together again."""

from typing import ClassVar

from surefoot import Tensor
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check, Sizes
from surefoot.nn.modules.module import Module

__all__ = ["Fold", "Unfold"]


class _Blocks(Module):
    _shown: ClassVar[tuple[str, ...]] = ("kernel_size", "dilation", "padding", "stride")

    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        check = Check(self)
        self.kernel_size = check.sizes("kernel_size", kernel_size, 2, 1)
        self.dilation = check.sizes("dilation", dilation, 2, 1)
        self.padding = check.sizes("padding", padding, 2, 0)
        self.stride = check.sizes("stride", stride, 2, 1)


class Unfold(_Blocks):
    """Lists the sliding blocks of (N, C, H, W) as the columns of (N, C * block size, L)."""

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(_Blocks):
    """The adjoint of `Unfold`: adds the blocks up into images of `output_size`."""

    _shown = ("output_size", *_Blocks._shown)

    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = Check(self).sizes("output_size", output_size, 2, 0)

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(
            input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride
        )

"""Mixing the channels of grouped convolutions."""

from surefoot import Tensor
from surefoot.nn import functional as F
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.module import Module

__all__ = ["ChannelShuffle"]


class ChannelShuffle(Module):
    """Splits the channels of (N, C, ...) into `groups` and interleaves those."""

    _shown = ("groups",)

    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = Check(self).integer("groups", groups, 1)

    def forward(self, input: Tensor) -> Tensor:
        return F.channel_shuffle(input, self.groups)

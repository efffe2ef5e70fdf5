"""Dropout."""

from surefoot import Tensor, _checks
from surefoot.nn import functional as F
from surefoot.nn.modules.module import Module

__all__ = ["Dropout"]


class Dropout(Module):
    """In training, zeroes each element with probability `p` and divides the rest by `1 - p`."""

    _shown = ("p", "inplace")

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        _checks.number("Dropout", "p", p, 0, 1)
        self.p = p
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)

"""Layers that merge or split dimensions."""

from collections.abc import Sequence

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.nn.modules._arguments import Check
from surefoot.nn.modules.module import Module

__all__ = ["Flatten", "Unflatten"]


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim`; by default, all but the batch."""

    _shown = ("start_dim", "end_dim")

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = Check(self).integer("start_dim", start_dim)
        self.end_dim = Check(self).integer("end_dim", end_dim)

    def forward(self, input: Tensor) -> Tensor:
        return sf.flatten(input, self.start_dim, self.end_dim)


class Unflatten(Module):
    """Splits dimension `dim` into the sizes `unflattened_size`, one of which may be -1."""

    _shown = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        check = Check(self)
        self.dim = check.integer("dim", dim)
        if not isinstance(unflattened_size, (tuple, list)):
            allowed = "a tuple or list of ints"
            raise _checks.wrong_type(check.call, "unflattened_size", allowed, unflattened_size)
        check.shape("unflattened_size", unflattened_size, -1)
        self.unflattened_size = unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return sf.unflatten(input, self.dim, self.unflattened_size)

"""The Chi2 distribution."""

from typing import ClassVar

from surefoot.distributions import constraints
from surefoot.distributions.gamma import Gamma
from surefoot.distributions.utils import _Number

__all__ = ["Chi2"]


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal samples."""

    arg_constraints: ClassVar = {"df": constraints.positive}
    _batched = ("concentration", "rate")

    def __init__(self, df: _Number, validate_args: bool | None = None) -> None:
        (self.df,) = self._parameters(df=df)
        super().__init__(0.5 * self.df, 0.5, validate_args)

"""Running programs that were written for other frameworks."""

from surefoot.compat._alias import FRAMEWORKS, alias

__all__ = ["FRAMEWORKS", "alias"]

"""Data loading and other utilities."""

from surefoot.utils import data, hooks

__all__ = ["data", "hooks"]

"""Data loading and other utilities."""

from surefoot.utils import data, dlpack, hooks

__all__ = ["data", "dlpack", "hooks"]

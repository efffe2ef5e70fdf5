"""The device on which new tensors are made."""

from surefoot._types import uint16

__all__ = ["uint16"]

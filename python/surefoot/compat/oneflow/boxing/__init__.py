"""`oneflow.boxing`: speed hints on conversions between layouts, which change nothing."""

from surefoot import _checks
from surefoot.compat.oneflow.boxing import nccl

__all__ = ["enable_fusion", "nccl"]


def enable_fusion(val: bool = True) -> None:
    """A hint. Each conversion travels alone."""
    _checks.flag("enable_fusion", "val", val)

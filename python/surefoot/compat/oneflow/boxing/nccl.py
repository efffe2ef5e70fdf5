"""`oneflow.boxing.nccl`: speed hints on collectives, which change nothing."""

from surefoot import _checks

__all__ = ["enable_use_compute_stream", "set_fusion_max_ops_num", "set_fusion_threshold_mbytes"]


def enable_use_compute_stream(val: bool = False) -> None:
    """A hint. Collectives always use the stream of the kernels."""
    _checks.flag("enable_use_compute_stream", "val", val)


def set_fusion_max_ops_num(val: int) -> None:
    """A hint. Each conversion travels alone."""
    _checks.integer("set_fusion_max_ops_num", "val", val, 0)


def set_fusion_threshold_mbytes(val: int) -> None:
    """A hint. Each conversion travels alone."""
    _checks.integer("set_fusion_threshold_mbytes", "val", val, 0)

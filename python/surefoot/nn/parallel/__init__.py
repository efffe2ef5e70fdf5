"""Wrappers for training on several devices or processes."""

from surefoot.nn.parallel.data_parallel import DataParallel, data_parallel
from surefoot.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]

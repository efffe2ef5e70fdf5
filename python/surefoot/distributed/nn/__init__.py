"""Collectives that autograd can differentiate."""

from surefoot.distributed.nn import functional as functional
from surefoot.distributed.nn.functional import *  # noqa: F403

"""A hook for finding out what communication costs."""

from surefoot import Tensor
from surefoot.distributed import GradBucket
from surefoot.futures import Future

__all__ = ["noop_hook"]


def noop_hook(_: object, bucket: GradBucket) -> "Future[Tensor]":
    """Leave each rank with its own gradients, which is good only for timing."""
    future: Future[Tensor] = Future()
    future.set_result(bucket.buffer())
    return future

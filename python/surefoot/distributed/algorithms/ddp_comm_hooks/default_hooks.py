"""Hooks that average a bucket, as it is or in half the bytes. Their state is a group, or None."""

from collections.abc import Callable
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot import distributed as dist
from surefoot.distributed import GradBucket
from surefoot.futures import Future

__all__ = [
    "allreduce_hook",
    "bf16_compress_hook",
    "bf16_compress_wrapper",
    "fp16_compress_hook",
    "fp16_compress_wrapper",
]

_Hook = Callable[[Any, GradBucket], "Future[Tensor]"]


def allreduce_hook(process_group: Any, bucket: GradBucket) -> "Future[Tensor]":
    """Average the bucket, as happens without a hook."""
    vector = _checks.instance("allreduce_hook", "bucket", bucket, GradBucket).buffer()
    work = dist.all_reduce(vector, dist.ReduceOp.AVG, process_group, async_op=True)
    if work is None:
        raise errors.ValueError("allreduce_hook: process_group must include this rank")
    return work.get_future().then(lambda future: future.value()[0])


def _compressing(call: str, dtype: sf.dtype, hook: _Hook) -> _Hook:
    if not callable(hook):
        raise _checks.wrong_type(call, "hook", "callable", hook)

    def compressed(state: Any, bucket: GradBucket) -> "Future[Tensor]":
        original = _checks.instance(call, "bucket", bucket, GradBucket).buffer()
        if original.is_complex():
            return hook(state, bucket)
        bucket.set_buffer(original.to(dtype))
        return hook(state, bucket).then(lambda future: future.value().to(original.dtype))

    return compressed


def fp16_compress_wrapper(hook: _Hook) -> _Hook:
    """Return a hook that gives `hook` each real bucket as float16."""
    return _compressing("fp16_compress_wrapper", sf.float16, hook)


def bf16_compress_wrapper(hook: _Hook) -> _Hook:
    """Return a hook that gives `hook` each real bucket as bfloat16."""
    return _compressing("bf16_compress_wrapper", sf.bfloat16, hook)


def fp16_compress_hook(process_group: Any, bucket: GradBucket) -> "Future[Tensor]":
    """Average the bucket as float16."""
    return _compressing("fp16_compress_hook", sf.float16, allreduce_hook)(process_group, bucket)


def bf16_compress_hook(process_group: Any, bucket: GradBucket) -> "Future[Tensor]":
    """Average the bucket as bfloat16."""
    return _compressing("bf16_compress_hook", sf.bfloat16, allreduce_hook)(process_group, bucket)

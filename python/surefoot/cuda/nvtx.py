"""Marks for NVIDIA's profiler. They are hints, which Surefoot does not pass on."""

import contextlib
from collections.abc import Iterator

__all__ = ["mark", "range", "range_pop", "range_push"]


def mark(msg: str) -> None:
    """Mark an instant."""


def range_push(msg: str) -> None:
    """Begin a range."""


def range_pop() -> None:
    """End the newest range."""


@contextlib.contextmanager
def range(msg: str, *args: object, **kwargs: object) -> Iterator[None]:
    """A context or decorator that is one range."""
    yield

"""The labels that models leave for a profiler. Surefoot has no profiler of its own."""

import contextlib

from surefoot import _checks

__all__ = ["record_function"]


class record_function(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """A context or decorator that gives its code a `name`, which nothing records."""

    def __init__(self, name: str, args: str | None = None) -> None:
        super().__init__()
        self.name, self.args = _checks.instance("record_function", "name", name, str), args

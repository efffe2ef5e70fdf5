"""Setting a module's switches for a while."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def changed(switches: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    """Give the `switches`, a module's globals, new `values`. None leaves one as it is."""
    before = {name: switches[name] for name in values}
    switches.update({name: value for name, value in values.items() if value is not None})
    try:
        yield
    finally:
        switches.update(before)

"""Settings for a compiler that Surefoot does not have."""

from typing import Any


class Hints:
    """Keeps what is assigned to it, at any depth. What was never set reads as false."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, Hints())

    def __bool__(self) -> bool:
        return False

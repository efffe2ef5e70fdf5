"""Importing a package's submodules when they are first used, which keeps its own import short."""

from importlib import import_module, util
from types import ModuleType


def load(package: str, name: str) -> ModuleType:
    """What a package's `__getattr__` does."""
    if name.isidentifier() and not name.startswith("_") and util.find_spec(f"{package}.{name}"):
        return import_module(f"{package}.{name}")
    raise AttributeError(f"Surefoot lacks {package}.{name}")

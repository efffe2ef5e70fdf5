"""What `compile` makes of a module."""

from typing import Any

from surefoot._compile import _hot
from surefoot.nn.modules.module import Module

__all__ = ["Module", "OptimizedModule"]


class OptimizedModule(Module):
    """Calls `_orig_mod`, and stands in for its attributes."""

    _OWN = frozenset({"_orig_mod", "_is_hot", "training", *Module().__dict__})

    def __init__(self, module: Module, hot: bool) -> None:
        super().__init__()
        self._orig_mod = module
        self._is_hot = hot
        self.training = module.training

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _hot(self._orig_mod, self._is_hot)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in self._OWN or name.startswith("__"):
            return super().__getattr__(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._OWN or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

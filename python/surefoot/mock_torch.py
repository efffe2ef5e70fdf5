"""Making `import torch` give Surefoot, from inside a program."""

from contextlib import AbstractContextManager

from surefoot.compat import _alias

__all__ = ["disable", "enable"]


class _Switch(AbstractContextManager[None]):
    """Takes effect when it is made; leaving it as a context restores what was before."""

    def __init__(self, enabled: bool) -> None:
        self._was_enabled = "torch" in _alias.active
        self._set(enabled)

    @staticmethod
    def _set(enabled: bool) -> None:
        (_alias.install if enabled else _alias.uninstall)("torch")

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        self._set(self._was_enabled)


def enable() -> AbstractContextManager[None]:
    """Have imports of `torch` and `torchvision` give Surefoot, from now on or within a `with`.

    So do processes that `multiprocessing` starts meanwhile. If the real PyTorch has been imported,
    it is set aside, and the modules that imported it keep it.
    """
    return _Switch(True)


def disable() -> AbstractContextManager[None]:
    """Have imports of `torch` give the real PyTorch again, from now on or within a `with`."""
    return _Switch(False)

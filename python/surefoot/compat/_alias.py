"""The import hook that answers another framework's name with Surefoot's own modules."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from surefoot import _checks, errors
from surefoot.compat import _oneflow

# Each framework's packages and what stands in for them. Its companions are listed even where
# Surefoot lacks them, since the real ones cannot work without the real framework.
_PACKAGES = {
    "torch": {"torch": "surefoot", "torchvision": "surefoot.vision"},
    "oneflow": {"oneflow": "surefoot", "flowvision": "surefoot.vision"},
}
FRAMEWORKS = tuple(_PACKAGES)


def alias(framework: str) -> None:
    """Make `import <framework>`, and the import of any of its submodules, give Surefoot's."""
    _checks.choice("alias", "framework", framework, FRAMEWORKS)
    imported = sys.modules.get(framework)
    if imported is sys.modules["surefoot"]:
        return
    if imported is not None:
        raise errors.ValueError(f"alias: the real {framework} has been imported already")
    sys.meta_path.insert(0, _AliasFinder(_PACKAGES[framework]))
    sys.meta_path.append(_AbsenceFinder(framework))
    for name, module in list(sys.modules.items()):
        if _is_public(name):
            _explain_absent_names(module, framework + name.removeprefix("surefoot"))
    if framework == "oneflow":
        _oneflow.adopt_conventions()
    importlib.import_module(framework)


def _is_public(name: str) -> bool:
    return name.partition(".")[0] == "surefoot" and "._" not in name


def _is_probe() -> bool:
    """Say whether the calling finder serves `importlib.util.find_spec`, which must not raise."""
    return sys._getframe(3).f_code is importlib.util.find_spec.__code__


def _lacks(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(f"Surefoot lacks {name}", name=name)


def _explain_absent_names(module: ModuleType, shown: str) -> None:
    def absent(name: str) -> Any:
        raise AttributeError(f"Surefoot lacks {shown}.{name}")

    module.__dict__.setdefault("__getattr__", absent)


class _AliasFinder:
    """Finds and loads the aliases, ahead of any real package of the same name."""

    def __init__(self, packages: dict[str, str]) -> None:
        self._packages = packages

    def _target(self, name: str) -> str:
        package, dot, rest = name.partition(".")
        return self._packages[package] + dot + rest

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._packages:
            return None
        real = self._target(name)
        if real in sys.modules or importlib.util.find_spec(real):
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if _is_probe():
            return None
        raise _lacks(name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever is in `sys.modules` afterwards. Returning the real module from
        # `create_module` instead would overwrite its `__spec__`.
        real = importlib.import_module(self._target(module.__name__))
        _explain_absent_names(real, module.__name__)
        sys.modules[module.__name__] = real


class _AbsenceFinder:
    """The last finder, which explains `from torch import absent`: that seeks `surefoot.absent`."""

    def __init__(self, framework: str) -> None:
        self._framework = framework

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> None:
        if _is_public(name) and not _is_probe():
            raise _lacks(self._framework + name.removeprefix("surefoot"))

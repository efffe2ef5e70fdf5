"""The import hook that answers another framework's name with Surefoot's own modules."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import surefoot
from surefoot import _C, _checks, _types, errors
from surefoot.compat import _children, _placeholders, _torch_version

# Each framework's packages and what stands in for them. Its companions are listed even where
# Surefoot lacks them, since the real ones cannot work without the real framework.
_PACKAGES = {
    "torch": {
        "torch": "surefoot",
        "torch._dynamo": "surefoot.compat._dynamo",
        "torch._inductor": "surefoot.compat._inductor",
        "torch.library": "surefoot.compat._library",
        "torch.ops": "surefoot.compat._ops",
        "torch.torch_version": "surefoot.compat._torch_version",
        "torch.utils._pytree": "surefoot.compat._pytree",
        "torchvision": "surefoot.vision",
    },
    "oneflow": {
        "oneflow": "surefoot",
        "oneflow.boxing": "surefoot.compat.oneflow.boxing",
        "oneflow.mock_torch": "surefoot.compat.oneflow.mock_torch",
        "oneflow.utils.global_view": "surefoot.compat.oneflow.global_view",
        "oneflow.utils.tensor": "surefoot.compat.oneflow.tensor",
        "flowvision": "surefoot.vision",
    },
    "jittor": {"jittor": "surefoot.compat.jittor"},
}
FRAMEWORKS = tuple(_PACKAGES)

# The frameworks that are aliased now, oldest first.
active: dict[str, "_Alias"] = {}


def alias(framework: str) -> None:
    """Make `import <framework>`, and the import of any of its submodules, give Surefoot's.

    Processes that `multiprocessing` starts afterwards do the same.
    """
    _checks.choice("alias", "framework", framework, FRAMEWORKS)
    if framework not in active and sys.modules.get(framework) is not None:
        raise errors.ValueError(f"alias: the real {framework} has been imported already")
    install(framework)


def install(framework: str) -> None:
    """Begin the alias. Real modules of its names are set aside until it ends."""
    if framework in active:
        return
    finder = active[framework] = _Alias(framework)
    finder.set_aside = finder.take_modules()
    sys.meta_path.insert(0, finder)
    sys.meta_path.append(finder.last_resort)
    try:
        importlib.import_module(framework)
    except BaseException:
        uninstall(framework)
        raise
    if framework == "torch":
        _torch_version.adopt()
        _add_internals()
        importlib.import_module("torch.multiprocessing")  # as PyTorch does, so that queues share
    if framework == "oneflow":
        importlib.import_module("surefoot.compat.oneflow._conventions").adopt()
    _show_newest_name()
    _children.pass_on(active, install)


def uninstall(framework: str) -> None:
    """End the alias. Names that were bound under it still refer to Surefoot."""
    if (finder := active.pop(framework, None)) is None:
        return
    sys.meta_path[:] = [each for each in sys.meta_path if each not in (finder, finder.last_resort)]
    finder.take_modules()
    sys.modules.update(finder.set_aside)
    if framework == "torch":
        _torch_version.give_up()
    _show_newest_name()


def _add_internals() -> None:
    """PyTorch's private names that libraries read."""
    vars(_C).update(_get_tracing_state=lambda: None)
    vars(sys.modules["surefoot.nn.modules.module"]).update(_EXTRA_STATE_KEY_SUFFIX="_extra_state")


def _show_newest_name() -> None:
    """Scripts print shapes and dtypes, and libraries parse `str(dtype)`."""
    names = [name for name in active if _PACKAGES[name][name] == "surefoot"]
    _types.shown_package = names[-1] if names else "surefoot"


def _renamed(name: str, names: dict[str, str]) -> str | None:
    """`name` with the longest of its leading packages that `names` has replaced."""
    head = name
    while head and head not in names:
        head = head.rpartition(".")[0]
    return names[head] + name[len(head) :] if head else None


def _is_probe() -> bool:
    """Say whether the calling finder serves `importlib.util.find_spec`, which must not raise."""
    return sys._getframe(3).f_code is importlib.util.find_spec.__code__


def _lacks(name: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(f"Surefoot lacks {name}", name=name)


def _exists(name: str) -> bool:
    try:
        return name in sys.modules or importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:  # its parent is absent, or is no package
        return False


class _Absent:
    """A module's `__getattr__`: imports a submodule on first use, or says what Surefoot lacks."""

    def __init__(self, module: ModuleType) -> None:
        self._module, self._spec = module.__name__, module.__spec__
        self._own = vars(module).get("__getattr__")

    def __call__(self, name: str) -> Any:
        shown = f"{self._module}.{name}"
        # A package that is still loading imports its own submodules, and has no alias yet.
        is_loading = getattr(self._spec, "_initializing", False)
        for finder in () if is_loading else reversed(active.values()):
            if (package := finder.alias_of(self._module)) is not None:
                shown = f"{package}.{name}"
                if name.isidentifier() and name[:2] != "__" and _exists(finder.target_of(shown)):
                    return importlib.import_module(shown)
                if (placeholder := _placeholders.find(shown)) is not None:
                    return placeholder
                break
        if self._own is not None:
            try:
                return self._own(name)
            except AttributeError as error:
                if not str(error).endswith((f"attribute {name!r}", f"{self._module}.{name}")):
                    raise
        raise AttributeError(f"Surefoot lacks {shown}")


class _Alias:
    """Finds and loads one framework's names, ahead of any real package that has them."""

    def __init__(self, framework: str) -> None:
        self._framework = framework
        self._targets = _PACKAGES[framework]
        self._aliases = {target: name for name, target in self._targets.items()}
        self.set_aside: dict[str, ModuleType] = {}
        self.last_resort = _AbsenceFinder(self)

    def covers(self, name: str) -> bool:
        return name.partition(".")[0] in self._targets

    def target_of(self, name: str) -> str:
        return _renamed(name, self._targets) or name

    def alias_of(self, target: str) -> str | None:
        """The framework's name for one of Surefoot's modules, unless that is internal."""
        name = _renamed(target, self._aliases)
        if name is None or name.startswith(f"{self._framework}.compat"):
            return None
        return name if name in self._targets or "._" not in name else None

    def take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if self.covers(name)}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.covers(name):
            return None
        if name in _placeholders.MODULES or _exists(self.target_of(name)):
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if _is_probe():
            return None
        raise _lacks(name)

    def find_distributions(self, context: Any = None) -> Iterable[Any]:
        """Answers `importlib.metadata.version("torch")`."""
        is_asked = self._framework == "torch" == getattr(context, "name", None)
        return [_torch_version.distribution()] if is_asked else []

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if (path := module.__name__) in _placeholders.MODULES:
            module.__path__ = []
            for member in _placeholders.MODULES[path]:
                setattr(module, member, _placeholders.refusing_class(f"{path}.{member}"))
            return
        # An import gives whatever is in `sys.modules` afterwards. Returning the real module from
        # `create_module` instead would overwrite its `__spec__`.
        sys.modules[module.__name__] = importlib.import_module(self.target_of(module.__name__))
        # Importing a submodule binds it in its package, which would hide a function of the same
        # name (`multiprocessing.spawn`). So those that are loaded must not be imported again.
        for target, real in list(sys.modules.items()):
            if target.startswith(surefoot.__name__) and (name := self.alias_of(target)):
                sys.modules.setdefault(name, real)
                if not isinstance(vars(real).get("__getattr__"), _Absent):
                    vars(real)["__getattr__"] = _Absent(real)
                    # Only for a package does `from module import absent` ask the finders.
                    vars(real).setdefault("__path__", [])


class _AbsenceFinder:
    """The last finder, which explains `from torch import absent`: that seeks `surefoot.absent`."""

    def __init__(self, finder: _Alias) -> None:
        self._finder = finder

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> None:
        if (shown := self._finder.alias_of(name)) and not _is_probe():
            raise _lacks(shown)

"""The names that pickles use. Files say `torch` for `surefoot`, so that both can read them."""

import _compat_pickle
import functools
import importlib
import sys
from typing import Any, NamedTuple

from surefoot import _tensor, _types
from surefoot.serialization._files import Refusal, brief

_PACKAGES = {"surefoot.vision": "torchvision", "surefoot": "torch"}
# Our modules that PyTorch lacks, and where it has their classes.
_MOVED = {"surefoot.nn.modules.attention": "surefoot.nn.modules.activation"}
# Where the functions of an extension module are public.
_FUNCTION_HOMES = tuple(
    f"surefoot{name}" for name in ("", ".nn.functional", ".linalg", ".special", ".fft")
)


class StorageType(NamedTuple):
    """What a name such as `torch.FloatStorage` stands for. Untyped storages hold bytes."""

    dtype: _types.dtype


_TYPED = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
STORAGE_NAMES = {
    dtype: _tensor.TYPE_NAMES[dtype].replace("Tensor", "Storage")
    for dtype in map(_types.DTYPES.__getitem__, _TYPED.split())
}


def _swap(name: str, old: str, new: str) -> str | None:
    return new + name.removeprefix(old) if f"{name}.".startswith(f"{old}.") else None


def in_file(name: str) -> str:
    """A dotted name of ours, as files have it."""
    return next(filter(None, (_swap(name, *pair) for pair in _PACKAGES.items())), name)


def ours(name: str) -> str | None:
    """A dotted name in a file as Surefoot has it, if it is one of PyTorch's."""
    return next(filter(None, (_swap(name, new, old) for old, new in _PACKAGES.items())), None)


def modern(module: str, name: str) -> tuple[str, str]:
    """Protocol 2 uses the names of Python 2."""
    renamed = _compat_pickle.IMPORT_MAPPING.get(module, module), name
    return _compat_pickle.NAME_MAPPING.get((module, name), renamed)


def _homes(module: str) -> list[str]:
    """Where a member of `module` may be found, best first."""
    parts = module.split(".")
    parents = [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    return parents + list(_FUNCTION_HOMES if "._" in module else ())


def _member(module: object, name: str) -> Any:
    return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)


def public_home(value: object, name: str) -> str | None:
    """The module, as files name it, in which a class, function or constant of ours is public."""
    module = getattr(value, "__module__", None)
    if not isinstance(module, str) or in_file(module) == module:
        return None
    homes = [home for home in _homes(_MOVED.get(module, module)) if "._" not in home]
    found = (home for home in homes if _member(sys.modules.get(home), name) is value)
    return next(map(in_file, found), None)


def find(module: str, name: str) -> Any:
    """What stands in Surefoot for a member of one of PyTorch's modules."""
    if name == "_VariableFunctionsClass":  # the owner of `torch.relu` and the like
        return sys.modules["surefoot"]
    for home in _homes(ours(module) or module):
        if "._" in home:
            continue
        try:
            if (found := _member(importlib.import_module(home), name)) is not None:
                return found
        except ModuleNotFoundError:
            continue
    raise Refusal(f"needs {brief(f'{module}.{name}')}, which Surefoot lacks")

"""Write the extension's `.pyi` stubs from the declarations of its ops.

Usage: generate_stubs.py EXTENSION_FILE OUTPUT_FOLDER
"""

import importlib.util
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

HEADER = """\
# Generated from the declarations of the ops; do not edit.
# mypy: disable-error-code="overload-overlap, overload-cannot-match, override, misc"
import builtins
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, SupportsFloat, SupportsIndex, overload

from surefoot import _types
from surefoot._tensor import Tensor
"""
SUBMODULE_IMPORTS = "from surefoot._C import Generator, ValuesAndIndices\n"

CLASSES = """
class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor

class Generator:
    def __init__(self, device: _types.device | str | None = ...) -> None: ...
    @property
    def device(self) -> _types.device: ...
    def manual_seed(self, seed: SupportsIndex) -> Generator: ...
    def seed(self) -> int: ...
    def initial_seed(self) -> int: ...
    def get_state(self) -> Tensor: ...
    def set_state(self, new_state: Tensor) -> Generator: ...

default_generator: Generator

class Node:
    def name(self) -> str: ...
    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]: ...

class HookHandle:
    def remove(self) -> None: ...
    def __enter__(self) -> HookHandle: ...
    def __exit__(self, *exception: object) -> None: ...

class TensorBase:
    inverse: ClassVar[Callable[..., Tensor]]
    istft: ClassVar[Callable[..., Tensor]]
    stft: ClassVar[Callable[..., Tensor]]
    def __bool__(self) -> builtins.bool: ...
    def __int__(self) -> builtins.int: ...
    def __index__(self) -> builtins.int: ...
    def __float__(self) -> builtins.float: ...
    def __len__(self) -> builtins.int: ...
    def __hash__(self) -> builtins.int: ...
    def __getitem__(self, key: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
"""
UNARY = ("neg", "pos", "abs", "invert")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "matmul", "rmatmul")
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
BITWISE = ("and", "or", "xor", "lshift", "rshift")
# An op may have the name of a built-in type, as `complex` does, and would hide it from annotations.
BUILTIN_TYPES = "bool|bytes|complex|dict|float|int|list|object|slice|str|tuple|type"
BUILTIN_TYPE = re.compile(rf"(?<=[ \[])({BUILTIN_TYPES})(?=[ ,\[\])]|:$)")


def load(extension: Path) -> ModuleType:
    """Import the extension beside the package's sources, without running the package."""
    package = ModuleType("surefoot")
    package.__path__ = [str(Path(__file__).parents[1] / "python" / "surefoot")]
    sys.modules["surefoot"] = package
    spec = importlib.util.spec_from_file_location("surefoot._C", extension)
    if spec is None:
        raise ImportError(f"{extension} is no extension module")
    module = sys.modules["surefoot._C"] = importlib.util.module_from_spec(spec)
    if spec.loader is not None:
        spec.loader.exec_module(module)
    return module


def definitions(op: Any, doc: str | None, decorator: str = "") -> Iterator[str]:
    """Yield the lines that define each overload of `op`."""
    signatures = op._stub.splitlines()
    for signature in signatures:
        if decorator or len(signatures) > 1:
            yield decorator or "@overload"
        yield BUILTIN_TYPE.sub(r"builtins.\1", signature)
        yield f'    """{doc}"""' if doc else "    ..."


def members(namespace: Any) -> Iterator[str]:
    """Yield the lines for the ops and properties of a module or class."""
    for name, member in sorted(vars(namespace).items()):
        if isinstance(member, property):
            yield from definitions(member.fget, member.__doc__, "@property")
            if member.fset is not None:
                yield from definitions(member.fset, None, f"@{name}.setter")
        elif hasattr(member, "_stub"):
            yield from definitions(member, member.__doc__.partition("\n\n")[2])


def operators() -> Iterator[str]:
    for name in UNARY:
        yield f"def __{name}__(self) -> Tensor: ..."
    forms = (prefix + name for name in ARITHMETIC + BITWISE for prefix in ("", "r", "i"))
    for name in (*COMPARISONS, *forms):
        yield f"def __{name}__(self, other: Tensor | builtins.complex) -> Tensor: ..."


def main() -> None:
    sys.dont_write_bytecode = True
    extension, folder = map(Path, sys.argv[1:])
    module = load(extension)
    folder.mkdir(parents=True, exist_ok=True)
    methods = (f"    {line}" for line in (*operators(), *members(module.TensorBase)))
    files = {
        "__init__": [HEADER + CLASSES, *methods, *members(module)],
        "return_types": [],
    }
    for name in ("functions", "functional", "special", "linalg"):
        files[name] = [HEADER + SUBMODULE_IMPORTS, *members(getattr(module, name))]
    for name, lines in files.items():
        (folder / f"{name}.pyi").write_text("\n".join([*lines, ""]))


if __name__ == "__main__":
    main()

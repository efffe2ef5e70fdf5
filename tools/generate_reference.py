"""Write docs/reference.md from the docstrings of the package.

Usage: generate_reference.py [OUTPUT_FILE]
"""

import importlib
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import surefoot

HEADER = """\
# API reference

Generated from the docstrings by `make reference`; edit those, not this page.
A name that ends in `_` works in place. A `Tensor` method takes the tensor as its first argument.
"""


@dataclass
class Entry:
    name: str
    signatures: list[str]
    doc: str
    forms: list[str] = field(default_factory=list)  # other names for the same op
    members: list["Entry"] = field(default_factory=list)

    def lines(self, indent: str = "") -> Iterator[str]:
        calls = ", ".join(f"`{self.name}{signature}`" for signature in self.signatures)
        forms = ", ".join(f"`{form}`" for form in self.forms)
        yield f"{indent}- {calls}: {self.doc}".rstrip() + (f" Also {forms}." if forms else "")
        for member in self.members:
            yield from member.lines(indent + "  ")


class Spelled(str):
    """A default value as it is written, since its `repr` may hold an address."""

    def __repr__(self) -> str:
        return str(self)


def one_line(doc: str | None) -> str:
    return " ".join((doc or "").split())


def signature_of(value: Any) -> str:
    """Without annotations. Empty for a property, or for a class that the extension constructs."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return ""
    parameters = [
        each.replace(
            annotation=each.empty,
            default=Spelled(getattr(each.default, "__name__", "..."))
            if each.default is not each.empty and " at 0x" in repr(each.default)
            else each.default,
        )
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(parameters))


def describe(name: str, value: Any) -> Entry:
    if inspect.isclass(value) and issubclass(value, tuple) and hasattr(value, "__match_args__"):
        fields = ", ".join(value.__match_args__)
        return Entry(name, [f"({fields})"], value.__doc__ or f"What `{name}` returns.")
    if hasattr(value, "_stub") or type(value).__name__ == "nb_method":
        # The extension starts a docstring with a line for each overload.
        overloads, _, doc = value.__doc__.partition("\n\n")
        signatures = [line[line.find("(") :] for line in overloads.splitlines()]
        signatures = [re.sub(r": [^,=)]*| -> .*", "", each) for each in signatures]
    else:
        signatures, doc = [signature_of(value)], value.__doc__
    signatures = [re.sub(r"^\(self(, |(?=\)))", "(", each) for each in signatures]
    entry = Entry(name, signatures if callable(value) else [""], one_line(doc))
    if inspect.isclass(value):
        entry.members = folded([describe(*member) for member in sorted(members_of(value).items())])
    return entry


def members_of(cls: type) -> dict[str, Any]:
    """The methods and properties that a class adds to those of its public bases."""
    own = [cls]
    inherited: set[str] = set()
    for base in cls.__mro__[1:]:
        is_hidden = base.__name__.startswith("_") or base.__name__ == "TensorBase"
        if is_hidden and not inherited and base.__module__.startswith("surefoot"):
            own.append(base)
        else:
            inherited.update(vars(base))
    names = {name for base in own for name in vars(base) if not name.startswith("_")} - inherited
    members = {name: getattr(cls, name) for name in names}
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, property) or (callable(member) and not inspect.isclass(member))
    }


def folded(entries: list[Entry]) -> list[Entry]:
    """Without the in-place forms, which the entries of their ops then name."""
    by_name = {entry.name: entry for entry in entries}
    for entry in entries:
        plain = by_name.get(entry.name[:-1]) if entry.name.endswith("_") else None
        if plain is not None and entry.doc == f"Does `{plain.name}` in place. {plain.doc}":
            plain.forms.append(entry.name)
            del by_name[entry.name]
    return list(by_name.values())


def public_modules() -> list[ModuleType]:
    """Outermost first, so that a name is listed under its shortest path."""
    found = pkgutil.walk_packages(surefoot.__path__, "surefoot.")
    names = ["surefoot", *(module.name for module in found if "._" not in module.name)]
    names.sort(key=lambda name: (name.count("."), name))
    return [importlib.import_module(name) for name in names]


def exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Without `__all__`, a package exports all that is ours, and a module what it defines."""
    if hasattr(module, "__all__"):
        yield from ((name, getattr(module, name)) for name in sorted(module.__all__))
        return
    home = "surefoot" if hasattr(module, "__path__") else module.__name__
    lazy = {
        name: getattr(module, name) for name in ("global_mode", "placement") if module is surefoot
    }
    for name, value in sorted({**vars(module), **lazy}.items()):
        if not name.startswith("_") and str(getattr(value, "__module__", "")).startswith(home):
            yield name, value


def namespaces() -> dict[str, list[Entry]]:
    """The entries for every public callable, by the name of their module or of `Tensor`."""
    found: dict[str, list[Entry]] = {}
    listed = {id(surefoot.Tensor)}
    for module in public_modules():
        values = {
            name: value
            for name, value in exports(module)
            if callable(value) and id(value) not in listed
        }
        listed.update(map(id, values.values()))
        found[module.__name__] = folded([describe(*item) for item in values.items()])

    functions = {entry.name: entry for entry in found["surefoot"]}
    found["surefoot.Tensor"] = []
    for method in describe("Tensor", surefoot.Tensor).members:
        function = functions.get(method.name)
        if function is not None and function.doc == method.doc:
            function.forms += [f"Tensor.{name}" for name in (method.name, *method.forms)]
        else:
            found["surefoot.Tensor"].append(method)
    return {name: found[name] for name in sorted(found) if found[name]}


def render() -> str:
    lines = [HEADER]
    found = namespaces()
    lines.append(" · ".join(f"[{name}](#{name.replace('.', '').lower()})" for name in found))
    for name, entries in found.items():
        owner = sys.modules.get(name, surefoot.Tensor)
        lines += ["", f"## {name}", "", one_line(owner.__doc__), ""]
        if isinstance(owner, ModuleType):
            constants = ", ".join(
                f"`{key}`" for key, value in exports(owner) if not callable(value)
            )
            lines += [f"Constants: {constants}.", ""] if constants else []
        lines += [line for entry in entries for line in entry.lines()]
    return "\n".join([*lines, ""])


def main() -> None:
    default = Path(__file__).parents[1] / "docs" / "reference.md"
    (Path(sys.argv[1]) if len(sys.argv) > 1 else default).write_text(render(), encoding="utf-8")


if __name__ == "__main__":
    main()

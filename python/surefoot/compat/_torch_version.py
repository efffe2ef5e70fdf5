"""`torch.__version__`: the release of PyTorch whose API Surefoot follows."""

import operator
import re
from collections.abc import Callable
from typing import Any

import surefoot
from surefoot import _C, version


def _release(value: object) -> tuple[int, ...] | None:
    """The leading numbers of a string, a tuple or a `packaging` version, less final zeros."""
    text = ".".join(map(str, value)) if isinstance(value, (tuple, list)) else str(value)
    if (found := re.match(r"v?(\d{1,9}(\.\d{1,9})*)", text)) is None:
        return None
    return tuple(map(int, re.sub(r"(\.0+)+$", "", found[1]).split(".")))


def _by_release(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: str, other: object) -> Any:
        ours, theirs = _release(self), _release(other)
        return compare(str(self), other) if None in (ours, theirs) else compare(ours, theirs)

    return method


class TorchVersion(str):
    """A version string that compares by its numbers, so that "2.13" comes after "2.9"."""

    __slots__ = ()
    __hash__ = str.__hash__
    __eq__, __ne__ = _by_release(operator.eq), _by_release(operator.ne)
    __lt__, __le__ = _by_release(operator.lt), _by_release(operator.le)
    __gt__, __ge__ = _by_release(operator.gt), _by_release(operator.ge)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # so that a checkpoint that records it loads anywhere


__version__ = TorchVersion("2.13.0+surefoot")


def adopt() -> None:
    surefoot.__version__ = version.__version__ = __version__


def give_up() -> None:
    surefoot.__version__ = version.__version__ = _C._version()


def distribution() -> Any:
    """What `importlib.metadata` finds for "torch"."""
    from importlib import metadata

    class Described(metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return f"Name: torch\nVersion: {__version__}\n" if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Any:
            raise FileNotFoundError(path)

    return Described()

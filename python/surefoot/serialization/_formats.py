"""Telling a file's format from its first bytes."""

from collections.abc import Callable
from typing import Any

from surefoot.serialization import _legacy, _safetensors, _zip
from surefoot.serialization._files import Refusal, Source
from surefoot.serialization._loader import Loader

_OTHER_FORMATS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"\x1f\x8b": "a gzip file; decompress it first",
    b"BZh": "a bzip2 file; decompress it first",
    b"\xfd7zXZ": "an xz file; decompress it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard file; decompress it first",
    b"\x93NUMPY": "a NumPy array; read it with numpy.load",
    b"\x89HDF": "an HDF5 file",
    b"GGUF": "a GGUF file",
    b"<": "an HTML or XML page, which a failed download may have left",
    b"{": "JSON text, which a failed download may have left",
    b"\x80": "a plain pickle, or the first bytes of a truncated file",
    b"PK": "an empty or truncated zip archive",
}


def _head(source: Source) -> bytes:
    head = source.read(512)
    source.seek(0)
    return head


def is_safetensors(source: Source) -> bool:
    head = _head(source)
    return head[4:8] == bytes(4) and head[8:].lstrip()[:1] == b"{"


def unrecognised(source: Source, wanted: str) -> Refusal:
    """Say what a file is instead."""
    head = _head(source)
    if not head:
        return Refusal("is empty")
    if head.startswith(_zip.MAGIC) or _legacy.MAGIC in head[:32]:
        return Refusal(f"is not {wanted}: it is in PyTorch's format; read it with surefoot.load")
    if head[257:262] == b"ustar":
        return Refusal(f"is a tar archive, not {wanted} that Surefoot reads; unpack or convert it")
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    for start, kind in _OTHER_FORMATS.items():
        if text.startswith(start):
            return Refusal(f"is not {wanted}: it looks like {kind}")
    return Refusal(f"is not {wanted}: it starts with {head[:24]!r}")


def reader_of(source: Source) -> Callable[[Source, Loader], Any]:
    head = _head(source)
    if head.startswith(_zip.MAGIC):
        return _zip.read
    if _legacy.MAGIC in head[:32]:
        return _legacy.read
    if is_safetensors(source):
        return _safetensors.read
    raise unrecognised(source, "a checkpoint")

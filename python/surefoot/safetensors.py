"""Files in the safetensors format, with the functions of `safetensors.torch`."""

import io
from collections.abc import Mapping
from typing import Any

from surefoot import Tensor, _checks, _types
from surefoot.serialization import _files, _formats, _loader, _safetensors

__all__ = ["load", "load_file", "load_metadata", "save", "save_file"]


def _require_format(source: _files.Source) -> None:
    if not _formats.is_safetensors(source):
        raise _formats.unrecognised(source, "a safetensors file")


def _load(call: str, file: Any, device: str | _types.device) -> dict[str, Tensor]:
    loader = _loader.Loader(_loader._device(call, "device", device), None, {})
    with _files.reading(call, file) as source:
        _require_format(source)
        return _safetensors.read(source, loader)


def load_file(filename: _files.File, device: str | _types.device = "cpu") -> dict[str, Tensor]:
    """The tensors of a file, by name."""
    _files.name_of("load_file", "filename", filename, "read")
    return _load("load_file", filename, device)


def load(data: bytes) -> dict[str, Tensor]:
    """The tensors in the bytes of a file, by name."""
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise _checks.wrong_type("load", "data", "bytes", data)
    return _load("load", io.BytesIO(data), "cpu")


def load_metadata(filename: _files.File) -> dict[str, str] | None:
    """The strings that were saved beside a file's tensors, if any were."""
    _files.name_of("load_metadata", "filename", filename, "read")
    with _files.reading("load_metadata", filename) as source:
        _require_format(source)
        return _safetensors.read_header(source)[1]


def save_file(
    tensors: Mapping[str, Tensor], filename: _files.File, metadata: dict[str, str] | None = None
) -> None:
    """Write tensors atomically. Those that share memory are written once each."""
    _files.name_of("save_file", "filename", filename, "write")
    header, ordered = _safetensors.lay_out("save_file", "tensors", tensors, metadata)
    with _files.writing("save_file", filename) as output:
        _safetensors.write(output, header, ordered)


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The bytes that `save_file` would write."""
    buffer = io.BytesIO()
    header, ordered = _safetensors.lay_out("save", "tensors", tensors, metadata)
    _safetensors.write(_files.Output(buffer), header, ordered)
    return buffer.getvalue()

"""The safetensors format: the header's length, the header in JSON, then each tensor's bytes."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from surefoot import _checks, _types, errors
from surefoot._tensor import Tensor
from surefoot.serialization import _memory, _rebuild
from surefoot.serialization._files import Output, Refusal, Source, brief, damaged
from surefoot.serialization._loader import Loader

_CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_DTYPES = {code: _types.DTYPES[name] for name, code in _CODES.items() if name in _types.DTYPES}
_METADATA = "__metadata__"
_MAX_HEADER = 100_000_000  # the format's own limit


def lay_out(call: str, argument: str, tensors: Any, metadata: Any) -> tuple[bytes, list[Tensor]]:
    """Check the arguments, and return the header and the tensors in the order of their data."""
    if not isinstance(tensors, Mapping):
        raise _checks.wrong_type(call, argument, "a dict of tensors for safetensors", tensors)
    for name, tensor in tensors.items():
        _checks.instance(call, f"each key of {argument}", name, str)
        place = f"{argument}[{name!r}]"
        if not isinstance(tensor, Tensor):
            raise _checks.wrong_type(call, place, "a Tensor for safetensors", tensor)
        if name == _METADATA:
            raise errors.ValueError(f"{call}: safetensors reserves the key {name!r}")
        if tensor.is_meta:
            raise errors.ValueError(f"{call}: {place} must have data, got a tensor on 'meta'")
        if tensor.is_global:
            raise errors.TypeError(
                f"{call}: {place} must be local, got a global tensor; call "
                "save(obj, path, global_dst_rank=0) on every rank"
            )
        if tensor.dtype._name not in _CODES:
            raise errors.TypeError(
                f"{call}: {place} must have a dtype that safetensors has, got {tensor.dtype._name}"
            )
    header: dict[str, Any] = {}
    if metadata is not None:
        for key, value in _checks.instance(call, "metadata", metadata, dict).items():
            _checks.instance(call, "each key of metadata", key, str)
            _checks.instance(call, f"metadata[{key!r}]", value, str)
        header[_METADATA] = metadata
    header.update(dict.fromkeys(tensors))
    names, end = sorted(tensors, key=lambda name: -tensors[name].itemsize), 0  # aligns each one
    for name in names:
        tensor = tensors[name]
        offsets = [end, end := end + tensor.nbytes]
        code = _CODES[tensor.dtype._name]
        header[name] = {"dtype": code, "shape": list(tensor.shape), "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    if len(text) > _MAX_HEADER:
        raise errors.ValueError(
            f"{call}: the names and metadata must fit in {_MAX_HEADER} bytes, got {len(text)}"
        )
    return text + b" " * (-len(text) % 8), [tensors[name] for name in names]


def write(output: Output, header: bytes, tensors: list[Tensor]) -> None:
    output.write(len(header).to_bytes(8, "little") + header)
    for tensor in tensors:
        _memory.write(tensor, output.write)
    output.flush()


class _Entry(NamedTuple):
    start: int
    end: int
    name: str
    dtype: _types.dtype
    shape: list[int]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) != len(pairs):
        raise damaged("its header repeats a name")
    return result


def _entry(name: str, fields: Any) -> _Entry:
    what = f"tensor {brief(name)}"
    if not isinstance(fields, dict) or not isinstance(code := fields.get("dtype"), str):
        raise damaged(f"{what} has no dtype")
    if code not in _DTYPES:
        raise Refusal(f"holds {what} of dtype {brief(code)}, which Surefoot lacks")
    shape = _rebuild.sizes(f"the shape of {what}", fields.get("shape"))
    offsets = _rebuild.sizes(f"the offsets of {what}", fields.get("data_offsets"))
    size = math.prod(shape) * _DTYPES[code].itemsize
    if len(offsets) != 2 or offsets[1] - offsets[0] != size:
        raise damaged(f"{what} of shape {shape} needs {size} bytes, but has the offsets {offsets}")
    return _Entry(offsets[0], offsets[1], name, _DTYPES[code], list(shape))


def read_header(source: Source) -> tuple[list[_Entry], dict[str, str] | None]:
    """The entries, which are known to cover the rest of the file exactly, and the metadata."""
    length = int.from_bytes(source.read(8), "little")
    source.require(length, "its header")
    if length > _MAX_HEADER:
        raise Refusal(f"has a header of {length} bytes, and the limit is {_MAX_HEADER}")
    try:
        header = json.loads(source.read(length).decode(), object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise damaged("its header is not valid JSON, or is nested too deeply") from error
    metadata = header.pop(_METADATA, None)
    is_text = isinstance(metadata, dict) and all(type(each) is str for each in metadata.values())
    if metadata is not None and not is_text:
        raise damaged("its metadata must map strings to strings")
    entries, end = [_entry(*item) for item in header.items()], 0
    for entry in sorted(entries):
        if entry.start != end:
            raise damaged(f"tensor {brief(entry.name)} must start at {end}, got {entry.start}")
        end = entry.end
    source.require(end, "the data of its tensors")
    if extra := source.size - source.tell() - end:
        raise damaged(f"{extra} bytes follow its last tensor")
    return entries, metadata


def read(source: Source, loader: Loader) -> dict[str, Tensor]:
    entries, _ = read_header(source)
    base, tensors = source.tell(), {}
    for start, _, name, dtype, shape in entries:
        source.seek(base + start)
        count = math.prod(shape)
        if (vector := _memory.mapped(source, count, dtype)) is None:
            vector = _memory.fill(_memory.allocate(count, dtype), source.read)
        strides = [math.prod(max(n, 1) for n in shape[dim + 1 :]) for dim in range(len(shape))]
        tensors[name] = _rebuild.view(loader.place(vector, "cpu"), dtype, 0, shape, strides)
    return tensors

"""Checkpoint files: PyTorch's formats, and safetensors."""

import pickle
from types import ModuleType
from typing import Any

from surefoot import _checks, errors
from surefoot.serialization import _files
from surefoot.serialization._files import CheckpointError
from surefoot.serialization._trust import (
    add_safe_globals,
    clear_safe_globals,
    get_safe_globals,
    safe_globals,
)

__all__ = [
    "CheckpointError",
    "add_safe_globals",
    "clear_safe_globals",
    "get_safe_globals",
    "load",
    "safe_globals",
    "save",
]

DEFAULT_PROTOCOL = 2


def save(
    obj: object,
    f: _files.File,
    pickle_module: ModuleType | None = None,
    pickle_protocol: int = DEFAULT_PROTOCOL,
    _use_new_zipfile_serialization: bool = True,
    *,
    global_dst_rank: int | None = None,
) -> None:
    """Write `obj` to a path or a binary file, in PyTorch's format.

    A path is replaced atomically. If it ends in `.safetensors`, that is the format, and `obj` must
    map names to tensors. With `global_dst_rank`, every rank calls it, and that one writes the whole
    of each global tensor.
    """
    if global_dst_rank is not None:
        from surefoot._global import _api

        options = f, pickle_module, pickle_protocol, _use_new_zipfile_serialization
        return _api.save(obj, global_dst_rank, pickle_module, lambda local: save(local, *options))
    from surefoot.serialization import _legacy, _pickler, _safetensors, _zip

    protocol = _checks.integer("save", "pickle_protocol", pickle_protocol)
    protocol = pickle.HIGHEST_PROTOCOL if protocol < 0 else protocol
    _checks.choice("save", "pickle_protocol", protocol, range(2, pickle.HIGHEST_PROTOCOL + 1))
    is_zip = _checks.flag("save", "_use_new_zipfile_serialization", _use_new_zipfile_serialization)
    if _files.name_of("save", "f", f, "write").lower().endswith(".safetensors"):
        header, tensors = _safetensors.lay_out("save", "obj", obj, {"format": "pt"})
        with _files.writing("save", f) as output:
            _safetensors.write(output, header, tensors)
        return
    pickled, storages = _pickler.dumps(
        obj, pickle if pickle_module is None else pickle_module, protocol, is_zip
    )
    with _files.writing("save", f) as output:
        (_zip.write if is_zip else _legacy.write)(output, pickled, storages)


def load(
    f: _files.File,
    map_location: Any = None,
    pickle_module: ModuleType | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    global_src_rank: int | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what Surefoot's or PyTorch's `save` wrote, or a safetensors file.

    No code from the file runs unless `weights_only=False`. `map_location` is a device, a dict from
    saved devices to new ones, or a function of a storage and its saved device. With `mmap`, tensors
    are read from disk as they are used, and writes to them stay in memory. With `global_src_rank`,
    every rank calls it, that one reads, and the tensors are global ones that lie on it.
    """
    if global_src_rank is not None:
        from surefoot._global import _api

        options = {"weights_only": weights_only, "mmap": mmap, **pickle_load_args}
        return _api.load(
            global_src_rank, pickle_module, lambda: load(f, map_location, pickle_module, **options)
        )
    from surefoot.serialization import _formats, _loader

    _files.name_of("load", "f", f, "read")
    trusted = weights_only is not None and not _checks.flag("load", "weights_only", weights_only)
    if pickle_module is not None and not trusted:
        raise errors.ValueError(
            "load: pickle_module can run code from the file, so it needs weights_only=False"
        )
    unpickler = getattr(pickle if pickle_module is None else pickle_module, "Unpickler", None)
    if not isinstance(unpickler, type):
        raise _checks.wrong_type("load", "pickle_module", "a module like pickle", pickle_module)
    loader = _loader.Loader(map_location, unpickler if trusted else None, pickle_load_args)
    with _files.reading("load", f, _checks.flag("load", "mmap", mmap)) as source:
        return _formats.reader_of(source)(source, loader)

"""Jittor's checkpoints: a pickle, its SHA-1, and a marker."""

import hashlib
import io
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np

import surefoot as sf
from surefoot import Tensor, errors
from surefoot.compat.jittor._types import NanoString, NanoVector
from surefoot.compat.jittor._var import AnyFunction, Var, lift
from surefoot.serialization import safe_globals
from surefoot.serialization._files import Refusal, damaged, name_of, reading, writing
from surefoot.serialization._unpickler import Unpickler

_MARKER = b"HCAJSLHD"
_OTHER_FORMATS = (".pth", ".pt", ".bin", ".safetensors")


class _Pickler(pickle._Pickler):
    """Writes Vars, shapes and dtypes so that Jittor itself reads them."""

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if obj is Var:
            self.write(b"cjittor\nVar\n")  # type: ignore[attr-defined]
            return
        if isinstance(obj, (NanoVector, NanoString)):
            obj = tuple(obj) if isinstance(obj, NanoVector) else str(obj)
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def reducer_override(self, obj: Any) -> Any:
        return (Var, (obj.numpy(),)) if isinstance(obj, Var) else NotImplemented


def _var_from_file(values: Any) -> Any:
    if type(values) is not np.ndarray or values.dtype.kind not in "biuf":
        raise damaged("it makes a Var of something that is no array of numbers")
    return lift(sf.tensor(values), wide=True)


def _converted(value: Any, kind: type, convert: AnyFunction) -> Any:
    if type(value) in (dict, OrderedDict):
        return type(value)((key, _converted(item, kind, convert)) for key, item in value.items())
    if type(value) in (list, tuple):
        return type(value)(_converted(item, kind, convert) for item in value)
    return convert(value) if isinstance(value, kind) else value


def save(params_dict: Any, path: Any) -> None:
    """Write Vars, arrays and plain values, atomically. The suffix may ask for PyTorch's format."""
    if name_of("save", "path", path, "write").endswith(_OTHER_FORMATS):
        sf.save(_converted(params_dict, Var, lambda var: var._tensor.detach().clone()), path)
        return
    buffer = io.BytesIO()
    _Pickler(buffer, 4).dump(params_dict)
    pickled = buffer.getvalue()
    with writing("save", path) as output:
        output.write(pickled)
        output.write(hashlib.sha1(pickled, usedforsecurity=False).digest() + _MARKER)


def load(path: Any) -> Any:
    """Read what `save`, Jittor's or PyTorch's wrote. No code from the file runs."""
    name = name_of("load", "path", path, "read")
    if name.startswith(("jittorhub://", "http://", "https://")):
        raise errors.ValueError(f"load: path must be a local file, got {name!r}; download it first")
    if name.endswith(_OTHER_FORMATS):
        loaded = sf.load(path, "cpu")
        return _converted(loaded, Tensor, lambda tensor: lift(tensor.detach(), wide=True))
    with reading("load", path) as source:
        pickled = source.read()
        if pickled.endswith(_MARKER):
            pickled, digest = pickled[:-28], pickled[-28:-8]
            if hashlib.sha1(pickled, usedforsecurity=False).digest() != digest:
                raise damaged("its checksum does not match")
        names = ("jittor.Var", "jittor.jittor_core.Var", "jittor_core.Var")
        with safe_globals([(_var_from_file, each) for each in names]):
            unpickler = Unpickler(io.BytesIO(pickled), len(pickled))
        try:
            return unpickler.load()
        except Refusal as refusal:  # without the advice to pass an argument that there is not
            reason = str(refusal).partition(". If you trust it,")[0]
            raise Refusal(
                reason.removesuffix(", or pass weights_only=False")
            ) from refusal.__cause__

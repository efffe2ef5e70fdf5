"""Pickling objects as PyTorch does, with the storages of their tensors set aside."""

import io
import pickle
from collections import OrderedDict
from types import ModuleType
from typing import Any

from surefoot import _C, _checks, _storage, _types, errors
from surefoot._tensor import Tensor
from surefoot.nn.modules.rnn import RNNBase
from surefoot.nn.parameter import Parameter
from surefoot.serialization import _names


class _Global:
    """A name of PyTorch's that Surefoot has no object for."""

    def __init__(self, path: str) -> None:
        self.module, _, self.name = path.rpartition(".")

    def __call__(self) -> None:
        """Pickle insists that what rebuilds an object is callable."""


class _Pickler(pickle._Pickler):
    """The pickler that is written in Python, since the other cannot rename modules."""

    proto: int
    write: Any

    def begin(self, is_zip: bool) -> None:
        self._is_zip = is_zip
        self._globals: dict[str, _Global] = {}
        # By the identity of each storage, which holding its elements keeps unique.
        self.records: dict[int, tuple[str, Tensor]] = {}

    def _global(self, path: str) -> _Global:
        return self._globals.setdefault(path, _Global(path))

    def _record(self, tensor: Tensor) -> tuple[str, Tensor]:
        """The key and the elements of a storage, whose dtype the first tensor in it decides."""
        if (identity := _C._storage_id(tensor)) not in self.records:
            fits = len(_C._storage_bytes(tensor)) % tensor.itemsize == 0
            dtype = tensor.dtype if fits and tensor.dtype in _names.STORAGE_NAMES else _types.uint8
            self.records[identity] = str(len(self.records)), _storage._whole_storage(tensor, dtype)
        return self.records[identity]

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, _storage.Storage):
            return None
        if obj._elements.is_meta:
            raise errors.ValueError("save: a storage must have data, got one on 'meta'")
        key, elements = self._record(obj._elements)
        kind = self._global(f"torch.{_names.STORAGE_NAMES[elements.dtype]}")
        return (
            "storage",
            kind,
            key,
            str(elements.device),
            len(elements),
            *(() if self._is_zip else (None,)),
        )

    def _reduce_data(self, tensor: Tensor) -> tuple[_Global, tuple[Any, ...]]:
        geometry = tuple(tensor.shape), tuple(tensor.stride()), tensor.requires_grad
        if tensor.is_meta:
            rebuild = self._global("torch._utils._rebuild_meta_tensor_no_storage")
            return rebuild, (tensor.dtype, *geometry)
        _, elements = self._record(tensor)
        arguments: tuple[Any, ...]
        arguments = elements.storage(), tensor.storage_offset(), *geometry, OrderedDict()
        if elements.dtype is tensor.dtype:
            return self._global("torch._utils._rebuild_tensor_v2"), arguments
        return self._global("torch._utils._rebuild_tensor_v3"), (*arguments, tensor.dtype)

    def _reduce_tensor(self, tensor: Tensor) -> Any:
        kind, state = type(tensor), dict(vars(tensor))
        if (kind.__reduce__, kind.__reduce_ex__) != (Tensor.__reduce__, Tensor.__reduce_ex__):
            return NotImplemented
        if isinstance(tensor, Parameter):
            arguments: tuple[Any, ...]
            arguments = Tensor._make_subclass(Tensor, tensor), tensor.requires_grad, OrderedDict()
            if state:
                name = "torch._utils._rebuild_parameter_with_state"
                return self._global(name), (*arguments, state)
            return self._global("torch._utils._rebuild_parameter"), arguments
        rebuild, arguments = self._reduce_data(tensor)
        if kind is Tensor and not state:
            return rebuild, arguments
        wrap = self._global("torch._tensor._rebuild_from_type_v2")
        return wrap, (rebuild, kind, arguments, state)

    def reducer_override(self, obj: Any) -> Any:
        """A string sends the object to `save_global`."""
        if isinstance(obj, Tensor):
            return self._reduce_tensor(obj)
        if isinstance(obj, _Global):
            return obj.name
        if isinstance(obj, RNNBase):  # PyTorch stores the list that is a property here
            reduced: Any = obj.__reduce_ex__(self.proto)
            if len(reduced) > 2 and isinstance(reduced[2], dict):
                state = {**reduced[2], "_flat_weights": obj._flat_weights}
                return (*reduced[:2], state, *reduced[3:])
        if type(obj) is _types.Size:
            return _types.Size, (tuple(obj),)
        if isinstance(obj, _types.layout):
            return self._global("torch.serialization._get_layout"), (f"torch.{obj._name}",)
        if callable(obj):
            for name in getattr(obj, "__qualname__", None), getattr(obj, "__name__", None):
                if isinstance(name, str) and _names.public_home(obj, name):
                    return name
        return NotImplemented

    def save_global(self, obj: Any, name: Any = None) -> None:
        is_plain = isinstance(name, str) and "." not in name
        module = obj.module if isinstance(obj, _Global) else None
        if module is None and is_plain:
            module = _names.public_home(obj, name)
        if module is None:
            super().save_global(obj, name)  # type: ignore[misc]
        else:
            self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
            self.memoize(obj)  # type: ignore[attr-defined]


def dumps(
    obj: object, module: ModuleType, protocol: int, is_zip: bool
) -> tuple[bytes, dict[str, Tensor]]:
    """The pickle, and the elements of each storage that it names."""
    kind: type[_Pickler] = _Pickler
    if module is not pickle:
        base = getattr(module, "Pickler", None)
        if not (isinstance(base, type) and issubclass(base, pickle._Pickler)):
            allowed = "pickle, or a module such as dill that extends its Python pickler"
            raise _checks.wrong_type("save", "pickle_module", allowed, module)
        kind = type("Pickler", (_Pickler, base), {"dispatch": base.dispatch})
    buffer = io.BytesIO()
    pickler = kind(buffer, protocol)
    pickler.begin(is_zip)
    try:
        pickler.dump(obj)
    except RecursionError:
        raise errors.ValueError("save: obj is nested too deeply to be pickled") from None
    except MemoryError as error:
        if isinstance(error, errors.Error):
            raise
        raise errors.OutOfMemoryError("save: obj must fit in memory when pickled") from None
    except (pickle.PicklingError, TypeError) as error:
        if not isinstance(error, errors.Error):
            error.args = (f"save: obj must be picklable: {error}",)
        raise
    return buffer.getvalue(), dict(pickler.records.values())

"""One call of `load`: its options, and the storages that it has met."""

import codecs
import pickle
from collections.abc import Callable
from typing import Any

from surefoot import _checks, _storage, _types, errors
from surefoot._tensor import Tensor
from surefoot.serialization import _names, _rebuild
from surefoot.serialization._files import Refusal, brief, damaged
from surefoot.serialization._unpickler import Unpickler

Fetch = Callable[[str, int, _types.dtype], Tensor]  # from a key and a count to the elements


def _device(call: str, name: str, value: Any) -> _types.device:
    if not isinstance(value, (str, _types.device)):
        raise _checks.wrong_type(call, name, "a device", value)
    with _checks.speaking_as(call):
        return Tensor(device=value).device


class Loader:
    """Unpickles with `trusted`, a class like `pickle.Unpickler`, or else runs no code."""

    big_endian = False
    data_comes_later = False

    def __init__(self, map_location: Any, trusted: type | None, options: dict[str, Any]) -> None:
        if isinstance(map_location, (str, _types.device)):
            map_location = _device("load", "map_location", map_location)
        elif not (map_location is None or isinstance(map_location, dict) or callable(map_location)):
            allowed = "a device, a dict or a function"
            raise _checks.wrong_type("load", "map_location", allowed, map_location)
        self._options = {"encoding": "utf-8", "errors": "strict", **options}
        if trusted in (None, pickle.Unpickler):
            known = ("encoding", "errors", *(("fix_imports", "buffers") if trusted else ()))
            if unknown := [name for name in options if name not in known]:
                raise errors.TypeError(f"load: unexpected keyword argument {unknown[0]!r}")
        if (encoding := self._options["encoding"]) != "bytes":
            try:
                codecs.lookup(encoding)
            except (LookupError, TypeError):
                raise errors.ValueError(f"load: encoding is unknown, got {encoding!r}") from None
        self._map_location, self._trusted = map_location, trusted
        self._storages: dict[str, Tensor] = {}

    def place(self, elements: Tensor, location: str) -> Tensor:
        """Put a storage that was saved from the device `location` where the user wants it."""
        target = self._map_location
        if callable(target):
            placed = target(elements.storage(), location)
            if placed is not None:
                _checks.instance("load", "what map_location returns", placed, _storage.Storage)
                return _storage._whole_storage(placed._elements, elements.dtype)
            target = None
        elif isinstance(target, dict):
            target = {str(old): new for old, new in target.items()}.get(location)
        if target is None and location not in ("cpu", "cpu:0", "meta"):
            try:
                _device("load", "map_location", location)
            except errors.Error:
                raise Refusal(
                    f"holds tensors of the device {brief(location)}, which is not available; pass "
                    "map_location='cpu'"
                ) from None
        if target is None and location == "cpu":
            return elements
        return elements.to(_device("load", "map_location", location if target is None else target))

    def _storage(self, reference: Any, fetch: Fetch) -> Any:
        fields = _rebuild.expect("a reference to a storage", reference, tuple)
        fields = [each.decode("latin-1") if type(each) is bytes else each for each in fields[:7]]
        tag = fields[0] if fields and type(fields[0]) is str else None
        if tag == "module" and len(fields) == 4:  # the older format adds a class's source to it
            return fields[1]
        if tag != "storage" or len(fields) not in (5, 6):
            raise damaged("it refers to something that is not a storage")
        dtype = _rebuild.expect("a storage's type", fields[1], _names.StorageType).dtype
        key = _rebuild.expect("a storage's key", fields[2], str)
        location = _rebuild.expect("a storage's device", fields[3], str)
        count = _rebuild.count("a storage's size", fields[4])
        if len(fields) == 6 and fields[5] is not None:
            raise Refusal("holds a view of a storage, a form that Surefoot cannot read")
        if key not in self._storages:
            self._storages[key] = self.place(fetch(key, count, dtype), location)
        if self._storages[key].nbytes != count * dtype.itemsize:
            raise damaged(f"it gives storage {brief(key)} two different sizes")
        return _storage.Storage(self._storages[key], dtype)

    def _check(self, function: Any, arguments: tuple[Any, ...]) -> None:
        """Refuse the tensors whose values would come out wrong."""
        if function is _rebuild._from_type and len(arguments) == 4:
            function, _, arguments, _ = arguments
        is_v3 = function is _rebuild._tensor_v3
        if not (is_v3 or function is _rebuild._tensor_v2) or not isinstance(arguments, tuple):
            return
        if self.big_endian and is_v3:
            raise Refusal("holds big-endian tensors in an untyped storage, which Surefoot lacks")
        flags = arguments[6 + is_v3 : 7 + is_v3]
        if self.data_comes_later and flags and isinstance(flags[0], dict) and flags[0]:
            raise Refusal("holds a conjugated or negated view; save it in the zip format")

    def _find(self, module: str, name: str) -> Any:
        """What a name of PyTorch's stands for when the file is trusted."""
        path = f"{module}.{name}"
        if (function := _rebuild.FUNCTIONS.get(path)) is None:
            return _rebuild.CONSTANTS.get(path) or _names.find(module, name)
        if not (self.big_endian or self.data_comes_later):
            return function

        def checked(*arguments: Any) -> Any:
            arguments = tuple(getattr(each, "_unchecked", each) for each in arguments)
            self._check(function, arguments)
            return function(*arguments)

        vars(checked)["_unchecked"] = function
        return checked

    def unpickle(self, file: Any, size: int, fetch: Fetch) -> Any:
        def storage(reference: Any) -> Any:
            return self._storage(reference, fetch)

        if self._trusted is None:
            return Unpickler(file, size, storage, self._check, **self._options).load()
        find = self._find

        class Trusting(self._trusted):  # type: ignore[name-defined, misc]
            def find_class(self, module: str, name: str) -> Any:
                if _names.ours(module):
                    return find(module, name)
                return super().find_class(module, name)

            def persistent_load(self, reference: Any) -> Any:
                return storage(reference)

        try:
            return Trusting(file, **self._options).load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise Refusal(f"is truncated or damaged: {error}") from error

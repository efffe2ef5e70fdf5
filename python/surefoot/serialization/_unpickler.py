"""A reader of pickles that calls only what it knows, in time and memory bounded by the file."""

import pickletools
from collections import OrderedDict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from surefoot import errors
from surefoot._tensor import Tensor
from surefoot.serialization import _names, _rebuild, _trust, _values
from surefoot.serialization._files import Refusal, brief, damaged
from surefoot.serialization._rebuild import expect

MAX_DEPTH = 200
MAX_CONTAINERS = 1 << 21
MAX_EXPANDED_ITEMS = 1 << 26  # or one for each byte of the pickle, if that is more
MAX_KEY_ITEMS = 256
MAX_INTEGER_BITS = 1 << 15
_MAX_KEYS_WITH_ONE_HASH = 32

_LITERALS = {
    *("NONE", "INT", "BININT", "BININT1", "BININT2", "FLOAT", "BINFLOAT"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
    *("BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"),
}
_EMPTY: dict[str, type] = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_COUNTS = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "APPEND": 1, "SETITEM": 2}
_CONTAINERS = (list, tuple, set, frozenset, dict)
_SIZED = (*_CONTAINERS, str, bytes, bytearray)


def _too_much(cause: str) -> Refusal:
    return Refusal(f"is past a limit: {cause}. If you trust it, pass weights_only=False")


def _children(value: Any) -> list[Any]:
    items = list(value) if isinstance(value, _CONTAINERS) else []
    items += dict.values(value) if isinstance(value, dict) else ()
    return items + list(vars(value).values()) if isinstance(value, (OrderedDict, Tensor)) else items


def _check_extent(root: Any, most_items: int) -> None:
    """Refuse what would overwhelm any code that walks it, such as `print`."""
    extents: dict[int, tuple[int, int]] = {}  # the items and the depth of each container

    def measure(value: Any, level: int) -> tuple[int, int]:
        if id(value) not in extents:
            extents[id(value)] = 1, 0  # which is what a cycle counts as
            items, depth = 1, 0
            for child in _children(value) if level <= MAX_DEPTH else ():
                if isinstance(child, (_CONTAINERS, Tensor)):
                    below = measure(child, level + 1)
                    items, depth = items + below[0], max(depth, below[1])
                else:
                    items += 1
            extents[id(value)] = items, depth + 1
        items, depth = extents[id(value)]
        if level + depth > MAX_DEPTH:
            raise _too_much(f"it is nested more than {MAX_DEPTH} deep")
        if items > most_items:
            raise _too_much(f"its shared containers expand to more than {most_items} items")
        return items, depth

    measure(root, 0)


class Unpickler:
    """Reads one pickle of at most `size` bytes. `check` sees each call that rebuilds a tensor."""

    def __init__(
        self,
        file: Any,
        size: int,
        storage: Callable[[Any], Any] | None = None,
        check: Callable[[Any, tuple[Any, ...]], None] = lambda function, arguments: None,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> None:
        self._file = SimpleNamespace(read=file.read, readline=file.readline)
        self._size, self._storage, self._check = size, storage, check
        self._encoding, self._errors = encoding, errors
        self._stack: list[Any] = []
        self._marked: list[list[Any]] = []
        self._containers = 0
        self._work_left = (1 << 20) + 8 * size
        self._keys_by_hash: dict[int, set[Any]] = {}
        self._makers: dict[int, Callable[..., Any]] = {}
        self._awaiting_state: dict[int, Any] = {}
        self._trusted: dict[str, Any] = {}
        for entry in _trust.get_safe_globals():
            if not isinstance(entry, tuple):
                entry = entry, f"{entry.__module__}.{entry.__qualname__}"
            self._trusted[_names.in_file(entry[1])] = entry[0]
        self._trusted_ids = set(map(id, self._trusted.values()))

    def load(self) -> Any:
        try:
            result = self._run()
        except (Refusal, OSError, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, errors.Error) and str(error).startswith("load: "):
                raise
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            raise Refusal(f"is truncated or damaged: its pickle is invalid ({cause})") from error
        _check_extent(result, max(MAX_EXPANDED_ITEMS, self._size))
        return result

    def _run(self) -> Any:
        memo: dict[int, Any] = {}
        argument: Any
        for opcode, argument, _ in pickletools.genops(self._file):  # type: ignore[arg-type]
            name = opcode.name
            if name in _LITERALS:
                self._stack.append(argument)
            elif name in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
                if argument is not None and not 0 <= argument < 2**32:
                    raise damaged("its pickle numbers an object wrongly")
                memo[len(memo) if argument is None else argument] = self._stack[-1]
            elif name in ("BINGET", "LONG_BINGET", "GET"):
                self._stack.append(memo[argument])
            elif name not in ("PROTO", "FRAME", "STOP"):
                self._step(name, argument)
        if len(self._stack) != 1 or self._marked:
            raise damaged("its pickle does not end with exactly one object")
        return self._stack[0]

    def _operands(self, name: str) -> list[Any]:
        """Pop as many items as the opcode takes, or else all since the last mark."""
        if name in _COUNTS:
            return [self._stack.pop() for _ in range(_COUNTS[name])][::-1]
        items, self._stack = self._stack, self._marked.pop()
        return items

    def _step(self, name: str, argument: Any) -> None:
        pop = self._stack.pop
        if name == "MARK":
            if len(self._marked) > 2 * MAX_DEPTH:
                raise _too_much(f"it is nested more than {MAX_DEPTH} deep")
            self._marked.append(self._stack)
            self._stack = []
        elif name in ("APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS"):
            items = self._operands(name)
            self._add(name, self._stack[-1], items)
        elif name == "BUILD":
            state = pop()
            self._build(self._stack[-1], state)
        elif name == "POP_MARK" or (name == "POP" and not self._stack):
            self._operands(name)
        elif name == "POP":
            pop()
        else:
            value = self._value(name, argument)
            self._containers += isinstance(value, _CONTAINERS)
            if self._containers > MAX_CONTAINERS:
                raise _too_much(f"it has more than {MAX_CONTAINERS} containers")
            self._stack.append(value)

    def _value(self, name: str, argument: Any) -> Any:
        pop = self._stack.pop
        if name in _EMPTY:
            return _EMPTY[name]()
        if "TUPLE" in name:
            return tuple(self._operands(name))
        if name in ("NEWTRUE", "NEWFALSE"):
            return name == "NEWTRUE"
        if name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
            keywords = pop() if name == "NEWOBJ_EX" else {}
            arguments = expect("the arguments of a call", pop(), tuple)
            if name == "REDUCE":
                return self._call(pop(), arguments)
            kind = self._require_trusted(pop())
            return kind.__new__(kind, *arguments, **keywords)
        if name == "BINPERSID" and self._storage is not None:
            return self._storage(pop())
        if name == "GLOBAL":
            return self._find(*argument.split(" ", 1))
        if name == "STACK_GLOBAL":
            member, module = expect("a name", pop(), str), expect("a name", pop(), str)
            return self._find(module[:1000], member[:1000])
        if name in ("LONG", "LONG1", "LONG4"):
            if argument.bit_length() > MAX_INTEGER_BITS:
                raise _too_much(f"it has an integer of more than {MAX_INTEGER_BITS} bits")
            return argument
        if name in ("STRING", "BINSTRING", "SHORT_BINSTRING"):  # Python 2 wrote these
            data = argument.encode("latin-1")
            return data if self._encoding == "bytes" else data.decode(self._encoding, self._errors)
        if name == "FROZENSET":
            return frozenset(map(self._key, self._operands(name)))
        if name == "LIST":
            return self._operands(name)
        if name == "DICT":
            return self._add("SETITEMS", {}, self._operands(name))
        if name == "READONLY_BUFFER":
            return pop()
        raise Refusal(f"uses the pickle opcode {name}, which runs only with weights_only=False")

    def _charge(self, work: int) -> None:
        """Bound the work on values that a pickle stores once and uses many times."""
        self._work_left -= work
        if self._work_left < 0:
            raise _too_much("its pickle copies the same values over and over")

    def _charge_for(self, values: tuple[Any, ...]) -> None:
        self._charge(len(values) + sum(len(each) for each in values if isinstance(each, _SIZED)))

    def _key(self, key: Any) -> Any:
        """Hashing recurses without a limit, and keys that share a hash take quadratic time."""
        if type(key) is str or (type(key) is int and abs(key) < 2**60):
            return key
        parts = [key]
        for part in parts:
            if isinstance(part, (tuple, frozenset)):
                if len(parts) + len(part) > MAX_KEY_ITEMS:
                    raise _too_much(f"it has a key of more than {MAX_KEY_ITEMS} items")
                parts.extend(part)
        self._charge(len(parts))
        alike = self._keys_by_hash.setdefault(hash(key), set())
        alike.add(key)
        if len(alike) > _MAX_KEYS_WITH_ONE_HASH:
            raise _too_much("too many of its keys have the same hash")
        return key

    def _add(self, name: str, target: Any, items: list[Any]) -> Any:
        kind = list if "APPEND" in name else set if name == "ADDITEMS" else dict
        if id(type(target)) not in self._trusted_ids:
            expect("what its pickle adds items to", target, kind)
        if kind is list:
            target.extend(items)
        elif kind is set:
            target.update(map(self._key, items))
        else:
            for key, value in zip(items[::2], items[1::2], strict=True):
                target[self._key(key)] = value
        return target

    def _find(self, module: str, name: str) -> Any:
        path = _names.in_file(".".join(_names.modern(module, name)))
        if known := _rebuild.FUNCTIONS.get(path) or _rebuild.CONSTANTS.get(path):
            return known
        entry = _values.numpy_type(path) if path.startswith("numpy.") else _values.TYPES.get(path)
        if entry is not None:
            if entry[1] is not None:
                self._makers[id(entry[0])] = entry[1]
            return entry[0]
        if path in self._trusted:
            return self._trusted[path]
        if path.startswith(("torch._utils.", "torch.float", "torch.uint", "torch.q", "torch.Q")):
            raise Refusal(f"needs {brief(path)}, which Surefoot lacks")
        raise Refusal(
            f"names {brief(path)}, which could run code. If you trust the file, allow that with "
            "surefoot.serialization.add_safe_globals, or pass weights_only=False"
        )

    def _require_trusted(self, function: Any) -> Any:
        if id(function) not in self._trusted_ids:
            raise damaged("its pickle calls or alters something that it may not")
        return function

    def _call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        self._charge_for(arguments)
        if (maker := self._makers.get(id(function))) is not None:
            made = maker(function, self._key, *arguments)
            if _values.awaits_state(maker):
                self._awaiting_state[id(made)] = made
            return made
        if any(function is known for known in _rebuild.FUNCTIONS.values()):
            self._check(function, arguments)
            return function(*arguments)
        return self._require_trusted(function)(*arguments)

    def _build(self, target: Any, state: Any) -> None:
        self._charge_for(state if isinstance(state, tuple) else (state,))
        if self._awaiting_state.pop(id(target), None) is not None:
            _values.set_numpy_state(target, state)
        elif type(target) is OrderedDict:
            _rebuild.set_attributes(target, state, OrderedDict)
        elif type(target).__module__.startswith("numpy"):
            raise damaged("its pickle alters a NumPy object that is complete")
        elif hasattr(self._require_trusted(type(target)), "__setstate__"):
            target.__setstate__(state)
        else:
            attributes, slots = state if isinstance(state, tuple) else (state, None)
            if attributes:
                vars(target).update(attributes)
            for name, value in (slots or {}).items():
                setattr(target, name, value)

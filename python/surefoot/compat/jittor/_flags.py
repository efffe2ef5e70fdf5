"""`jt.flags`, and the scopes that change them."""

import contextlib
import threading
from typing import Any

import surefoot as sf
from surefoot import _C
from surefoot.compat.jittor._types import unsupported

# These tune Jittor's compiler or its log, and change no result.
_HINTS = {
    "compile_options": {},
    "enable_tuner": 1,
    "lazy_execution": 1,
    "log_silent": 0,
    "log_v": 0,
    "no_fuse": 0,
    "node_order": 0,
    "use_parallel_op_compiler": 16,
}
_ALWAYS_OFF = ("use_cuda", "use_acl", "amp_level", "amp_reg", "auto_mixed_precision_level")


class Flags:
    """The settings. `no_grad` and `auto_convert_64_to_32` work, and `use_cuda` must stay 0."""

    auto_convert_64_to_32: int

    def __init__(self) -> None:
        vars(self).update(_HINTS, **dict.fromkeys(_ALWAYS_OFF, 0), auto_convert_64_to_32=1)

    def __getattr__(self, name: str) -> Any:
        if name == "no_grad":
            return int(not sf.is_grad_enabled())
        raise AttributeError(f"Surefoot lacks jittor.flags.{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        if name in _ALWAYS_OFF and value:
            raise unsupported("flags", name, 0, value)
        if name == "no_grad":
            _C._set_grad_enabled(not value)
        else:
            vars(self)[name] = value


flags = Flags()


class flag_scope(contextlib.ContextDecorator):
    """Sets flags for a `with` block, or for each call of a function that it decorates."""

    def __init__(self, **jt_flags: Any) -> None:
        self._wanted = jt_flags
        self._threads = threading.local()

    def __enter__(self) -> None:
        previous = {name: getattr(flags, name) for name in self._wanted}
        vars(self._threads).setdefault("stack", []).append(previous)
        try:
            for name, value in self._wanted.items():
                setattr(flags, name, value)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        for name, value in self._threads.stack.pop().items():
            setattr(flags, name, value)


class no_grad(flag_scope):
    """A scope in which new Vars take no gradients."""

    def __init__(self, **jt_flags: Any) -> None:
        super().__init__(**jt_flags | {"no_grad": 1})


class enable_grad(flag_scope):
    """A scope that undoes `no_grad`."""

    def __init__(self, **jt_flags: Any) -> None:
        super().__init__(**jt_flags | {"no_grad": 0})

"""NCCL's interface, loaded at run time, and the thread on which it is called.

A call to NCCL may wait for other ranks, so none is made on a thread that must see a time-out.
"""

import contextlib
import ctypes
import functools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from surefoot import _C
from surefoot.distributed._errors import DistBackendError

_FILE = "libnccl.so.2"
_OLDEST = 21300  # 2.13 brought ncclGetLastError
_ABORT_SECONDS = 5.0

TYPES = {
    **{"int8": 0, "uint8": 1, "int32": 2, "int64": 4},
    **{"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9},
}
OPS = {"SUM": 0, "PRODUCT": 1, "MAX": 2, "MIN": 3, "AVG": 4}


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_ubyte * 128),)


_BUFFERS = c_void_p, c_void_p, c_size_t, c_int  # from, to, count and type
_QUEUE = c_void_p, c_void_p  # communicator and stream
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "ncclGetVersion": (POINTER(c_int),),
    "ncclGetErrorString": (c_int,),
    "ncclGetLastError": (c_void_p,),
    "ncclGetUniqueId": (POINTER(UniqueId),),
    "ncclCommInitRank": (POINTER(c_void_p), c_int, UniqueId, c_int),
    "ncclCommGetAsyncError": (c_void_p, POINTER(c_int)),
    "ncclCommAbort": (c_void_p,),
    "ncclCommDestroy": (c_void_p,),
    "ncclGroupStart": (),
    "ncclGroupEnd": (),
    "ncclAllReduce": (*_BUFFERS, c_int, *_QUEUE),
    "ncclReduce": (*_BUFFERS, c_int, c_int, *_QUEUE),
    "ncclBroadcast": (*_BUFFERS, c_int, *_QUEUE),
    "ncclAllGather": (*_BUFFERS, *_QUEUE),
    "ncclReduceScatter": (*_BUFFERS, c_int, *_QUEUE),
    "ncclSend": (*_BUFFERS[1:], c_int, *_QUEUE),
    "ncclRecv": (*_BUFFERS[1:], c_int, *_QUEUE),
}


class Library:
    """Calls that raise unless they succeed."""

    def __init__(self, path: str) -> None:
        self.path, self._library = path, ctypes.CDLL(path)
        for name, arguments in SIGNATURES.items():
            function = getattr(self._library, name)
            function.argtypes = arguments
            function.restype = c_char_p if name.endswith(("ErrorString", "LastError")) else c_int
        code = c_int()
        self.call("ncclGetVersion", byref(code))
        self.version = code.value // 10_000, code.value // 100 % 100, code.value % 100
        if code.value < _OLDEST:
            raise OSError("it is older than 2.13")

    def call(self, name: str, *arguments: Any) -> None:
        self.check(name, getattr(self._library, name)(*arguments))

    def check(self, what: str, status: int) -> None:
        if status != 0:
            said = self._library.ncclGetErrorString(status), self._library.ncclGetLastError(None)
            reason = ": ".join(each.decode(errors="replace") for each in said if each)
            raise DistBackendError(f"{what} failed with status {status}, {reason}")


def _candidates() -> list[str]:
    """The places in which the core seeks NVIDIA's other libraries."""
    if (chosen := os.environ.get("SUREFOOT_CUDA_PATH")) is not None:
        return [os.path.join(folder, _FILE) for folder in chosen.split(":") if folder]
    wheels = [os.path.join(root, "nvidia", "nccl", "lib", _FILE) for root in sys.path if root]
    toolkit = os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64", _FILE)
    return [*wheels, _FILE, toolkit]


@functools.cache
def find() -> tuple[Library | None, str]:
    """The library, or why there is none."""
    problem = f"{_FILE} was not found; pip install 'surefoot[cuda]'"
    for path in _candidates():
        try:
            return Library(path), ""
        except (OSError, AttributeError, DistBackendError) as error:
            if os.path.exists(path):
                problem = f"{path} could not be loaded: {error}"
    return None, problem


@contextlib.contextmanager
def _context_of(device: int) -> Iterator[None]:
    """NCCL works on the current context, which must be the primary one that the core uses."""
    driver = _driver()
    _check_driver("cuCtxPushCurrent", driver.cuCtxPushCurrent_v2(_primary_context(device)))
    try:
        yield
    finally:
        _check_driver("cuCtxPopCurrent", driver.cuCtxPopCurrent_v2(byref(c_void_p())))


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL(_C._cuda_library("driver")[0])


@functools.cache
def _primary_context(index: int) -> c_void_p:
    device, context = c_int(), c_void_p()
    _check_driver("cuDeviceGet", _driver().cuDeviceGet(byref(device), index))
    _check_driver(
        "cuDevicePrimaryCtxRetain", _driver().cuDevicePrimaryCtxRetain(byref(context), device)
    )
    return context


def _check_driver(name: str, status: int) -> None:
    if status != 0:
        raise DistBackendError(f"{name} failed with status {status}")


class Errand:
    """A function that is run on another thread, with a GPU's context current."""

    def __init__(self, device: int, function: Callable[[], object]) -> None:
        self._device, self._function = device, function
        self._error: Exception | None = None
        self.has_ended = threading.Event()

    def run(self) -> None:
        try:
            with _context_of(self._device):
                self._function()
        except Exception as error:
            self._error = error
        self.has_ended.set()

    def is_done(self) -> bool:
        if self._error is not None:
            raise self._error
        return self.has_ended.is_set()


class Communicator:
    """A group's ranks, each on the GPU that it first used."""

    def __init__(self, library: Library, device: int) -> None:
        self.library, self.device = library, device
        self.handle = c_void_p()
        self.is_connected = False
        self._errands: queue.SimpleQueue[Errand | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name="surefoot-nccl", daemon=True).start()

    def _serve(self) -> None:
        while errand := self._errands.get():
            errand.run()
            del errand  # and the memory that it refers to

    def begin(self, function: Callable[[], object]) -> Errand:
        self._errands.put(errand := Errand(self.device, function))
        return errand

    def require_healthy(self) -> None:
        status = c_int()
        self.library.call("ncclCommGetAsyncError", self.handle, byref(status))
        self.library.check("NCCL", status.value)

    def close(self, abort: bool = False) -> None:
        """Aborting also ends the kernels that wait for a rank which will never come."""
        self._errands.put(None)
        if self.is_connected:
            self.is_connected = False
            name = "ncclCommAbort" if abort else "ncclCommDestroy"
            errand = Errand(self.device, lambda: self.library.call(name, self.handle))
            threading.Thread(target=errand.run, daemon=True).start()
            errand.has_ended.wait(_ABORT_SECONDS)
            if not abort:  # an abort follows an error, which says more
                errand.is_done()

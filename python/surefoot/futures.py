"""Values that are not there yet, such as the results of communication between ranks."""

import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from surefoot import _checks, errors

__all__ = ["Future", "collect_all", "wait_all"]

_T = TypeVar("_T")
_S = TypeVar("_S")


class Future(Generic[_T]):
    """A value or an exception to come. `devices` is a hint, as each GPU has one stream.

    The callbacks of a `Work`'s future run on the first thread that finds it complete by `wait`,
    `done` or `value`, so that the collectives that they call keep one order on every rank.
    """

    def __init__(self, *, devices: Any = None) -> None:
        self._lock = threading.Lock()
        self._is_set = threading.Event()
        self._outcome: tuple[Any, BaseException | None] = None, None
        self._callbacks: list[Callable[[Future[_T]], object]] = []
        # What it depends on: each moves on towards its end, and waits for that if told to.
        self._sources: list[Callable[[bool], None] | Future[Any]] = []

    def done(self) -> bool:
        """Whether it has its value or its exception."""
        self._advance(False)
        return self._is_set.is_set()

    def wait(self) -> _T:
        """Wait for the value and return it, or raise the exception."""
        self._advance(True)
        self._is_set.wait()
        return self.value()

    def value(self) -> _T:
        """The value of a future that is done. Raises its exception if it has one."""
        if not self.done():
            raise errors.ValueError("Future.value: the future must be done; call wait() instead")
        value: _T
        value, error = self._outcome
        if error is not None:
            raise error
        return value

    def set_result(self, result: _T) -> None:
        """Give it its value, and run its callbacks."""
        self._set("set_result", result, None)

    def set_exception(self, result: BaseException) -> None:
        """Give it an exception for `wait` and `value` to raise, and run its callbacks."""
        self._set(
            "set_exception", None, _checks.instance("set_exception", "result", result, Exception)
        )

    def add_done_callback(self, callback: "Callable[[Future[_T]], object]") -> None:
        """Call `callback(self)` when it is done. An exception from that becomes a warning."""
        if not callable(callback):
            raise _checks.wrong_type("add_done_callback", "callback", "callable", callback)
        with self._lock:
            if not self._is_set.is_set():
                self._callbacks.append(callback)
                return
        self._run(callback)

    def then(self, callback: "Callable[[Future[_T]], _S]") -> "Future[_S]":
        """A future of what `callback(self)` returns or raises, once this one is done."""
        if not callable(callback):
            raise _checks.wrong_type("then", "callback", "callable", callback)
        chained: Future[_S] = Future()
        chained._sources = [self]
        self.add_done_callback(lambda done: chained._fill(lambda: callback(done)))
        return chained

    def _fill(self, compute: Callable[[], _T]) -> None:
        try:
            value = compute()
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(value)

    def _advance(self, wait: bool) -> None:
        stack: list[Any] = [self]
        while stack and not self._is_set.is_set():
            source = stack.pop()
            if isinstance(source, Future):
                stack.extend(reversed(source._sources))
            else:
                source(wait)

    def _set(self, call: str, value: Any, error: BaseException | None) -> None:
        with self._lock:
            if self._is_set.is_set():
                raise errors.ValueError(f"{call}: the future must not be done already")
            self._outcome, self._sources = (value, error), []
            callbacks, self._callbacks = self._callbacks, []
            self._is_set.set()
        for callback in callbacks:
            self._run(callback)

    def _run(self, callback: "Callable[[Future[_T]], object]") -> None:
        try:
            callback(self)
        except Exception as error:
            warnings.warn(f"a future's callback raised {error!r}", RuntimeWarning, stacklevel=2)


def _listed(call: str, futures: Iterable[Future[Any]]) -> list[Future[Any]]:
    if not isinstance(futures, Iterable):
        raise _checks.wrong_type(call, "futures", "a list of futures", futures)
    return [_checks.instance(call, f"futures[{i}]", each, Future) for i, each in enumerate(futures)]


def collect_all(futures: Iterable[Future[Any]]) -> Future[list[Future[Any]]]:
    """A future of the list of `futures`, which is done when they all are."""
    members = _listed("collect_all", futures)
    collected: Future[list[Future[Any]]] = Future()
    collected._sources = list(members)
    remaining = list(range(len(members) + 1))

    def result() -> list[Future[Any]]:
        for member in members:
            member.value()
        return members

    def count(_: object = None) -> None:
        if remaining.pop() == 0:
            collected._fill(result)

    for member in members:
        member.add_done_callback(count)
    count()
    return collected


def wait_all(futures: Iterable[Future[Any]]) -> list[Any]:
    """Wait for all of `futures`, and return their values."""
    return [each.value() for each in collect_all(_listed("wait_all", futures)).wait()]

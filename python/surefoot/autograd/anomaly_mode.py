"""Finding the op behind a NaN gradient. The mode belongs to the process."""

import contextlib
import inspect
import itertools
import os

from surefoot import _C, _checks
from surefoot._C.functions import is_anomaly_enabled

__all__ = ["detect_anomaly", "set_detect_anomaly"]

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_FRAMES = 8


def _origin() -> str:
    """The end of a message about the op that is being called, which the extension asks for."""
    import linecache
    import traceback

    stack = traceback.walk_stack(inspect.currentframe())
    theirs = (entry for entry in stack if not entry[0].f_code.co_filename.startswith(_PACKAGE))
    lines: list[str] = []
    for frame, number in itertools.islice(theirs, _MOST_FRAMES):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        source = linecache.getline(file, number).strip()
        lines.append(f'\n  File "{file}", line {number}, in {function}\n    {source}'.rstrip())
    text = ". The forward call was made here (most recent call last):" + "".join(reversed(lines))
    return text.encode(errors="replace").decode()


def _setting() -> tuple[bool, bool]:
    return is_anomaly_enabled(), _C._checks_for_nan()


def set_anomaly_enabled(enabled: bool, check_nan: bool = True) -> None:
    """The same as calling `autograd.set_detect_anomaly`."""
    with _checks.speaking_as("set_anomaly_enabled"):
        set_detect_anomaly(enabled, check_nan)


class detect_anomaly(contextlib.ContextDecorator):
    """Inside it, a backward pass stops at the first gradient that holds NaN, if `check_nan`.

    The error names the op and the line that called it, as does the error about a saved tensor that
    was overwritten. Both passes must run inside. It is slow, so use it only to debug.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = _checks.flag("detect_anomaly", "check_nan", check_nan)
        self._previous: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._previous.append(_setting())
        _C._set_anomaly(True, self.check_nan)

    def __exit__(self, *exception: object) -> None:
        _C._set_anomaly(*self._previous.pop())


class set_detect_anomaly:
    """Turns `detect_anomaly` on or off at once. As a context manager, it also restores it."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        call = "set_detect_anomaly"
        self._previous = _setting()
        mode = _checks.flag(call, "mode", mode)
        _C._set_anomaly(mode, _checks.flag(call, "check_nan", check_nan))

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _C._set_anomaly(*self._previous)

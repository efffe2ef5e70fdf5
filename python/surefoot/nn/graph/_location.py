"""Saying where in `build` something happened."""

import sys
import traceback
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

_GRAPH = str(Path(__file__).parent)
_PACKAGE = str(Path(__file__).parents[2])


def _described(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Name the outermost and the innermost of the user's frames, given from the outside in."""
    places = [
        f"{frame.f_code.co_name} at {frame.f_code.co_filename}:{line}"
        for frame, line in frames
        if not frame.f_code.co_filename.startswith(_PACKAGE)
    ]
    if not places:
        return ""
    return f" (in {places[0]})" if len(places) == 1 else f" (in {places[-1]}, from {places[0]})"


def here() -> str:
    """Where the code that is being recorded is now."""
    frames = []
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        if frame.f_code.co_name == "_record_step" and frame.f_code.co_filename.startswith(_GRAPH):
            break
        frames.append((frame, line))
    return _described(reversed(frames))


def add_to(error: Exception) -> None:
    """Make the message of an error from `build` name the line."""
    error.args = (f"{error}{_described(traceback.walk_tb(error.__traceback__))}",)


def warn(message: str) -> None:
    """Give a warning at the user's call of the graph."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    depth = next((n for n, file in enumerate(files) if not file.startswith(_PACKAGE)), 0)
    warnings.warn(message, stacklevel=depth + 1)

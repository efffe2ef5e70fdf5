"""Passing the aliases on to the processes that `multiprocessing` starts without `fork`."""

import importlib
import sys
from collections.abc import Callable, Collection
from multiprocessing import spawn
from typing import Any


class _Call:
    """A call that is made where this is unpickled."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def pass_on(frameworks: Collection[str], install: Callable[[str], None]) -> None:
    """Have each new process call `install` on whatever is in `frameworks` when it is started."""
    prepare = spawn.get_preparation_data
    if prepare.__module__ == __name__:
        return

    def get_preparation_data(name: str) -> dict[str, Any]:
        # A child unpickles this before it imports the main script, and before it sets `sys.path`.
        data = prepare(name)
        if frameworks:
            data["surefoot_aliases"] = [
                _Call(setattr, _Call(importlib.import_module, "sys"), "path", data["sys_path"]),
                *(_Call(install, framework) for framework in frameworks),
            ]
            # A fork server has no alias, so it must not import the script or the real framework.
            if server := sys.modules.get("multiprocessing.forkserver"):
                server.set_forkserver_preload(["surefoot"])
        return data

    spawn.get_preparation_data = get_preparation_data

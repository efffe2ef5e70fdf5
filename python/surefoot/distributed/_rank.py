"""What the launcher runs on each rank: `_rank FRAMEWORK|- script|module NAME [ARGUMENT ...]`."""

import runpy
import sys

from surefoot import compat
from surefoot.compat._script import run_script
from surefoot.distributed import _failure, _groups, _session


def _main(framework: str, kind: str, name: str, *arguments: str) -> None:
    # A rank that has joined can tell the others of its end, however early that comes.
    if _groups.is_launched():
        _session.join("distributed.run", _groups.DEFAULT_SECONDS)
    if framework != "-":
        compat.alias(framework)
    try:
        if kind == "module":
            sys.argv = [name, *arguments]
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        else:
            with open(name, "rb") as file:
                source = file.read()
            run_script(name, source, list(arguments))
    except SystemExit as exit:
        if exit.code not in (None, 0):
            _failure.fail(exit.code if isinstance(exit.code, int) else 1)
        raise
    except BaseException as error:  # which a script's own `sys.excepthook` would keep from ours
        _failure.fail(130 if isinstance(error, KeyboardInterrupt) else 1)
        raise


if __name__ == "__main__":
    _main(*sys.argv[1:])

"""Running a script as the interpreter itself would."""

import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType


def run_script(path: str, source: bytes, arguments: list[str]) -> None:
    """Run `source`, which was read from `path`, as `__main__`. Its exceptions pass through."""
    file = os.path.abspath(path)
    main = ModuleType("__main__")
    main.__dict__.update(
        __file__=file,
        __cached__=None,
        __builtins__=builtins,
        __loader__=SourceFileLoader("__main__", file),
    )
    sys.modules["__main__"] = main
    sys.argv = [path, *arguments]
    # `python -m` put the working directory here, where `python script.py` puts the script's.
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    try:
        exec(compile(source, file, "exec", dont_inherit=True), main.__dict__)
    except BaseException as error:
        _report_from(error.__traceback__ and error.__traceback__.tb_next)
        raise


def _report_from(start: TracebackType | None) -> None:
    """Have the coming report of an uncaught exception leave out the frames above `start`."""
    report = sys.excepthook

    def trimmed(kind: type[BaseException], error: BaseException, _: object) -> None:
        sys.excepthook = report
        report(kind, error.with_traceback(start), start)

    sys.excepthook = trimmed

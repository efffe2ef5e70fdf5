"""The command line: `python -m surefoot run` and `python -m surefoot --doctor`."""

import argparse
import sys
from typing import NoReturn

import surefoot as sf
from surefoot import compat
from surefoot._doctor import doctor
from surefoot.compat._script import run_script


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")


def _parser() -> _Parser:
    parser = _Parser(prog="python -m surefoot", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"surefoot {sf.__version__}")
    parser.add_argument(
        "--doctor", action="store_true", help="describe this installation and check that it works"
    )
    run = parser.add_subparsers(dest="command").add_parser(
        "run",
        allow_abbrev=False,
        help="run a script that was written for another framework",
        description="Run a script whose imports of another framework give Surefoot.",
    )
    run.add_argument(
        "--as",
        dest="framework",
        required=True,
        choices=compat.FRAMEWORKS,
        help="the name under which the script imports its framework",
    )
    run.add_argument(
        "script", nargs=argparse.REMAINDER, help="the script, followed by its own arguments"
    )
    return parser


def _main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.doctor == (options.command is not None):
        parser.error("give either --doctor or run --as torch|oneflow|jittor script.py [ARGS]")
    if options.doctor:
        return doctor()

    words = options.script[1:] if options.script[:1] == ["--"] else options.script
    if not words:
        parser.error("run needs a script, as in: run --as torch train.py")
    try:
        with open(words[0], "rb") as file:
            source = file.read()
    except OSError as error:
        parser.error(f"cannot open script {words[0]!r}: {error.strerror}")
    compat.alias(options.framework)
    run_script(words[0], source, words[1:])
    return 0


if __name__ == "__main__":
    sys.exit(_main())

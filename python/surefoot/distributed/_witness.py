"""Naming a rank that ends without a word, which MPICH's launcher does only by its process id.

Another process holds the launcher's socket open, so the job ends only once that one has spoken. It
is the rank's supervisor, or else a shell that waits on a pipe. A newline there is the farewell.
"""

import atexit
import contextlib
import os
import stat

from surefoot.distributed._supervisor import PIPE_VARIABLE

_pipe: int | None = None


def summon(rank: int) -> None:
    """From now on, an end without `dismiss` is reported."""
    global _pipe
    if _pipe is not None or "PMI_FD" not in os.environ:
        return
    with contextlib.suppress(OSError, ValueError):  # the job can do without one
        given = os.environ.pop(PIPE_VARIABLE, None)
        pipe = _start_shell(rank) if given is None else int(given)
        if stat.S_ISFIFO(os.fstat(pipe).st_mode):
            os.write(pipe, b"+")
            _pipe = pipe
            os.register_at_fork(after_in_child=_forget)
            atexit.register(dismiss)


def _start_shell(rank: int) -> int:
    who = f"rank {rank} (process {os.getpid()} on {os.uname().nodename})"
    message = f"surefoot.distributed: {who} was killed, or has ended abruptly"
    words = ["sh", "-c", 'read -r word || printf "%s\\n" "$0" >&2', message]
    inlet, pipe = os.pipe()
    try:
        os.posix_spawn("/bin/sh", words, {}, file_actions=[(os.POSIX_SPAWN_DUP2, inlet, 0)])
    finally:
        os.close(inlet)
    return pipe


def dismiss() -> None:
    """This rank is ending well, or has said why not."""
    if _pipe is not None:
        with contextlib.suppress(OSError):
            os.write(_pipe, b"\n")
    _forget()


def _forget() -> None:
    global _pipe
    pipe, _pipe = _pipe, None
    if pipe is not None:
        with contextlib.suppress(OSError):
            os.close(pipe)

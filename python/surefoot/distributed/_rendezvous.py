"""Making MPI ranks of processes that no launcher has started, such as those of `spawn`.

They must be on one host. Each locks a file that is named after their meeting place, and holds the
lock while it lives. Rank 0 then has MPICH's launcher start a placeholder for each, which writes to
that file how the process can reach the launcher in its place.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

from surefoot import _C, _launch, errors
from surefoot.distributed import _failure, _mpiexec, _session
from surefoot.distributed._errors import LAUNCH, DistStoreError, named

_CLAIMED, _READY = 0, 1  # the bytes that a process locks, before and after it writes its file
_MOST_RANKS = 1024
_CLAIM_SECONDS, _HINT_SECONDS, _LAUNCH_SECONDS = 2.0, 30.0, 120.0
_ADVICE = (
    "processes that no launcher has started must be on one host; for several, use "
    "python -m surefoot.distributed.run"
)


def _folder(call: str) -> str:
    path = os.path.join(tempfile.gettempdir(), f"surefoot-ranks-{os.getuid()}")
    os.makedirs(path, 0o700, exist_ok=True)
    status = os.lstat(path)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise DistStoreError(f"{call}: {path} must be a folder that only this user can use")
    return path


def _try_lock(file: int, kind: int, byte: int) -> bool:
    try:
        fcntl.lockf(file, kind | fcntl.LOCK_NB, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _is_held(file: int) -> bool:
    if is_free := _try_lock(file, fcntl.LOCK_SH, _READY):
        fcntl.lockf(file, fcntl.LOCK_UN, 1, _READY)
    return not is_free


class _Meeting:
    def __init__(self, call: str, place: str, rank: int, size: int, timeout: float) -> None:
        self._call, self._rank, self._size, self._timeout = call, rank, size, timeout
        self._place, self._started = place, time.monotonic()
        name = hashlib.blake2b(ascii(place).encode(), digest_size=12).hexdigest()
        self.prefix = os.path.join(_folder(call), f"{name}-")
        self.files: dict[int, int] = {}
        self._suspects: set[int] = set()

    def _wait(self, is_over: Callable[[], object], seconds: float) -> bool:
        deadline = min(time.monotonic() + seconds, self._started + self._timeout)
        while not is_over():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True

    def claim(self) -> None:
        file = os.open(f"{self.prefix}{self._rank}", os.O_RDWR | os.O_CREAT, 0o600)
        if not self._wait(lambda: _try_lock(file, fcntl.LOCK_EX, _CLAIMED), _CLAIM_SECONDS):
            os.close(file)
            raise DistStoreError(
                f"{self._call}: another process is rank {self._rank} at {self._place} already"
            )
        self.files[self._rank] = file
        os.ftruncate(file, 0)
        os.write(file, b"%d\n" % self._size)
        fcntl.lockf(file, fcntl.LOCK_EX, 1, _READY)

    def _absent(self) -> list[int]:
        for rank in set(range(self._size)) - self.files.keys():
            with contextlib.suppress(FileNotFoundError):
                file = os.open(f"{self.prefix}{rank}", os.O_RDONLY)
                if not _is_held(file):
                    os.close(file)
                    continue
                self.files[rank] = file
                if (size := int(os.pread(file, 64, 0).partition(b"\n")[0])) != self._size:
                    time.sleep(0.2)  # so that the other rank sees this too
                    raise errors.ValueError(
                        f"{self._call}: world_size must be the same on every rank, but rank {rank} "
                        f"has {size} where rank {self._rank} has {self._size}"
                    )
        self.require_alive()
        return sorted(set(range(self._size)) - self.files.keys())

    def gather(self) -> None:
        if self._wait(lambda: not self._absent(), _HINT_SECONDS):
            return
        if self._timeout > _HINT_SECONDS and (absent := self._absent()):
            _failure.say(f"rank {self._rank} is waiting for {named(absent)}; {_ADVICE}")
        if not self._wait(lambda: not self._absent(), self._timeout) and (absent := self._absent()):
            raise DistStoreError(
                f"{self._call}: timed out after {self._timeout:g} s waiting for {named(absent)} at "
                f"{self._place}; {_ADVICE}"
            )

    def ticket(self) -> dict[str, str]:
        """The variables that this rank's placeholder was given."""

        def read() -> list[bytes]:
            self.require_alive()
            return os.pread(self.files[self._rank], 4096, 0).split(b"\n")[1:-1]

        self._started, self._timeout = time.monotonic(), _LAUNCH_SECONDS
        if not self._wait(read, _LAUNCH_SECONDS):
            raise DistStoreError(f"{self._call}: mpiexec has not answered")
        return dict(json.loads(read()[0]))

    def _ended(self) -> set[int]:
        others = self.files.items()
        return {rank for rank, file in others if rank != self._rank and not _is_held(file)}

    def require_alive(self) -> None:
        if ended := self._ended():
            raise DistStoreError(f"{self._call}: {named(ended)} ended before the job had begun")

    def find_dead(self) -> set[int]:
        """A rank counts from its second absence, by which its last messages have been read."""
        earlier, self._suspects = self._suspects, self._ended()
        return earlier


def _start_placeholders(mpiexec: str, size: int, prefix: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "_placeholder.py")
    command = [*_mpiexec.command(mpiexec, size, []), "-pmi-port"]
    command += [sys.executable, "-I", "-S", program, prefix]
    silence: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    hub = subprocess.Popen(command, env=_mpiexec.environment(), start_new_session=True, **silence)
    hub.returncode = 0  # it ends with the last rank, which may outlive this one


@contextlib.contextmanager
def _standing_in(ticket: dict[str, str]) -> Iterator[None]:
    """MPI reads these as it starts. A child of this process must not inherit them."""
    former = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PMI_")}
    former |= {name: os.environ[name] for name in ticket if name in os.environ}
    os.environ.update(ticket)
    try:
        yield
    finally:
        for name in ticket:
            del os.environ[name]
        os.environ.update(former)


def join(call: str, place: str, rank: int, size: int, timeout: float) -> _session.Session:
    """The session of the processes that name the same `place`."""
    if not place:
        raise errors.ValueError(
            f"{call}: init_method or MASTER_PORT must be given, so that the {size} processes can "
            f"find each other; or {LAUNCH}"
        )
    local_size = os.environ.get("LOCAL_WORLD_SIZE", "")
    if size > _MOST_RANKS or (local_size.isdecimal() and 1 < int(local_size) < size):
        raise DistStoreError(f"{call}: world_size is {size}, but {_ADVICE}")
    mpi, mpiexec = _session.load_mpi(call), _mpiexec.find(call)
    if mpi.Is_initialized() or mpi.get_vendor()[0] == "Open MPI":
        reason = "MPI has been started already" if mpi.Is_initialized() else "this is Open MPI"
        raise DistStoreError(f"{call}: a launcher must start the ranks, as {reason}: {LAUNCH}")
    meeting = _Meeting(call, place, rank, size, timeout)
    meeting.claim()
    try:
        meeting.gather()
        if rank == 0:
            _start_placeholders(mpiexec, size, meeting.prefix)
        with _standing_in(meeting.ticket()):
            session = _session.join(call, _LAUNCH_SECONDS, meeting.require_alive)
    except BaseException:
        for file in meeting.files.values():
            os.close(file)
        raise
    finally:
        with contextlib.suppress(OSError):
            os.unlink(f"{meeting.prefix}{rank}")
    session.stand_alone(meeting.find_dead)
    if _C.functions.get_num_threads() == _launch.usable_cores():
        _launch.share_cores(size)
    return session

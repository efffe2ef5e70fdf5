"""The parent of one rank, which names it if it fails, as MPI's launchers do not.

It is run as a file, and imports only the standard library, so that it starts at once.
"""

import base64
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

JOB_VARIABLE, PIPE_VARIABLE = "SUREFOOT_JOB", "SUREFOOT_WITNESS_FD"
ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT
_LAST_WORDS_SECONDS = 0.2
_PLACE = {
    "RANK": ("OMPI_COMM_WORLD_RANK", "PMI_RANK"),
    "WORLD_SIZE": ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"),
    "LOCAL_RANK": ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"),
    "LOCAL_WORLD_SIZE": ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"),
}


def encode(job: dict[str, Any]) -> str:
    """One word in which neither a launcher nor a shell sees any meaning."""
    return base64.b32encode(json.dumps(job).encode()).decode().replace("=", "0")


def dying_with_parent() -> Callable[[], None] | None:
    """A `preexec_fn` that has Linux kill the child if this process is killed."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def arrange() -> None:
        prctl(1, ctypes.c_ulong(signal.SIGKILL))  # PR_SET_PDEATHSIG
        if os.getppid() != parent:
            os._exit(1)

    return arrange


def abort_job(status: int) -> None:
    """Have MPICH's launcher end all ranks, whether or not this one has started MPI."""
    time.sleep(_LAST_WORDS_SECONDS)
    with contextlib.suppress(OSError):
        os.write(int(os.environ["PMI_FD"]), f"cmd=abort exitcode={status}\n".encode())
        time.sleep(1)


def _environment(job: dict[str, Any]) -> dict[str, str]:
    environment: dict[str, str] = {**os.environ, **job["environment"]}
    for name, sources in _PLACE.items():
        alone = "1" if name.endswith("SIZE") else "0"
        environment[name] = next(filter(None, map(os.environ.get, sources)), alone)
    size, local_size = int(environment["WORLD_SIZE"]), int(environment["LOCAL_WORLD_SIZE"])
    environment.setdefault("GROUP_RANK", str(int(environment["RANK"]) // local_size))
    environment.setdefault("GROUP_WORLD_SIZE", str(-(-size // local_size)))
    environment.update(ROLE_RANK=environment["RANK"], ROLE_WORLD_SIZE=str(size))
    return environment


def _describe(code: int) -> str:
    if code > 0:
        return f"exited with status {code}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"was killed by signal {-code}"


def _run(job: dict[str, Any], environment: dict[str, str]) -> tuple[int, str]:
    command = list(job["command"])
    if job["local_rank_at"] is not None:
        command.insert(
            job["local_rank_at"], f"{job['local_rank_flag']}={environment['LOCAL_RANK']}"
        )
    inlet, pipe = os.pipe()  # see `_witness`
    os.set_inheritable(pipe, True)
    os.write(pipe, b"\n")
    try:
        rank = subprocess.Popen(
            command,
            env={**environment, PIPE_VARIABLE: str(pipe)},
            cwd=job["folder"],
            close_fds=False,
            preexec_fn=dying_with_parent(),
        )
    except OSError as error:
        return 127, f"could not start: {error}"
    code = rank.wait()
    who = f"(process {rank.pid} on {os.uname().nodename})"
    if not code and not os.read(inlet, 1024).endswith(b"\n"):  # mpiexec will kill the others
        return 1, f"{who} exited abruptly, as by os._exit(0)"
    return code, f"{who} {_describe(code)}"


def _leave_receipt(job: dict[str, Any], name: str) -> None:
    """For a launcher on this host, to which mpiexec on another reports nothing."""
    if job["receipts"]:
        os.mkdir(os.path.join(job["receipts"], name))


def _main() -> int:
    word = os.environ.pop(JOB_VARIABLE, None) or sys.argv[1]
    job = json.loads(base64.b32decode(word.replace("0", "=")))
    environment = _environment(job)
    received = set()
    for number in ENDING_SIGNALS:  # they are sent to the whole process group, so the rank has them
        signal.signal(number, lambda number, _: received.add(number))
    _leave_receipt(job, f"began-{environment['RANK']}")
    code, story = _run(job, environment)
    status = code if code >= 0 else 128 - code
    if not code:
        _leave_receipt(job, f"ended-{environment['RANK']}")
    elif -code not in received:  # else the job was ending, and this rank is not to blame
        with contextlib.suppress(OSError):
            os.write(2, f"surefoot.distributed: rank {environment['RANK']} {story}\n".encode())
    if os.getpgid(0) == os.getpid():  # what the rank has left behind would hold the job open
        os.killpg(0, signal.SIGTERM)
    if code and "PMI_FD" in os.environ:
        abort_job(status)
    return status


if __name__ == "__main__":
    sys.exit(_main())

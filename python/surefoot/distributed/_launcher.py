"""Starting a job through mpiexec, and seeing it to its end."""

import argparse
import contextlib
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

from surefoot.distributed import _failure, _mpiexec, _options, _session, _supervisor
from surefoot.distributed._errors import DistError


def _local_rank_flag(options: argparse.Namespace) -> str | None:
    """PyTorch's old launcher passes this flag, which ends a script that does not declare it."""
    if not options.passes_local_rank or options.module or options.no_python:
        return None
    with open(options.script[0], "rb") as file:
        found = re.search(rb"""['"](--local[-_]rank)['"=]""", file.read())
    return found[1].decode() if found else None


def job(options: argparse.Namespace, restarts: int, receipts: str | None = None) -> str:
    """What a supervisor is told."""
    command = list(options.script)
    if not options.no_python:
        kind = "module" if options.module else "script"
        command[:0] = (
            sys.executable,
            "-m",
            "surefoot.distributed._rank",
            options.framework or "-",
            kind,
        )
    environment = {
        "MASTER_ADDR": options.master_addr,
        "MASTER_PORT": str(options.master_port),
        "ROLE_NAME": options.role,
        "TORCHELASTIC_RUN_ID": options.rdzv_id,
        "TORCHELASTIC_RESTART_COUNT": str(restarts),
        "TORCHELASTIC_MAX_RESTARTS": str(options.max_restarts),
    }
    flag = _local_rank_flag(options)
    return _supervisor.encode(
        {
            "command": command,
            "environment": environment,
            "folder": os.getcwd(),
            "local_rank_flag": flag,
            "local_rank_at": len(command) - len(options.script) + 1 if flag else None,
            "receipts": receipts,
        }
    )


def supervisor() -> list[str]:
    return [sys.executable, "-I", "-S", _supervisor.__file__]


def start(
    command: list[str], environment: dict[str, str], **pipes: Any
) -> "subprocess.Popen[bytes]":
    """In a session of its own, a child gets a terminal's Ctrl-C once, from `Signals`."""
    dying = _supervisor.dying_with_parent()
    return subprocess.Popen(
        command, env=environment, start_new_session=True, preexec_fn=dying, **pipes
    )


class Signals:
    """Passes on a signal that ends the job. A second one, or the grace's end, kills it."""

    def __init__(self, grace: float, is_alone: bool) -> None:
        self.received: int | None = None
        self._grace, self._is_alone = grace, is_alone
        self._deadline = math.inf
        for number in _supervisor.ENDING_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # by nohup
                signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self._deadline = time.monotonic() + (self._grace if self.received is None else 0)
        self.received = self.received or number

    def wait(
        self, process: "subprocess.Popen[bytes]", check: Callable[[], None] = lambda: None
    ) -> int:
        """The process's exit status, as a shell gives it. `check` may end the wait."""
        is_passed_on = False
        send = os.killpg if self._is_alone else os.kill
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = process.wait(0.1)
                return code if code >= 0 else 128 - code
            check()
            if time.monotonic() > self._deadline:
                send(process.pid, signal.SIGKILL)
            elif self.received is not None and not is_passed_on:
                is_passed_on = True
                send(
                    process.pid, signal.SIGINT if self.received == signal.SIGINT else signal.SIGTERM
                )


def _run(program: str, options: argparse.Namespace) -> int:
    size = sum(count for _, count in options.hosts) or options.nproc_per_node * options.nnodes
    is_alone = size == 1 and not options.hosts
    signals, prefix = Signals(options.shutdown_timeout, is_alone), []
    if not is_alone:
        mpiexec = _mpiexec.find(program)
        _session.load_mpi(program)
        prefix = _mpiexec.command(mpiexec, size, options.hosts)
    for restarts in range(options.max_restarts + 1):
        if restarts:
            _failure.say(f"starting the job again ({restarts} of {options.max_restarts})")
        if options.nnodes > 1 and not options.hosts:
            from surefoot.distributed import _nodes

            status = _nodes.run(mpiexec, options, signals)
        else:
            command = [*prefix, *supervisor(), job(options, restarts)]
            status = signals.wait(start(command, _mpiexec.environment()))
        if signals.received is not None:
            _failure.say(f"the job was ended by {signal.Signals(signals.received).name}")
            return 128 + signals.received
        if status == 0:
            break
    return status


def main(program: str, words: list[str] | None, is_legacy: bool) -> int:
    options = _options.parse(f"python -m {program}", words, is_legacy)
    try:
        return _run(program, options)
    except (DistError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

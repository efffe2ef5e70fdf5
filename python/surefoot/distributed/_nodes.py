"""A job whose command is run on each of its hosts, as torchrun's is, so that it needs no ssh.

Host 0 runs MPICH's launcher on the master port, in the mode in which it starts nothing but prints
the command of each host's agent. Every host starts its own agent, with its own script and
environment. The ranks' output all comes to host 0.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO

from surefoot.distributed import _failure, _launcher, _mpiexec, _supervisor
from surefoot.distributed._errors import DistError

_AGENT, _END = b"HYDRA_LAUNCH: ", b"HYDRA_LAUNCH_END"
_MEETING_SECONDS = 900


def _start_hub(
    mpiexec: str, options: argparse.Namespace, port: int | None
) -> "tuple[subprocess.Popen[bytes], list[list[str]]]":
    """The launcher, and the arguments of the agents that it waits for."""
    # The names only tell the hosts apart. As addresses, they need no look-up.
    names = [f"0.0.{node // 250 + 1}.{node % 250 + 1}" for node in range(options.nnodes)]
    hosts = ",".join(f"{name}:{options.nproc_per_node}" for name in names)
    command = [mpiexec, "-launcher", "manual", "-rmk", "user", "-hosts", hosts, "-genvnone"]
    command += ["-localhost", options.master_addr, "-disable-hostname-propagation", "-wdir", "/"]
    command += ["-n", str(options.nnodes * options.nproc_per_node), *_launcher.supervisor()]
    environment = _mpiexec.environment()
    if port is not None:
        environment["MPIEXEC_PORT_RANGE"] = f"{port}:{port}"
    hub = _launcher.start(command, environment, stdout=subprocess.PIPE, bufsize=0)
    agents: list[list[str]] = []
    for line in hub.stdout or ():
        if line.startswith(_END):
            return hub, agents
        if line.startswith(_AGENT):
            text = os.fsdecode(line[len(_AGENT) :])
            program, flag, rest = text.partition(" --control-port ")
            agents.append([program, flag.strip(), *rest.split()])
    hub.wait()
    raise DistError(f"mpiexec has not started; --master-port {options.master_port} must be free")


def _relay(output: IO[bytes]) -> None:
    with output:
        while data := output.read(2**16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def run(mpiexec: str, options: argparse.Namespace, signals: "_launcher.Signals") -> int:
    """Run this host's part, and return its exit status."""
    if not _mpiexec.is_hydra(mpiexec):
        raise DistError("--nnodes needs --hosts with Open MPI")
    is_first = options.node_rank == 0
    hub, agents = _start_hub(mpiexec, options, options.master_port if is_first else None)
    if not is_first:  # this one was asked only for the form of the command
        hub.kill()
        hub.communicate()
    agent, address = agents[options.node_rank], f"{options.master_addr}:{options.master_port}"
    agent[agent.index("--control-port") + 1] = address
    with tempfile.TemporaryDirectory(prefix="surefoot-") as receipts:
        environment = _mpiexec.environment()
        environment[_supervisor.JOB_VARIABLE] = _launcher.job(options, 0, receipts)
        deadline = time.monotonic() + _MEETING_SECONDS

        def require_punctual() -> None:
            if time.monotonic() > deadline and not os.listdir(receipts):
                raise DistError(
                    f"the {options.nnodes} hosts have not met at {address} within "
                    f"{_MEETING_SECONDS} s"
                )

        if is_first:
            relay = threading.Thread(target=_relay, args=[hub.stdout], daemon=True)
            relay.start()
            with _launcher.start(agent, environment) as local:
                try:
                    status = signals.wait(hub, require_punctual)
                finally:
                    hub.kill()
                    local.terminate()
            relay.join(5)
            return status
        # An agent gives up at once if host 0 is not listening yet.
        while not os.listdir(receipts) and signals.received is None:
            signals.wait(
                _launcher.start(agent, environment, stderr=subprocess.DEVNULL), require_punctual
            )
            require_punctual()
            time.sleep(0 if os.listdir(receipts) else 0.5)
        if sum(name.startswith("ended") for name in os.listdir(receipts)) == options.nproc_per_node:
            return 0
    _failure.say("the job has failed; its output is on the host with --node-rank 0")
    return 1

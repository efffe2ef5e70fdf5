"""Runs a job across two hosts that it makes as network namespaces, and counts the bytes between.

Needs root and iproute2: `python tools/two_hosts.py`. It removes all that it makes.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ADDRESSES = "10.213.0.1", "10.213.0.2"
STEPS, ELEMENTS = 10, 1_000_000

JOB = f"""
import os, signal, socket, sys
import surefoot as sf, surefoot.distributed as dist

dist.init_process_group("gloo")
for step in range({STEPS}):
    dist.all_reduce(total := sf.full(({ELEMENTS},), dist.get_rank() + 1.0))
    assert (total == 3).all()
    if sys.argv[1:] == ["kill"] and dist.get_rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
dist.all_gather_object(hosts := [None, None], socket.gethostname())
if dist.get_rank() == 0:
    print("ranks on", *hosts)
"""

# A host has a name, shared memory and process ids of its own, so that only the network joins them.
ENTER = """#!/bin/sh
name=$1; shift
exec ip netns exec "$name" unshare --uts --ipc --pid --fork --kill-child --mount-proc sh -c '
  hostname "$0" && mount -t tmpfs none /dev/shm && "$@"' "$name" "$@"
"""
# In place of ssh, which hands a command to a shell on the host.
SSH = """#!/bin/sh
[ "$1" = -x ] && shift
name={prefix}${{1##*.}}; shift
exec {enter} "$name" sh -c "$*"
"""


def _ip(*words: str) -> str:
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


@contextlib.contextmanager
def _hosts(prefix: str) -> Iterator[list[str]]:
    names = [f"{prefix}1", f"{prefix}2"]
    with contextlib.ExitStack() as stack:
        for name in names:
            _ip("netns", "add", name)
            stack.callback(_ip, "netns", "delete", name)
        _ip(
            "-n", names[0], "link", "add", "eth0", "type", "veth", "peer", "eth0", "netns", names[1]
        )
        for name, address in zip(names, ADDRESSES, strict=True):
            _ip("-n", name, "address", "add", f"{address}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                _ip("-n", name, "link", "set", link, "up")
        for _ in range(100):  # MPI passes over a link that is not running yet, which takes a second
            if all("state UP" in _ip("-n", name, "link", "show", "eth0") for name in names):
                break
            time.sleep(0.1)
        yield names


def _sent(name: str) -> int:
    return int(_ip("netns", "exec", name, "cat", "/sys/class/net/eth0/statistics/tx_bytes"))


def _run(
    title: str, names: list[str], commands: list[list[str]], should_fail: bool = False
) -> bool:
    print(f"== {title}", flush=True)
    before = list(map(_sent, names))
    with contextlib.ExitStack() as stack:
        jobs = [subprocess.Popen(command, stdin=subprocess.DEVNULL) for command in commands]
        for job in jobs:
            stack.callback(job.kill)
        statuses = [job.wait(120) for job in jobs]
    sent = [_sent(name) - earlier for name, earlier in zip(names, before, strict=True)]
    left = [pid for name in names for pid in _ip("netns", "pids", name).split()]
    print(f"exit statuses {statuses}, bytes sent by each host {sent}, processes left {len(left)}")
    if should_fail:
        return all(statuses) and not left
    return not any(statuses) and not left and min(sent) >= STEPS * ELEMENTS * 4


def main() -> int:
    prefix = f"surefoot{os.getpid()}-"
    with tempfile.TemporaryDirectory() as folder, _hosts(prefix) as names:
        enter, ssh, script = (str(Path(folder, name)) for name in ("enter", "ssh", "job.py"))
        texts = ENTER, SSH.format(prefix=prefix, enter=enter), JOB
        for path, text in zip((enter, ssh, script), texts, strict=True):
            Path(path).write_text(text)
            os.chmod(path, 0o700)
        launcher = [sys.executable, "-m", "surefoot.distributed.run"]

        def on_each(*arguments: str) -> list[list[str]]:
            flags = "--nnodes=2", f"--master-addr={ADDRESSES[0]}"
            return [
                [enter, name, *launcher, *flags, f"--node-rank={node}", script, *arguments]
                for node, name in enumerate(names)
            ]

        from_first = [enter, names[0], "env", f"HYDRA_LAUNCHER_EXEC={ssh}", "HYDRA_IFACE=eth0"]
        from_first += [*launcher, f"--hosts={','.join(ADDRESSES)}", script]
        outcomes = [
            _run("a list of hosts", names, [from_first]),
            _run("the command on each host", names, on_each()),
            _run("rank 1 is killed", names, on_each("kill"), should_fail=True),
        ]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())

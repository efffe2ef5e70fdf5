"""Finding MPI's launcher, and the words that it takes."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Sequence

from surefoot.distributed._errors import INSTALL, DistError

# What an enclosing job has set would mislead the ranks of this one.
_INHERITED = ("PMI_", "MPI_LOCAL", "OMPI_COMM_WORLD_", "HYDI_", "GROUP_RANK", "GROUP_WORLD_SIZE")


def find(call: str) -> str:
    """`MPIEXEC`, else the one that was installed with this Python, else the first on the path."""
    if chosen := os.environ.get("MPIEXEC"):
        if found := shutil.which(chosen):
            return found
        raise DistError(f"{call}: MPIEXEC must name a program, got {chosen!r}")
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
    folders += [os.path.join(site.getuserbase(), "bin"), os.environ.get("PATH", os.defpath)]
    if found := shutil.which("mpiexec", path=os.pathsep.join(folders)):
        return found
    raise DistError(f"{call}: several ranks need MPI, and there is no mpiexec: {INSTALL}")


def is_hydra(mpiexec: str) -> bool:
    """Whether it is MPICH's launcher, which Intel MPI and MVAPICH share, and not Open MPI's."""
    answer = subprocess.run([mpiexec, "--version"], capture_output=True, stdin=subprocess.DEVNULL)
    return b"open" not in answer.stdout.partition(b"\n")[0].lower()


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED)}


def command(mpiexec: str, size: int, hosts: Sequence[tuple[str, int]]) -> list[str]:
    """The start of a command that runs `size` ranks, on this host or on `hosts`."""
    listed = ",".join(f"{host}:{count}" for host, count in hosts)
    if is_hydra(mpiexec):
        # Left to itself, it would spread the ranks over a batch system's whole allocation.
        where = ["-hosts", listed] if hosts else ["-hosts", "localhost", "-launcher", "fork"]
        return [mpiexec, *where, "-n", str(size)]
    exported = [word for name in environment() if name.isidentifier() for word in ("-x", name)]
    where = ["--host", listed, *exported] if hosts else ["--host", f"localhost:{size}"]
    return [mpiexec, "--oversubscribe", "--bind-to", "none", *where, "-n", str(size)]

"""Run as a file by MPICH's launcher, to hold the place of a rank that is running already."""

import fcntl
import json
import os
import sys


def _main(prefix: str) -> None:
    ticket = {name: os.environ[name] for name in ("PMI_ID", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")}
    ticket["PMI_PORT"] = "127.0.0.1:" + os.environ["PMI_PORT"].rpartition(":")[2]
    file = os.open(prefix + ticket["PMI_ID"], os.O_RDWR | os.O_APPEND)
    os.write(file, json.dumps(ticket).encode() + b"\n")
    fcntl.lockf(file, fcntl.LOCK_SH, 1, 1)  # which the rank holds until it ends


if __name__ == "__main__":
    _main(sys.argv[1])

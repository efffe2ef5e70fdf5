"""Runs tests on real MPI ranks. The cases of one `World` share a launch, as that is what costs.

world = ranks.World(__file__, 2, 3)

@world.case
def test_sum():  # runs on every rank, with the default group made
    ...

@world.cases([(1, 2), (3, 4)])
def test_table(first, second):
    ...
"""

import collections
import datetime
import fcntl
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import traceback
import warnings
from pathlib import Path

import pytest

TIMEOUT = datetime.timedelta(seconds=60)
_worlds = collections.defaultdict(list)


def environment(**variables):
    """That of a launch. A variable that is None is unset."""
    quiet = {"SUREFOOT_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "SUREFOOT_JIT": "off"}
    quiet["PYTHONDONTWRITEBYTECODE"] = None  # compiling the package is most of a rank's start
    return {k: v for k, v in {**os.environ, **quiet, **variables}.items() if v is not None}


def command(size, *words):
    return [sys.executable, "-m", "surefoot.distributed.run", f"--nproc-per-node={size}", *words]


def finish(words, timeout=300, **variables):
    """Runs a command to its end. One that takes too long is killed, and its ranks die with it."""
    return subprocess.run(
        list(map(str, words)),
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def launch(script, size, *arguments, flags=(), timeout=300, **variables):
    """Runs a script, given as a `Path` or as code, on `size` ranks."""
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(script, Path) and not (script.endswith(".py") and "\n" not in script):
            code, script = script, Path(folder, "script.py")
            script.write_text(textwrap.dedent(code))
        return finish(command(size, *flags, script, *arguments), timeout, **variables)


class World:
    """Cases from `file` that run on each of these numbers of ranks."""

    def __init__(self, file, *sizes, flags=(), **variables):
        self._file, self._sizes = str(Path(file).resolve()), sizes
        self._flags, self._variables = flags, variables
        self._number = len(_worlds[self._file])
        self._cases = []
        _worlds[self._file].append(self)

    def case(self, function):
        """Turns a function of no arguments into a test."""
        return self.cases([()])(function)

    def cases(self, rows):
        """Turns a function into a test for each row of arguments."""
        rows = [row if isinstance(row, tuple) else (row,) for row in rows]

        def decorate(function):
            first = len(self._cases)
            self._cases += [(function, row) for row in rows]

            @pytest.mark.parametrize("row", range(len(rows)))
            @pytest.mark.parametrize("size", self._sizes, ids="{}ranks".format)
            def test(size, row, tmp_path_factory):
                self._report(size, first + row, tmp_path_factory.getbasetemp())

            test.__name__, test.__doc__ = function.__name__, function.__doc__
            return test

        return decorate

    def _report(self, size, index, base):
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        folder = shared / f"ranks-{Path(self._file).stem}-{self._number}-{size}"
        folder.mkdir(exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "job").exists():
                self._launch(size, folder)
        outcomes = [_read(folder / str(rank)).get(index, "did not finish") for rank in range(size)]
        status, output = json.loads((folder / "job").read_text())
        faults = [f"rank {rank}: {text}" for rank, text in enumerate(outcomes) if text]
        if "did not finish" in outcomes or (status != 0 and index == len(self._cases) - 1):
            faults.append(f"the job ended with status {status}:\n{output}")
        if faults:
            pytest.fail("\n".join([f"row {self._cases[index][1]!r:.300}", *faults]), pytrace=False)

    def _launch(self, size, folder):
        words = command(size, *self._flags, __file__, self._file, self._number, folder)
        try:
            job = finish(words, 900, **self._variables)
            outcome = job.returncode, (job.stdout + job.stderr)[-8000:]
        except subprocess.TimeoutExpired as error:
            outcome = None, str(error)
        (folder / "job").write_text(json.dumps(outcome))

    def _serve(self, folder):
        from surefoot import distributed as dist

        dist.init_process_group("gloo", timeout=TIMEOUT)
        with open(Path(folder, str(dist.get_rank())), "w", buffering=1) as log:
            for index, (function, row) in enumerate(self._cases):
                try:
                    with warnings.catch_warnings():
                        warnings.simplefilter("error")
                        function(*row)
                    fault = ""
                except (Exception, pytest.fail.Exception):
                    fault = traceback.format_exc()
                print(json.dumps([index, fault]), file=log)
                # The others may be waiting for a rank that has failed. This ends their wait.
                if dist.is_initialized():
                    dist.destroy_process_group()
                _meet_again(dist, index)


def _meet_again(dist, index):
    """A new default group, whatever groups each rank has made and destroyed during a case."""
    from surefoot.distributed import _groups

    _groups.world.generation = 1000 * (index + 1)
    dist.init_process_group("gloo", timeout=TIMEOUT)


def _read(path):
    return dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def _main(file, number, folder):
    import ranks  # the module that the file imports, which this script is not

    sys.path.insert(0, str(Path(file).parent))
    spec = importlib.util.spec_from_file_location(Path(file).stem, file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    ranks._worlds[file][int(number)]._serve(folder)


if __name__ == "__main__":
    _main(*sys.argv[1:])

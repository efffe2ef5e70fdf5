"""Runs targets in forked processes, so that a crash or a hang costs one call and no more."""

import ctypes
import mmap
import multiprocessing
import os
import resource
import signal
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from pathlib import Path

import ml_dtypes  # noqa: F401 (Surefoot imports it on first use, which must not be interrupted)

import surefoot as sf
from catalog import Target
from trial import MEMORY_LIMIT, Failure, Report, Trials

MOST_DEATHS = 3  # for one target; then the rest of its calls are dropped
HEADROOM = 2 << 30  # bytes that a worker may take besides its tensors

Work = Callable[[Trials], None]


def _confine(directory: str, device: str) -> None:
    os.chdir(directory)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sizes = Path("/proc/self/statm")
    # A GPU's driver reserves far more address space than it uses.
    if device == "cpu" and sizes.exists() and not hasattr(ctypes.CDLL(None), "__asan_init"):
        limit = int(sizes.read_text().split()[0]) * mmap.PAGESIZE + HEADROOM
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    sf.memory.set_limit(MEMORY_LIMIT)
    sf.set_num_threads(2)


class _Worker:
    def __init__(self, targets: list[Target], work: Work, directory: str, device: str) -> None:
        self._device = device
        self._board = mmap.mmap(-1, 1 << 16)  # the call in progress, which outlives the process
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(theirs, targets, work, directory), daemon=True
        )
        self.process.start()
        theirs.close()

    def _serve(self, pipe: Connection, targets: list[Target], work: Work, directory: str) -> None:
        self.pipe.close()
        _confine(directory, self._device)
        while (job := pipe.recv()) is not None:
            trials = Trials(targets[job[0]], self._announce, job[1])
            work(trials)
            for timer in signal.ITIMER_PROF, signal.ITIMER_VIRTUAL, signal.ITIMER_REAL:
                signal.setitimer(timer, 0)
            pipe.send(trials.report)

    def _announce(self, source: str) -> None:
        line = source.encode()[: len(self._board) - 1] + b"\n"
        self._board[: len(line)] = line

    def cause_of_death(self, target: Target) -> Failure:
        self.process.join()
        code = self.process.exitcode
        source = self._board[: max(self._board.find(b"\n"), 0)].decode()
        if -code in (signal.SIGVTALRM, signal.SIGALRM):
            return Failure(target.path, "hang", "it did not stop when interrupted", source)
        how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        return Failure(target.path, "crash", how, source)

    def dismiss(self) -> None:
        self.pipe.send(None)
        self.process.join()


def reports(targets: list[Target], work: Work, jobs: int, device: str = "cpu") -> Iterator[Report]:
    """Do `work` for each target. After a death it starts again, without the fatal call."""
    waiting = deque((index, set()) for index in range(len(targets)))
    idle: list[_Worker] = []
    busy: dict[Connection, tuple[_Worker, int, set[str]]] = {}
    with tempfile.TemporaryDirectory() as directory:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                worker = idle.pop() if idle else _Worker(targets, work, directory, device)
                worker.pipe.send(waiting[0])
                busy[worker.pipe] = (worker, *waiting.popleft())
            for pipe in wait(list(busy)):
                worker, index, fatal = busy.pop(pipe)
                try:
                    report = pipe.recv()
                except (EOFError, ConnectionError):
                    failure = worker.cause_of_death(targets[index])
                    report = Report(failures=[failure])
                    if len(fatal) + 1 < MOST_DEATHS and failure.source not in fatal:
                        waiting.appendleft((index, fatal | {failure.source}))
                else:
                    if targets[index].is_setting:  # in case it has no getter to restore it by
                        worker.dismiss()
                    else:
                        idle.append(worker)
                yield report
        for worker in idle:
            worker.dismiss()

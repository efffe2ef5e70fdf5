"""How jobs start and end: the launcher, plain mpiexec, `spawn`, and every way to fail."""

# ruff: noqa: E501  (a row of a table is one line)
import contextlib
import json
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

import ranks
import surefoot as sf
from harness import python
from surefoot import _launch
from surefoot.distributed import _mpiexec, _options

SCRIPT = """
import atexit, datetime, os, signal, sys, threading, time
import surefoot as sf
import surefoot.distributed as dist

folder, fate = sys.argv[1:]
rank = int(os.environ["RANK"])
def record(pid):
    os.mkdir(f"{folder}/pid-{pid}")
record(os.getpid())
if fate == "early" and rank == 1:
    raise KeyError("before the group")
dist.init_process_group("gloo")
group = dist.new_group(timeout=datetime.timedelta(seconds=0.3 if fate == "late" else 200))
if fate == "kill":
    batches = iter(sf.utils.data.DataLoader(range(100), num_workers=1, collate_fn=lambda _: os.getpid()))
    record(next(batches))
if rank == 0:
    sf.save({"weights": sf.zeros(500_000)}, f"{folder}/checkpoint")
dist.barrier()
assert all("(deleted)" in line for line in open("/proc/self/maps") if "/mpich_shm" in line)
print("ready")
while rank == 0 and fate == "kill":
    sf.save({"weights": sf.full((500_000,), time.time() % 100)}, f"{folder}/checkpoint")
if rank == 1:
    if fate == "raise":
        1 / 0
    if fate == "kill":
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "vanish":
        os._exit(0)
    if fate.startswith("exit"):
        sys.exit(int(fate[-1]))
if rank == 1 or fate in ("raise", "exit3"):
    time.sleep(200)
dist.all_reduce(sf.ones(3), group=group)
"""


def mpiexec(size, *words):
    return [_mpiexec.find("test"), "-n", str(size), sys.executable, *words]


def require_no_survivors(folder):
    pids = [path.name[4:] for path in folder.glob("pid-*")]
    deadline = time.monotonic() + 30
    while survivors := list(filter(ranks.is_running, pids)):
        assert time.monotonic() < deadline, survivors
        time.sleep(0.02)
    assert pids


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return tmp_path / "script.py"


@pytest.mark.parametrize(
    ("start", "fate", "status", "message"),
    [
        (ranks.command, "raise", 1, "rank 1 raised ZeroDivisionError: division by zero"),
        (ranks.command, "exit3", 3, r"rank 1 \(process \d+ on .*\) exited with status 3"),
        (ranks.command, "exit0", 1, "all_reduce: rank 1 has ended without making this call"),
        (ranks.command, "kill", 137, r"rank 1 \(process \d+ on .*\) was killed by SIGKILL"),
        (ranks.command, "late", 1, "all_reduce: timed out after 0.3 s waiting for rank 1"),
        (ranks.command, "vanish", 1, r"rank 1 \(process \d+ on .*\) exited abruptly"),
        (mpiexec, "kill", None, r"rank 1 \(process \d+ on .*\) was killed"),
        (mpiexec, "early", None, "rank 1 raised KeyError: 'before the group'"),
        (mpiexec, "raise", None, "rank 1 raised ZeroDivisionError: division by zero"),
        (mpiexec, "exit4", None, "all_reduce: rank 1 has ended without making this call"),
    ],
)
def test_a_failure_ends_the_job_and_names_the_rank(script, start, fate, status, message):
    job = ranks.finish(start(2, script, script.parent, fate), timeout=150)
    assert re.search(message, job.stderr), job.stderr
    assert job.returncode == status if status else job.returncode > 0
    assert ("abruptly" in job.stderr) == (fate == "vanish" or (start, fate) == (mpiexec, "kill"))
    require_no_survivors(script.parent)
    if fate != "early":
        weights = sf.load(script.parent / "checkpoint")["weights"]
        assert (weights.shape, weights.min()) == ((500_000,), weights.max())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_to_the_launcher_ends_every_rank(script, number, status):
    pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)  # noqa: C408
    words = ranks.command(2, script, script.parent, "wait")
    with subprocess.Popen(words, env=ranks.environment(), text=True, **pipes) as job:
        try:
            assert [job.stdout.readline(), job.stdout.readline()] == ["ready\n"] * 2
            job.send_signal(number)
            report = job.communicate(timeout=100)[1]
        finally:
            job.kill()
    assert job.returncode == status
    assert number == signal.SIGKILL or "raised KeyboardInterrupt" in report
    require_no_survivors(script.parent)


def test_the_launcher_passes_arguments_as_they_are_and_restarts(tmp_path):
    (tmp_path / "train.py").write_text(
        "import json, os, sys, torch, torch.distributed as dist\n"
        "from torch.distributed.elastic.multiprocessing.errors import record\n"
        "from torch.distributed.fsdp import FullyShardedDataParallel  # as libraries do\n"
        "FLAG = '--local_rank'\n"
        "assert os.environ['TORCHELASTIC_RESTART_COUNT'] == '1'\n"
        "dist.init_process_group('nccl', device_id=torch.device('cpu'))\n"
        "names = 'RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE MASTER_PORT'.split()\n"
        "print(json.dumps([*map(os.environ.get, names), torch.get_num_threads(), sys.argv[1:]]))\n"
    )
    words = ["a b", ":", "-n", "$(touch x); `y`", "", "--as", "é"]
    flags = "--nproc_per_node", 2, "--master_port=1234", "--as", "torch", "--max_restarts=1"
    launch = sys.executable, "-m", "surefoot.distributed.launch", *flags, tmp_path / "train.py"
    job = ranks.finish([*launch, *words], SUREFOOT_NUM_THREADS=None, OMP_NUM_THREADS=None)
    assert job.returncode == 0, job.stderr
    cores = python(
        "import surefoot; print(surefoot.get_num_threads())",
        SUREFOOT_NUM_THREADS=None,
        OMP_NUM_THREADS=None,
    )
    assert sorted(map(json.loads, job.stdout.splitlines())) == [
        [rank, rank, "2", "2", "1234", max(int(cores) // 2, 1), [f"--local_rank={rank}", *words]]
        for rank in "01"
    ]


def test_a_script_may_use_mpi4py_too(tmp_path):
    (tmp_path / "script.py").write_text(
        "from mpi4py import MPI\n"
        "import surefoot as sf, surefoot.distributed as dist\n"
        "dist.init_process_group('mpi')\n"
        "dist.all_reduce(total := sf.ones(1))\n"
        "assert total.item() == MPI.COMM_WORLD.allreduce(1) == 2\n"
        "if dist.get_rank():\n"
        "    MPI.Finalize()\n"
    )
    job = ranks.finish(mpiexec(2, tmp_path / "script.py"))
    assert (job.returncode, job.stdout, job.stderr) == (0, "", "")


def test_the_command_can_be_run_once_for_each_host(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "gather.py").write_text(
        "import os, sys, surefoot.distributed as dist\n"
        "dist.init_process_group()\n"
        "mine = sys.argv[1] + os.environ['LOCAL_RANK'] + os.environ['GROUP_RANK']\n"
        "dist.all_gather_object(found := [None] * 2, mine)\n"
        "print(*found)\n"
    )
    flags = "--nnodes=2", f"--rdzv-endpoint=127.0.0.1:{port}", "-m"
    with contextlib.ExitStack() as stack:
        jobs = []
        for node, name in enumerate("ab"):
            words = ranks.command(1, *flags, f"--node-rank={node}", "gather", name)
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
            job = subprocess.Popen(words, cwd=tmp_path, env=ranks.environment(), **pipes)
            jobs.append(stack.enter_context(job))
            stack.callback(job.kill)
        outcomes = [(job.communicate(timeout=100)[0], job.returncode) for job in jobs]
    assert outcomes == [(b"a00 b01\n" * 2, 0), (b"", 0)]


SPAWNING = """
import datetime, os, signal, sys
import surefoot as sf, surefoot.distributed as dist, surefoot.multiprocessing as mp

def work(rank, size, place, results):
    os.environ.update(MASTER_ADDR="localhost", MASTER_PORT=place)
    for _ in range(2):
        dist.init_process_group("gloo", rank=rank, world_size=size)
        dist.all_reduce(total := sf.full((100_000,), rank + 1.0))
        dist.destroy_process_group()
    results[rank] = total.mean()

def die(rank, place):
    dist.init_process_group("gloo", f"file://{place}", world_size=2, rank=rank)
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        dist.barrier()
    except dist.DistBackendError as error:
        print(error)

def fail(rank, place):
    dist.init_process_group("gloo", f"file://{place}", world_size=2, rank=rank)
    dist.barrier() if rank == 0 else 1 / 0

if __name__ == "__main__":
    results = sf.zeros(2).share_memory_()
    mp.spawn(work, (2, "29500", results), nprocs=2)
    print(results.tolist(), flush=True)
    children = [mp.get_context("fork").Process(target=die, args=(r, sys.argv[0])) for r in (0, 1)]
    for method in "start", "join":
        for child in children:
            getattr(child, method)()
    job = mp.start_processes(fail, [sys.argv[0]], nprocs=2, join=False, start_method="fork")
    for child in job.processes:
        child.join()
    try:
        job.join()
    except mp.ProcessRaisedException as error:
        print(error.error_index)
    try:
        dist.init_process_group("gloo", "tcp://localhost:1", datetime.timedelta(seconds=0.1), 3, 1)
    except dist.DistStoreError as error:
        print(error)
"""


def test_processes_that_no_launcher_has_started_join_each_other(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNING)
    job = ranks.finish([sys.executable, tmp_path / "script.py"], TMPDIR=str(tmp_path))
    assert (job.returncode, job.stderr) == (0, "")
    total, death, culprit, absence = job.stdout.splitlines()
    assert (total, death, culprit) == ("[3.0, 3.0]", "barrier: rank 1 has ended abruptly", "1")
    assert "0.1 s waiting for ranks 0 and 2 at tcp://localhost:1" in absence
    assert not list(tmp_path.glob("surefoot-ranks-*/*"))


def test_a_world_of_one_needs_no_mpi_and_a_larger_one_says_what_it_needs():
    code = """
        import sys
        sys.modules["mpi4py"] = None
        import surefoot as sf, surefoot.distributed as dist
        implicit = dist._ensure_default_group()
        dist.init_process_group("gloo")
        dist.all_reduce(one := sf.ones(1))
        assert implicit is dist.group.WORLD and one.item() == 1 and not dist.is_mpi_available()
        dist.destroy_process_group()
        try:
            dist.init_process_group("gloo", "tcp://localhost:1", rank=0, world_size=2)
        except dist.DistError as error:
            print(error)
    """
    assert "several ranks need MPI: pip install 'surefoot[distributed]'" in python(code)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"backend": "ucc"}, ValueError, "backend must be 'gloo', 'mpi' or 'nccl'"),
        ({"backend": 3}, TypeError, "backend must be a str, got int"),
        ({"init_method": "localhost:1"}, ValueError, "init_method must start with env://"),
        ({"timeout": "long"}, TypeError, "timeout must be a timedelta, got str"),
        ({"timeout": -1}, ValueError, "timeout must be positive, got -1 s"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank must be in [0, 2), got 2"),
        ({"rank": 0, "world_size": 0}, ValueError, "world_size must be at least 1, got 0"),
        ({"world_size": 2}, ValueError, "rank or RANK must be given, as no launcher"),
        ({"rank": 0, "world_size": 2}, ValueError, "init_method or MASTER_PORT must be given"),
        ({"store": {}}, NotImplementedError, "store must be None"),
    ],
)
def test_init_process_group_refuses(monkeypatch, arguments, kind, message):
    monkeypatch.delenv("MASTER_PORT", raising=False)
    if sf.distributed.is_initialized():
        sf.distributed.destroy_process_group()
    with pytest.raises(kind, match=re.escape(f"init_process_group: {message}")):
        sf.distributed.init_process_group(**arguments)
    assert not sf.distributed.is_initialized()


OPEN_MPI = "OMPI_COMM_WORLD_"


@pytest.mark.parametrize(
    ("variables", "place"),
    [
        ("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4", (5, 8, 1, 4)),
        (
            " ".join(OPEN_MPI + v for v in ("RANK=3", "SIZE=4", "LOCAL_RANK=1", "LOCAL_SIZE=2")),
            (3, 4, 1, 2),
        ),
        (
            "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=11 SLURM_LOCALID=1 SLURM_NODEID=2 SLURM_STEP_TASKS_PER_NODE=4(x2),3",
            (9, 11, 1, 3),
        ),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_LOCALID=0 SLURM_STEP_TASKS_PER_NODE=1", None),
        ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_LOCALID=0", None),  # a batch script, not srun
    ],
)
def test_each_launcher_s_variables(monkeypatch, variables, place):
    monkeypatch.setattr("os.environ", dict(each.split("=") for each in variables.split()))
    assert _launch.place() == place


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--nproc-per-node 2", "a script must be given"),
        ("absent.py", "cannot open script 'absent.py': No such file"),
        ("--nproc_per_node 0 -m x", "--nproc-per-node must be in [1, 1024], or cpu, gpu or auto"),
        ("--nnodes 1:4 -m x", "--nnodes must be one positive number"),
        ("--nnodes 2 --node_rank 2 -m x", "--node-rank must be in [0, 2), got 2"),
        ("--nnodes 3 --hosts a,b -m x", "--nnodes must be 2, the number of hosts, got 3"),
        ("--hosts=-oProxyCommand=x -m x", "a host must be given as NAME or NAME:RANKS"),
        ("--hosts a;b -m x", "a host must be given as NAME or NAME:RANKS, got 'a;b'"),
        ("--tee 3 -m x", "Surefoot lacks --tee"),
        ("--no-python --as torch true", "--no-python cannot go with --module or --as"),
    ],
)
def test_the_command_line_refuses(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        _options.parse("run", words.split(), is_legacy=False)
    assert f"run: error: {message}" in capsys.readouterr().err


def test_hosts_from_a_file(tmp_path):
    (tmp_path / "hosts").write_text("a  # the first\n\nb:3\nc slots=1\n")
    options = _options.parse(
        "run", ["--hostfile", str(tmp_path / "hosts"), "--nproc-per-node=2", "-m", "x"], False
    )
    assert (options.hosts, options.master_addr) == ([("a", 2), ("b", 3), ("c", 1)], "a")

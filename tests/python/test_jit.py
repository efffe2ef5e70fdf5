"""When the JIT compiles, and that no fault of a compiler or a disk reaches the program."""

import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import python

PRELUDE = """
import os, signal, sys, time
import surefoot as sf

def check(count=10_000, scale=3):
    x = sf.tensor([float(i % 50) for i in range(count)])
    assert ((x * scale + 1) * x).tolist() == [(v * scale + 1) * v for v in x.tolist()]

def report():
    status = sf.jit_status()
    print(status.compiled, status.cached, status.failed, status.runs > 0)
"""
COMPILED, CACHED, FAILED, NOTHING = "1 0 0 True", "0 1 0 True", "0 0 1 False", "0 0 0 False"
REAL = shutil.which(os.environ.get("CXX", "c++"))


@pytest.fixture
def run(tmp_path):
    def run(code="check(); report()", **variables):
        settings = {"SUREFOOT_JIT": "sync", "SUREFOOT_CACHE_DIR": str(tmp_path / "cache")}
        return python(PRELUDE + textwrap.dedent(code), **{**settings, **variables})

    return run


@pytest.fixture
def compiler(tmp_path):
    def compiler(script):
        path = tmp_path / "a compiler"
        path.write_text(f'#!/bin/sh\nfor output; do :; done\ncd "{tmp_path}"\n{script}\n')
        path.chmod(0o755)
        return str(path)

    return compiler


def entries(tmp_path):
    return sorted((tmp_path / "cache" / "jit").iterdir())


def test_new_shapes_and_scalars_and_a_second_process_compile_nothing(run, tmp_path):
    code = """
        for count, scale in (10_000, 3), (4_099, 0.5), (70_001, -2), (12, 1):
            check(count, scale)
        x = sf.tensor([[1.0] * 100] * 100).T[1:]
        assert ((x * 2 + 1) * x).T.tolist() == [[3.0] * 99] * 100
        report()
    """
    assert [run(code), run(code)] == [COMPILED, CACHED]
    assert (tmp_path / "cache" / "jit").stat().st_mode & 0o777 == 0o700
    assert run(code, SUREFOOT_JIT="off") == NOTHING


def test_the_key_holds_the_compiler_and_the_instruction_set(run, compiler, tmp_path):
    assert run() == COMPILED
    assert run(CXX=compiler(f'exec {REAL} "$@"')) == COMPILED
    assert run(CXX=compiler(f'exec {REAL} -ffast-math "$@"')) == COMPILED
    best = python("import surefoot; print(surefoot._C._build_info()['isa'])")
    assert run(SUREFOOT_ISA="portable") == (CACHED if best == "portable" else COMPILED)


def test_only_hot_kernels_are_compiled_unless_compile_asks(run):
    code = "{}; sf.wait_for_jit(); check(); report()"
    assert run(code.format("check(); check()"), SUREFOOT_JIT=None) == NOTHING
    assert run(code.format("sf.compile(check)()"), SUREFOOT_JIT=None) == COMPILED
    hot = "x = sf.tensor([1.0] * 100_000); [((x * 3 + 1) * x).clone().numpy() for _ in range(400)]"
    assert run(code.format(hot), SUREFOOT_JIT=None) == CACHED


def test_nothing_waits_for_a_stuck_compiler_and_exit_ends_it(run, compiler, tmp_path):
    stuck = compiler("nice > draft; echo $$ >> draft; mv draft started; exec sleep 600")
    code = f"""
        sf.compile(check)()
        while not os.path.exists("{tmp_path}/started"):
            check()
        print(sf.jit_status().unfinished)
    """
    assert run(code, SUREFOOT_JIT="auto", CXX=stuck) == "1"
    niceness, process = map(int, (tmp_path / "started").read_text().split())
    assert niceness == min(os.nice(0) + 10, 19)
    assert not os.path.exists(f"/proc/{process}")
    assert entries(tmp_path) == []


def test_a_child_forked_during_a_compile_compiles_for_itself(run, compiler, tmp_path):
    gated = compiler(f'touch started; while [ ! -e go ]; do sleep 0.02; done; exec {REAL} "$@"')
    code = f"""
        import warnings; warnings.simplefilter("ignore")
        sf.compile(check)()
        while not os.path.exists("{tmp_path}/started"):
            time.sleep(0.01)
        if (child := os.fork()) == 0:
            sys.exit()  # which must not stop the parent's compiler
        os.waitpid(child, 0)
        if (child := os.fork()) == 0:
            open("{tmp_path}/go", "w").close()
            sf.compile(check)()
        else:
            assert os.waitpid(child, 0)[1] == 0
        sf.wait_for_jit()
        check()
        print(sf.jit_status().runs, flush=True)
    """
    assert run(code, SUREFOOT_JIT="auto", CXX=gated).split() == ["1", "1"]


@pytest.mark.parametrize(
    "script",
    [
        "echo broken >&2; exit 1",
        "kill -SEGV $$",
        "exit 0",
        'echo text > "$output"',
        f'{REAL} "$@" && truncate -s 5000 "$output"',
    ],
)
def test_a_failing_compiler_changes_nothing(run, compiler, script, tmp_path):
    assert run(CXX=compiler(script)) == FAILED
    assert entries(tmp_path) == []


def test_without_a_compiler_the_interpreter_serves(run):
    assert run(PATH="/nowhere", CXX=None) == NOTHING
    assert run(CXX="/nowhere/c++") == NOTHING


def test_a_program_that_ignores_its_children_still_gets_its_kernels(run):
    assert run("signal.signal(signal.SIGCHLD, signal.SIG_IGN); check(); report()") == COMPILED


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-3000] + bytes([data[-3000] ^ 1]) + data[-2999:],
    ],
)
def test_a_corrupt_entry_is_replaced(run, tmp_path, spoil):
    run()
    (entry,) = entries(tmp_path)
    entry.write_bytes(spoil(entry.read_bytes()))
    assert [run(), run()] == [COMPILED, CACHED]


def test_emptying_an_entry_does_not_harm_a_process_that_has_loaded_it(run, tmp_path):
    run()
    code = f"check(); open('{entries(tmp_path)[0]}', 'w').close(); check(); report()"
    assert run(code) == CACHED


def test_a_cache_that_others_can_write_to_is_not_used(run, tmp_path):
    run()
    (tmp_path / "cache" / "jit").chmod(0o777)
    code = "check(); report(); print(sf.jit_status().cache_problem)"
    assert run(code) == f"{COMPILED}\nother users can write to it"


def test_disks_that_take_no_file_change_nothing(run):
    assert run(SUREFOOT_CACHE_DIR="/proc/none") == COMPILED
    assert run(SUREFOOT_CACHE_DIR="/proc/none", TMPDIR="/proc/none") == FAILED
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(f"{full}; check(); report()") == FAILED


def test_the_cache_drops_the_least_recently_used(run, tmp_path):
    folder = tmp_path / "cache" / "jit"
    folder.mkdir(parents=True, mode=0o700)
    for age, name in enumerate(["new.kernel", "old.kernel", "work-abandoned", "unrelated"]):
        (folder / name).write_bytes(bytes(600_000))
        os.utime(folder / name, (0, 1000 - age))
    run(SUREFOOT_CACHE_MB="1")
    names = {entry.name for entry in entries(tmp_path)}
    assert len(names) == 3
    assert {"new.kernel", "unrelated"} < names


def test_processes_share_the_cache_at_once(run, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: run(), range(3))) <= {COMPILED, CACHED}
    assert len(entries(tmp_path)) == 1
    assert run() == CACHED


@pytest.mark.parametrize(
    ("variables", "status", "expected"),
    [
        ({}, 0, "auto, with "),
        ({"SUREFOOT_JIT": "off"}, 0, "jit:             off"),
        ({"CXX": "/nowhere"}, 0, "there is no C++ compiler"),
        ({"CXX": "false"}, 0, "fails, so the interpreter serves"),
        ({"SUREFOOT_JIT": "on"}, 1, "SUREFOOT_JIT must be 'auto', 'off' or 'sync', got 'on'"),
        ({"SUREFOOT_CACHE_MB": "-1"}, 1, "SUREFOOT_CACHE_MB must be a whole number"),
    ],
)
def test_the_doctor_reports_the_jit(variables, status, expected):
    command = [sys.executable, "-m", "surefoot", "--doctor"]
    settings = {**os.environ, "SUREFOOT_JIT": "auto", **variables}
    result = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert result.returncode == status
    assert expected in result.stdout + result.stderr


def test_loops_with_conditions_are_vectorised(run, compiler, tmp_path):
    is_clang = "clang" in subprocess.check_output([REAL, "--version"], text=True)
    remarks = "-Rpass=loop-vectorize" if is_clang else "-fopt-info-vec-optimized"
    script = f"""
        for word; do case "$word" in *.cpp) loops=$(grep -c '^    INDEPENDENT' "$word");; esac; done
        {REAL} {remarks} "$@" 2> remarks || exit
        echo $loops $(grep vectorized remarks | cut -d: -f2 | sort -u | wc -l) >> counts
    """
    code = """
        x = sf.randn(64, 128, requires_grad=True)
        for y in x - x.amax(1, keepdim=True), x.abs(), x.clamp(-1, 1), sf.dropout(x, 0.5, True):
            sf.autograd.grad((y * x).sum(), x)[0].tolist()
    """
    run(code, CXX=compiler(script))
    counts = [line.split() for line in (tmp_path / "counts").read_text().splitlines()]
    assert len(counts) >= 4
    assert [found for _, found in counts] == [loops for loops, _ in counts]

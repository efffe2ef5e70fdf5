"""The CUDA back end without a GPU: tests/cuda on the emulator, and its kernels through NVRTC."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import surefoot as sf
from harness import python
from surefoot import _C

ROOT = Path(__file__).parents[2]
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
needs_back_end = pytest.mark.skipif(not sf.backends.cuda.is_built(), reason="cuda.h was not found")
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-4000:]
    return result.stdout


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    """The folder in which the emulator has left the source of each kernel, and pytest's report."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the emulator needs Linux on x86-64")
    folder, tests = tmp_path_factory.mktemp("emulator"), ROOT / "tests" / "cuda"
    slow = tests / "test_everything.py"
    command = sys.executable, "-m", "pytest", "-q", "--tb=short", tests, "--ignore", slow
    return folder, run(sys.executable, tests / "emulation.py", folder, *command)


@needs_back_end
@needs_compiler
def test_the_gpu_tests_pass_on_the_emulator(emulated):
    assert re.search(r"^\d+ passed in ", emulated[1], re.MULTILINE), emulated[1]


@needs_compiler
def test_nvrtc_compiles_the_kernels(request):
    if problem := _C._cuda_library("nvrtc")[2]:
        pytest.skip(problem)
    units = [path.read_text() for path in request.getfixturevalue("emulated")[0].glob("*.cu")]
    sources = sorted(
        unit.split("// End of the prelude.")[-1].split("// Entry points.")[0] for unit in units
    )
    # Enough kernels that each type, function and keyword is in one.
    seen, sample = set(), []
    for source in sorted(sources, key=len, reverse=True):
        words = set(re.findall(r"\w+<\w+|\w+\(|\b[A-Za-z_]+\b", source))
        if os.environ.get("SUREFOOT_TEST_SCALE") or not words <= seen:
            seen |= words
            sample.append(source)
    assert len(sample) > 40
    for source in sample:
        for architecture in 80, 90:
            assert _C._cuda_compile(source, architecture).startswith(b"\x7fELF")


@needs_compiler
@pytest.mark.skipif(not (TOOLKIT / "include" / "cudnn.h").exists(), reason="needs NVIDIA's headers")
def test_our_declarations_match_nvidias_headers():
    includes = f"-I{ROOT / 'src'}", f"-isystem{TOOLKIT / 'include'}"
    run("g++", "-std=c++20", "-fsyntax-only", *includes, ROOT / "tests" / "cuda" / "abi_check.cpp")


@needs_back_end
@needs_compiler
@pytest.mark.parametrize("kind", ["attention", "convolution"])
def test_cudnn_plans_our_graphs_for_an_h100(request, kind):
    path, version, problem = _C._cuda_library("cudnn")
    stub = TOOLKIT / "lib64" / "stubs" / "libcuda.so"
    if problem or version < 91900 or not stub.exists():
        pytest.skip(problem or "it needs cuDNN 9.19, and the toolkit's stub of the driver")
    graphs = sorted(request.getfixturevalue("emulated")[0].glob(f"*.{kind}"), key=os.path.getsize)
    assert len(graphs) > 2
    if kind == "attention" and not os.environ.get("SUREFOOT_TEST_SCALE"):
        graphs = graphs[0], graphs[-1]  # forwards, and backwards with a mask
    report = run(sys.executable, ROOT / "tests" / "cuda" / "planning.py", stub, path, *graphs)
    assert int(report) == len(graphs)


@needs_back_end
def test_nothing_is_loaded_until_it_is_needed(tmp_path):
    code = """
        import surefoot as sf
        sf.manual_seed(0), sf.cuda.memory_allocated(), sf.cuda.empty_cache(), sf.ones(1).is_pinned()
        print(any(name in open("/proc/self/maps").read() for name in ("libcu", "libnv")))
        try:
            sf.ones(1).cuda()
        except RuntimeError as error:
            print(sf.cuda.is_available(), error)
    """
    assert python(code, SUREFOOT_CUDA_PATH=str(tmp_path)) == (
        "False\nFalse cuda: there must be a GPU, but libcuda.so.1 was not found; "
        "it comes with NVIDIA's driver"
    )


def test_doctor_has_a_line_for_each_library():
    lines = run(sys.executable, "-m", "surefoot", "--doctor").splitlines()
    facts = {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    assert facts["gpus"] == "none"
    assert facts["cuda driver"].startswith("not used: ")
    for name in "nvrtc", "cublaslt", "cudnn":
        assert facts[name].startswith("not used: " if _C._cuda_library(name)[2] else "ok")

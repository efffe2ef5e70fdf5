"""`python -m surefoot`."""

import subprocess
import sys

import pytest

ALIASES = """
import importlib.util, sys
import FW, FW.nn.functional as F, surefoot
from FW.utils.data import DataLoader
assert FW is surefoot and F is surefoot.nn.functional
assert DataLoader is surefoot.utils.data.DataLoader and FW.nn.__spec__.name == "surefoot.nn"
assert sys.modules["__main__"].__dict__ is globals()
assert importlib.util.find_spec("FW.absent") is None
for code in ("import FW.absent", "from FW.nn import Absent", "FW.optim.Absent"):
    try:
        exec(code)
    except (ImportError, AttributeError) as error:
        print(error)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("framework", ["torch", "oneflow"])
def test_imports_give_surefoot_even_beside_the_real_thing(tmp_path, framework):
    (tmp_path / f"{framework}.py").write_text("raise SystemExit('the real one')")
    (script := tmp_path / "script.py").write_text(ALIASES.replace("FW", framework))
    lacks = "".join(
        f"Surefoot lacks {framework}.{n}\n" for n in ("absent", "nn.Absent", "optim.Absent")
    )
    assert python("-m", "surefoot", "run", "--as", framework, script) == (0, lacks, "")


@pytest.mark.parametrize(
    "source",
    [
        "import sys; print(sys.argv, sys.path[0], __name__, __file__); sys.exit(3)",
        "def f():\n    1 / 0\nf()",
        "x = = 1",
    ],
)
def test_a_script_runs_as_under_plain_python(tmp_path, source):
    (script := tmp_path / "script.py").write_text(source)
    words = [script, "--as", "-h", "--", "a b"]
    assert python("-m", "surefoot", "run", "--as", "torch", *words) == python(*words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "give either --doctor or run"),
        ("run --as jax x.py", "invalid choice"),
        ("run --as torch", "run needs a script"),
        ("run --as torch absent.py", "cannot open script 'absent.py'"),
    ],
)
def test_bad_usage_gets_one_line(words, message):
    status, _, complaint = python("-m", "surefoot", *words.split())
    assert (status, complaint.count("\n")) == (2, 1)
    assert message in complaint


CHILDREN = """
import sys, torch

def name(_):
    return torch.__name__

def load(rank, method):
    options = dict(num_workers=1, collate_fn=name, multiprocessing_context=method)
    print(*torch.utils.data.DataLoader([0], **options))

if __name__ == "__main__":
    torch.multiprocessing.spawn(load, (sys.argv[1],), start_method=sys.argv[1])
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_children_and_their_workers_inherit_the_alias(tmp_path, method):
    (tmp_path / "torch.py").write_text("raise SystemExit('the real one')")
    (script := tmp_path / "script.py").write_text(CHILDREN)
    assert python("-m", "surefoot", "run", "--as", "torch", script, method) == (0, "surefoot\n", "")


def test_doctor():
    status, report, _ = python("-m", "surefoot", "--doctor")
    facts = dict(line.split(":", 1) for line in report.splitlines())
    assert (status, facts["self-check"].strip()) == (0, "ok")
    assert {"version", "commit", "build type", "instruction set", "threads", "memory limit"} < set(
        facts
    )


def test_oneflow_scripts_may_read_a_loss_as_an_array(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("import oneflow as flow; print(flow.ones((), requires_grad=True).numpy())")
    assert python("-m", "surefoot", "run", "--as", "oneflow", script) == (0, "1.0\n", "")


def test_doctor_names_a_bad_setting_in_one_line(monkeypatch):
    monkeypatch.setenv("SUREFOOT_FUSION", "0")
    message = "error: SUREFOOT_FUSION must be 'on' or 'off', got '0'\n"
    assert python("-m", "surefoot", "--doctor") == (1, "", message)

"""The API reference, and the docstrings that it is made from."""

import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def tool():
    return runpy.run_path(str(Path(__file__).parents[2] / "tools" / "generate_reference.py"))


def test_every_public_callable_has_a_docstring(tool):
    missing = []
    for namespace, entries in tool["namespaces"]().items():
        for entry in entries:
            path = f"{namespace}.{entry.name}"
            missing += [] if entry.doc else [path]
            missing += [f"{path}.{member.name}" for member in entry.members if not member.doc]
    assert not missing


def test_reference_lists_each_op_once_and_holds_no_addresses(tool):
    page = tool["render"]()
    assert page.count("\n- `addmm(") == 1
    assert "Also `addmm_`, `Tensor.addmm`, `Tensor.addmm_`." in page
    assert "\n- `solve(A, B, *, left=True, out=None)`: " in page
    assert " at 0x" not in page

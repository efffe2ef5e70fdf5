"""`code`. Each source compiles for about half a second, so each serves several checks."""

import re

import numpy as np
import pytest

import surefoot as sf
from harness import python


@pytest.fixture(autouse=True, scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUREFOOT_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        yield


def each(statement):
    return f"for (int i = 0; i < in0_shape0; i++) for (int j = 0; j < in0_shape1; j++) {statement};"


def test_values_and_gradients_of_two_outputs():
    x = sf.arange(6.0).reshape(3, 2).T.requires_grad_()
    scale, unused = sf.tensor(2.0, requires_grad=True), sf.ones(1, requires_grad=True)
    power, same = sf.code(
        [x.shape, x.shape],
        [sf.float32, "float64"],
        [x, scale, unused],
        cpu_header="@alias(x, in0) inline in0_type lift(in0_type v) { return std::exp(v); } // @me",
        cpu_src=each("@out1(i, j) = @out0(i, j) = lift(@x(i, j) * @in1())"),
        cpu_grad_src=[
            each("@out(i, j) = @dout(i, j) * @pout(i, j) * @in1()"),
            each("@out() += @dout(i, j) * @pout0(i, j) * @x(i, j)"),
            "",
        ],
    )
    expected = (x * scale).exp()
    assert same.dtype == sf.float64
    np.testing.assert_allclose(power.tolist(), expected.tolist(), rtol=1e-6)
    found = sf.autograd.grad(
        (power * x.detach() + same).sum(), [x, scale, unused], create_graph=True, allow_unused=True
    )
    wanted = sf.autograd.grad((expected * x.detach() + expected).sum(), [x, scale])
    for ours, theirs in zip(found, wanted, strict=False):
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-5)
    assert found[2] is None
    with pytest.raises(RuntimeError, match=re.escape("cpu_grad_src[1] has no derivative")):
        found[1].backward()


def test_ranges_shrinking_outputs_and_data():
    source = """
        @alias(kept, out)
        int count = 0;
        for (int i = 0; i < in0->num; i++)
            if (in0_p[i * in0_stride0] > data["least"] && (1 & @in0(i))) @kept(count++) = @in0(i);
        std::sort(&@kept(0), &@kept(count));
        kept->set_shape({count});
    """
    for values, least, expected in [
        ([5, 2, 9, 1, 7], 1, [5, 7, 9]),
        ([3, 1], 0, [1, 3]),
        ([], 0, []),
    ]:
        x = sf.tensor(values, dtype=sf.int32)
        assert sf.code([-len(x)], x.dtype, [x], source, data={"least": least}).tolist() == expected


FAULTS = """
    switch (int(data["fault"])) {
        case 0: @out(0) = @in0(1, 3);
        case 1: @out(-1) = 0;
        case 2: throw std::runtime_error("no good");
        case 3: throw 3;
        case 4: throw std::bad_alloc();
        case 5: out->set_shape({3});
        case 6: data["absent"];
        default: @out(1) = @in0(1, 2);
    }
"""


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (0, IndexError, "index 1 of @in0 must be in [0, 3), got 3"),
        (1, IndexError, "index 0 of @out must be in [0, 2), got -1"),
        (2, RuntimeError, "no good"),
        (3, RuntimeError, "the code threw something that is no std::exception"),
        (4, MemoryError, "out of memory"),
        (5, ValueError, "set_shape must keep the shape of out, but for a first size in [0, 2]"),
        (6, ValueError, "data must have the key 'absent'"),
    ],
)
def test_faults_are_exceptions(fault, kind, message):
    x = sf.arange(6.0, requires_grad=True).reshape(2, 3)
    with pytest.raises(kind, match=re.escape(f"code: {message}")):
        sf.code([2], x.dtype, [x], FAULTS, data={"fault": fault})
    result = sf.code([2], x.dtype, [x], FAULTS, data={"fault": 7})
    assert result.tolist() == [0, 5]
    with pytest.raises(RuntimeError, match=re.escape("must have an entry for inputs[0]")):
        result.sum().backward()


def test_checks_can_be_turned_off():
    x = sf.arange(6).reshape(2, 3) * (1 + 1j)
    found = sf.code([], x.dtype, [x], "@out() = @in0(0, 4);", check_bounds=False)
    assert found.item() == 4 + 4j


@pytest.mark.parametrize(
    ("line", "reason"),
    [("@out(0) = missing;", "missing"), ("@out(0, 1) = 1;", "one index for each dimension")],
)
def test_a_compile_error_shows_the_users_line(line, reason):
    with pytest.raises(ValueError, match="code: cpu_src cannot be compiled") as error:
        sf.code([1], sf.float32, [], f"@alias(y,\nout)\n    {line}\nreturn;")
    summary, where, shown = str(error.value).split("\n")[:3]
    assert reason in summary
    assert (where, shown) == ("in line 3 of cpu_src:", f"    {line}")


def test_no_compiler_is_a_clear_error(tmp_path):
    printed = python(
        """
        import surefoot as sf
        try:
            sf.code([1], sf.float32, [], "@out(0) = 1;")
        except RuntimeError as error:
            print(error)
        """,
        PATH=str(tmp_path),
        CXX=None,
    )
    assert printed.startswith("code: cpu_src cannot be compiled: no C++ compiler was found")


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"cpu_src": ""}, ValueError, "cpu_src must not be empty"),
        ({"cpu_src": "", "cuda_src": ";"}, NotImplementedError, "cpu_src must be given beside"),
        ({"cpu_src": ";\n@in1(0);"}, ValueError, "got @in1, in line 2 of cpu_src:\n    @in1(0);"),
        ({"cpu_header": "@alias(a, in3)"}, ValueError, "cpu_header must alias one of in0, out0"),
        ({"cpu_src": ";" * 2**21}, ValueError, "cpu_src must have at most 1048576 characters"),
        ({"cpu_grad_src": ";"}, TypeError, "cpu_grad_src must be a list or tuple of strings"),
        ({"cpu_grad_src": [";", ";"]}, ValueError, "at most one entry for each of 1 inputs"),
        ({"inputs": [1]}, TypeError, "inputs[0] must be a Tensor, got int"),
        ({"inputs": [sf.empty(1, device="meta")]}, ValueError, "inputs[0] must be on 'cpu'"),
        ({"shape": [2, -1]}, ValueError, "shape must have no negative size but the first"),
        ({"shape": [2**50]}, MemoryError, "out of memory"),
        ({"dtype": sf.bfloat16}, TypeError, "out0 must have a dtype that C++ has, got bfloat16"),
        ({"dtype": "float31"}, ValueError, "dtype must be one of"),
        ({"dtype": [sf.int8] * 2}, ValueError, "got 1 shapes and 2 dtypes"),
        ({"data": {"n": "1"}}, TypeError, "n must be a number, got str"),
    ],
)
def test_bad_calls_are_refused(change, kind, message):
    arguments = {"shape": [1], "dtype": sf.float32, "inputs": [sf.ones(1)], "cpu_src": ";"}
    with pytest.raises(kind, match=f"^code: .*{re.escape(message)}"):
        sf.code(**arguments | change)

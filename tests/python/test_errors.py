"""What a wrong call raises, and the environment variables."""

import builtins
import os
import pickle
import re

import numpy as np
import pytest

import surefoot as sf
import surefoot.nn.functional as F
from harness import python
from surefoot import errors

CALLS = [
    # Arguments of the wrong type
    ("sf.exp('a')", TypeError, "exp: input", "str"),
    ("sf.add(x, None)", TypeError, "add: other", "None"),
    ("x.sum('a')", TypeError, "sum: dim", "str"),
    ("x.sum(dims=0)", TypeError, "sum: ", "dims"),
    ("x.sum(0, dim=0)", TypeError, "sum: ", "dim"),
    ("x.transpose(0)", TypeError, "transpose: ", "dim1"),
    ("x.transpose(0, 1.0)", TypeError, "transpose: dim1", "float"),
    ("x.exp(1)", TypeError, "exp: ", "argument"),
    ("x.view(2, 'a')", TypeError, "view: size", "str"),
    ("x.max(0, keepdim='a')", TypeError, "max: keepdim", "str"),
    ("sf.cat([x, 1])", TypeError, "cat: tensors", "int"),
    ("sf.zeros(2, dtype='float32')", TypeError, "zeros: dtype", "str"),
    ("sf.rand(2, generator=1)", TypeError, "rand: generator", "int"),
    ("F.avg_pool2d(x[None], 1.5)", TypeError, "avg_pool2d: kernel_size", "float"),
    ("F.cross_entropy(x, [0, 1])", TypeError, "cross_entropy: target", "list"),
    ("sf.tensor([1, 'a'])", TypeError, "tensor: data", "str"),
    ("sf.from_numpy([1])", TypeError, "from_numpy: ndarray", "list"),
    ("x.grad = 1", TypeError, "grad: grad", "int"),
    ("x.register_hook(1)", TypeError, "register_hook: hook", "int"),
    ("sf.Generator().manual_seed(None)", TypeError, "manual_seed: seed", "None"),
    ("sf.ones(2, dtype=sf.int64, requires_grad=True)", TypeError, "ones: ", "int64"),
    # Sizes and numbers
    ("sf.zeros(2, -1)", ValueError, "zeros: size", "(2, -1)"),
    ("sf.zeros(2**40, 2**40)", OverflowError, "zeros: size", "1099511627776"),
    ("sf.zeros(2**70)", OverflowError, "zeros: size", ""),
    ("sf.zeros([1] * 65)", ValueError, "zeros: ", "64"),
    ("sf.zeros(2**50)", MemoryError, "zeros: ", "limit"),
    ("x.expand(2**50, 2, 3) + 1", MemoryError, "add: ", "limit"),
    ("x.expand(2**50, 2, 3).tolist()", MemoryError, "tolist: ", "limit"),
    ("sf.arange(0, 1, 0)", ValueError, "arange: step", "0"),
    ("sf.tensor([[1], [1, 2]])", ValueError, "tensor: data", "length 2"),
    ("sf.tensor([300], dtype=sf.uint8)", OverflowError, "tensor: ", "300"),
    ("sf.tensor(np.uint64(2**63))", OverflowError, "tensor: ", "9223372036854775808"),
    ("loop = []; loop.append(loop); sf.tensor(loop)", ValueError, "tensor: data", "deep"),
    ("x.view(4)", ValueError, "view: ", "4"),
    ("x.T.view(6)", ValueError, "view: ", "reshape"),
    ("x.sum(2)", IndexError, "sum: dim", "[-2, 1], got 2"),
    ("x.as_strided((7,), (1,))", ValueError, "as_strided: size", "6 elements"),
    ("x + x.T", ValueError, "add: ", "(2, 3) and (3, 2)"),
    ("x @ x", ValueError, "matmul: ", "(2, 3)"),
    ("bool(x)", ValueError, "bool: ", "(2, 3)"),
    ("x.item()", ValueError, "item: ", "(2, 3)"),
    ("sf.set_num_threads(0)", ValueError, "set_num_threads: num", "0"),
    ("sf.memory.set_limit(-1)", ValueError, "set_limit: ", "-1"),
    # Writes, some of which are wrong only in their last element
    ("x[0].add_(x)", ValueError, "add_: ", "(2, 3)"),
    ("n += 0.5", TypeError, "add_: ", "int64"),
    ("n //= sf.tensor([2, 2, 0])", ZeroDivisionError, "floor_divide_: ", "0"),
    ("n %= 0", ZeroDivisionError, "remainder_: ", "0"),
    ("n.fill_(1e30)", OverflowError, "fill_: value", "int64"),
    ("x[0].expand(2, 3).add_(x)", ValueError, "add_: ", "single memory location"),
    ("x[[0, 1, 2], 0] = 9", IndexError, "index: ", "got 2"),
    ("x[:, :2] = sf.ones(3)", ValueError, "index: ", "(3,)"),
    ("n.scatter_(0, sf.tensor([0, 3]), 9)", IndexError, "scatter_: index[1]", "got 3"),
    ("n.index_add_(0, sf.tensor([0, 1, 5]), n)", IndexError, "index_add_: index[2]", "got 5"),
    ("sf.exp(x[0], out=n)", TypeError, "exp: ", "out"),
    ("sf.max(x, 0, out=(x[0], n[:2]))", ValueError, "max: out", "(2,)"),
]


@pytest.mark.parametrize(("code", "kind", "start", "detail"), CALLS, ids=[row[0] for row in CALLS])
def test_a_wrong_call_raises_one_line_and_changes_nothing(code, kind, start, detail):
    x, n = sf.arange(6.0).view(2, 3), sf.tensor([4, 5, 6])
    with pytest.raises(kind, match=f"^{re.escape(start)}.*{re.escape(detail)}") as raised:
        exec(code, {"sf": sf, "np": np, "F": F, "x": x, "n": n})
    assert isinstance(raised.value, errors.Error)
    assert not re.search(r"\n|::|std\b", str(raised.value))
    assert (x.tolist(), n.tolist()) == ([[0, 1, 2], [3, 4, 5]], [4, 5, 6])
    assert (x._version, n._version) == (0, 0)


def test_a_bad_element_of_a_deferred_tensor_is_found_at_the_call():
    countdown = 50_000 - sf.arange(50_001)
    with pytest.raises(ZeroDivisionError):
        7 // countdown
    with pytest.raises(IndexError, match=re.escape("[0] must be in")):
        sf.ones(50_000)[countdown]
    sf.synchronize()


@pytest.mark.parametrize("name", errors.__all__)
def test_error_classes(name):
    kind = getattr(errors, name)
    assert issubclass(kind, RuntimeError)
    assert issubclass(kind, getattr(builtins, name.removeprefix("OutOf"), errors.Error))
    assert type(pickle.loads(pickle.dumps(kind("message")))) is kind


@pytest.mark.parametrize(
    ("variables", "call", "expected"),
    [
        ({}, "get_fusion()", "True"),
        ({"SUREFOOT_FUSION": "off"}, "get_fusion()", "False"),
        ({}, "get_winograd()", "True"),
        ({"SUREFOOT_WINOGRAD": "off"}, "get_winograd()", "False"),
        ({"SUREFOOT_WINOGRAD": "0"}, "get_winograd()", "must be 'on' or 'off', got '0'"),
        ({"SUREFOOT_FUSION": "0"}, "ones(2)", "SUREFOOT_FUSION must be 'on' or 'off', got '0'"),
        ({"SUREFOOT_NUM_THREADS": "5", "OMP_NUM_THREADS": "7"}, "get_num_threads()", "5"),
        ({"SUREFOOT_NUM_THREADS": "", "OMP_NUM_THREADS": "7,2"}, "get_num_threads()", "7"),
        ({"SUREFOOT_NUM_THREADS": "0"}, "get_num_threads()", "in [1, 1024], got '0'"),
        ({"SUREFOOT_NUM_THREADS": "2x"}, "ones(99999).sum()", "in [1, 1024], got '2x'"),
        ({"OMP_NUM_THREADS": "many"}, "get_num_threads() >= 1", "True"),
        ({"SUREFOOT_ISA": "mmx"}, "ones(2)", "on this CPU, got 'mmx'"),
    ],
)
def test_environment_variables(variables, call, expected):
    unset = dict.fromkeys(["SUREFOOT_FUSION", "SUREFOOT_NUM_THREADS", "OMP_NUM_THREADS"])
    code = f"""
        import surefoot as sf
        try:
            print(sf.{call})
        except ValueError as error:
            print(error)
    """
    assert python(code, **unset | variables).endswith(expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_thread_count_follows_the_cpus_that_may_be_used():
    code = """
        import os, surefoot as sf
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(sf.get_num_threads())
    """
    assert python(code, SUREFOOT_NUM_THREADS=None, OMP_NUM_THREADS=None) == "1"

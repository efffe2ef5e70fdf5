"""What scripts touch in passing, and `mock_torch`."""

import collections
import re

import pytest

import surefoot as sf
from harness import python
from surefoot.compat import _pytree
from surefoot.compat._torch_version import TorchVersion


def test_submodules_import_under_the_alias():
    code = """
        import surefoot.mock_torch
        surefoot.mock_torch.enable()
        import torch, torch.backends.cudnn as cudnn, torch.distributed as dist, torch.jit
        import torch._inductor.config, torch.multiprocessing.spawn, torch.nn.modules.utils
        import torch.utils.data.distributed
        from importlib import metadata
        from torch import _dynamo, fx
        from torch.distributed import destroy_process_group, init_process_group
        from torch.jit.annotations import List
        from torch.optim.optimizer import Optimizer
        from torch.torch_version import TorchVersion
        from torch.types import Number
        torch._dynamo.config.suppress_errors = torch._inductor.config.triton.cudagraphs = True
        assert cudnn is surefoot.backends.cudnn and callable(torch.multiprocessing.spawn)
        assert torch.utils._pytree.tree_leaves([1, (2,)]) == [1, 2]
        assert torch.__version__ >= "2.9" and metadata.version("torch") == str(torch.__version__)
        assert not (dist.is_initialized() or hasattr(torch, "absent") or hasattr(torch.cuda, "a"))
        for code in (
            "torch.absent", "torch.jit.save", "dist.rpc", "torch.cuda.absent",
            "import torch.jit.absent", "from torch.backends import absent", "torch._absent",
            "import torch.export.passes", "from torch.fx import Tracer",
        ):
            try:
                exec(code)
            except (AttributeError, ImportError) as error:
                print(str(error).removeprefix("Surefoot lacks torch."))
    """
    expected = "absent jit.save distributed.rpc cuda.absent jit.absent backends.absent _absent"
    assert python(code).split() == [*expected.split(), "export", "fx.Tracer"]


def test_mock_torch_switches_between_the_two(tmp_path):
    (tmp_path / "torch.py").write_text("__version__ = 'real'")
    code = f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        from surefoot import __version__ as ours, mock_torch
        import surefoot

        def now():
            import torch
            return torch

        with mock_torch.enable():
            assert now() is surefoot
            with mock_torch.disable():
                real = now()
            assert now() is surefoot
        assert (now(), real.__version__, surefoot.__version__) == (real, "real", ours)
        mock_torch.enable(), mock_torch.enable()
        assert now() is surefoot
        mock_torch.disable(), mock_torch.disable()
        print(now() is real, [name for name in sys.modules if name.startswith("torch")])
    """
    assert python(code) == "True ['torch']"


def test_versions_compare_by_number():
    version = TorchVersion("2.13.0+surefoot")
    assert "2.9.1" < version < (2, 14)
    assert version == "2.13"
    assert version != "nightly"
    assert version.split(".")[:2] == ["2", "13"]


@pytest.mark.parametrize(
    "decorator",
    [
        *(getattr(sf.jit, name) for name in ("script", "export", "unused", "ignore")),
        sf.jit.ignore(drop=True),
        lambda f: sf.jit.trace(f, (1,), check_trace=False),
        lambda f: sf.jit.annotate(object, f),
        sf.fx.wrap,
        sf.compiler.disable,
        sf.compiler.disable(recursive=False),
    ],
)
def test_identities(decorator):
    assert decorator(abs) is abs


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        ([1, 2], list[int], True),
        ([1, "a"], list[int], False),
        ({"a": (1, None)}, dict[str, tuple[int, sf.Tensor | None]], True),
        ((1, 2), tuple[int], False),
        ((1, 2), tuple[int, ...], True),
        (1, (str, list[int]), False),
    ],
)
def test_jit_isinstance_looks_inside(value, kind, expected):
    assert sf.jit.isinstance(value, kind) is expected


def test_small_helpers():
    with sf.profiler.record_function("step"):
        assert sf.jit.wait(sf.jit.fork(max, 1, 2)) == 2
    assert [sf.typename(x) for x in (sf.ones(1), 1, sf.jit.fork)] == [
        "surefoot.FloatTensor",
        "int",
        "surefoot.jit.fork",
    ]
    assert (sf.is_storage(sf.ones(1).storage()), sf.is_storage(sf.ones(1))) == (True, False)


def test_there_is_no_gpu():
    for module in sf.cuda, sf.accelerator, sf.mps, sf.xpu, sf.backends.mps, sf.backends.cudnn:
        assert module.is_available() is False
    assert sf.accelerator.current_accelerator() is None
    assert (sf.version.cuda is not None) == sf.backends.cuda.is_built()
    state = sf.get_rng_state()
    with sf.cuda.stream(None), sf.cuda.device(-1), sf.Stream() as stream:
        sf.cuda.manual_seed_all(1)
        sf.cuda.set_rng_state_all(sf.cuda.get_rng_state_all())
    assert stream.query()
    assert sf.get_rng_state().equal(state)
    assert (sf.cuda.max_memory_allocated(), isinstance(state, sf.cuda.ByteTensor)) == (0, False)


def test_mixed_precision_for_cuda_turns_itself_off():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler, autocast = sf.cuda.amp.GradScaler(), sf.cuda.amp.autocast()
    with autocast:
        product = sf.ones(2, 2) @ sf.ones(2, 2)
    assert (product.dtype, scaler.is_enabled()) == (sf.float32, False)
    assert scaler.scale(product) is product


def test_switches_keep_their_values():
    with sf.backends.cudnn.flags(benchmark=True), sf.backends.cuda.sdp_kernel(enable_math=False):
        assert (sf.backends.cudnn.benchmark, sf.backends.cuda.math_sdp_enabled()) == (True, False)
    assert (sf.backends.cudnn.benchmark, sf.backends.cuda.math_sdp_enabled()) == (False, True)
    for mode in 1, 2, 0:
        sf.set_deterministic_debug_mode(mode)
        assert sf.get_deterministic_debug_mode() == mode
        assert sf.are_deterministic_algorithms_enabled() == (mode > 0)
    for precision in "medium", "highest":
        sf.set_float32_matmul_precision(precision)
        assert sf.get_float32_matmul_precision() == precision


def test_trees():
    pair = collections.namedtuple("pair", "a b")
    tree = {"x": [1, pair(2, "three")], "y": collections.OrderedDict(z=(4,))}
    leaves, spec = _pytree.tree_flatten(tree)
    assert (leaves, _pytree.tree_unflatten(leaves, spec)) == ([1, 2, "three", 4], tree)
    assert _pytree.tree_map_only(int, str, tree)["x"][1].a == "2"
    assert _pytree.tree_map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (sf.cuda.synchronize, RuntimeError, "cuda.synchronize: there must be a GPU"),
        (sf.cuda.Stream, RuntimeError, "cuda.Stream: there must be a GPU"),
        (lambda: sf.cuda.set_device(0), RuntimeError, "cuda.set_device: there must be a GPU"),
        (lambda: sf.cuda.FloatTensor(2), RuntimeError, "FloatTensor: "),
        (lambda: sf.cuda.manual_seed("a"), TypeError, "seed must be a number, got str"),
        (lambda: sf.Stream("cuda"), ValueError, "device must be the CPU, got 'cuda'"),
        (lambda: sf.use_deterministic_algorithms("no"), TypeError, "mode must be a bool, got str"),
        (lambda: sf.set_float32_matmul_precision("low"), ValueError, "precision must be one of"),
        (lambda: sf.jit.script(3), TypeError, "jit.script: obj must be a function"),
        (sf.distributed.get_rank, ValueError, "get_rank: the default process group has not been"),
        (lambda: sf._assert(sf.ones(1) < 0, "why"), AssertionError, "why"),
        (lambda: sf.absent, AttributeError, "Surefoot lacks surefoot.absent"),
        (lambda: _pytree.tree_map(max, [1], [1, 2]), ValueError, "must have the structure of"),
    ],
)
def test_rejects(call, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call()

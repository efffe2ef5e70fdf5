"""What fuses, as `explain` reports it, and that neither fusion nor the JIT changes a bit."""

import copy
import pickle

import numpy as np
import pytest

import surefoot as sf
from harness import engine, read
from surefoot import nn
from surefoot.nn import functional as F


def normal(*shape, seed=0):
    return sf.tensor(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))


def softmax(x):
    e = (x - x.max(-1, keepdim=True).values).exp()
    return e / e.sum(-1, keepdim=True)


def rms_norm(x):
    return x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * x[0]


def layer_norm(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt()


@pytest.mark.parametrize("function", [softmax, rms_norm, layer_norm])
def test_row_reductions_and_their_consumers_read_the_input_once(function):
    x = normal(64, 1000)
    (kernel,) = [k for k in sf.explain(function, x).kernels if k.elements >= x.numel()]
    assert kernel.row_length == 1000
    assert 2 * x.nbytes <= kernel.bytes < 2.1 * x.nbytes


def test_explain_names_the_ops_and_shows_the_source():
    x, w = normal(100, 100), normal(100, 100, seed=1)
    report = sf.explain(lambda a, b: ((a @ b) * 2 + a).tanh().sum(), x, b=w)
    assert [k.ops for k in report.kernels] == [("matmul",), ("mul", "add", "tanh", "sum")]
    assert report.result.item() == ((x @ w) * 2 + x).tanh().sum().item()
    assert "mul, add, tanh, sum (10,000 elements" in str(report)
    assert "math::tanh(" in str(report)


def test_explain_passes_errors_on_and_can_be_used_again():
    with pytest.raises(ValueError, match="only one profile or explain"):
        sf.explain(sf.explain, print)
    with pytest.raises(TypeError, match="explain: f must be callable"):
        sf.explain(3)
    assert "runs at once" in str(sf.explain(sf.ones, 3))


def everywhere(compute):
    """The bytes of the results, which must be the same unfused, interpreted and compiled."""
    found = []
    for fusion, threads, jit in (False, 1, "off"), (True, 3, "off"), (True, 2, "sync"):
        with engine(fusion, threads, jit):
            results = [read(t.float() if t.dtype == sf.bfloat16 else t) for t in compute()]
        found.append([np.where(r != r, r.dtype.type(0) + 1, r).tobytes() for r in results])
        found[-1] += [(r != r).tobytes() for r in results]
    assert found[0] == found[1] == found[2]
    assert sf.jit_status().failed == 0


@pytest.mark.parametrize("shape", [(700, 7), (300, 33), (9, 512), (5, 999), (2, 16384), (2, 16385)])
def test_rows_give_the_same_bits_forwards_and_backwards(shape):
    def compute():
        x = normal(*shape).requires_grad_()
        y = softmax(rms_norm(x))
        y.backward(normal(*shape, seed=1))
        return y, x.grad, y.argmax(-1)

    everywhere(compute)


FLOATING = [
    "exp expm1 log log1p tanh sigmoid erf sqrt floor ceil trunc round abs neg relu sign",
    "sin cos tan atan log2 erfc rsqrt reciprocal isnan isinf",
]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 88.8, -104.5, 1e-42, 3e38, 1e19, 7e4, np.inf, -np.inf]


def edge_values(dtype, seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(4200) * 10.0 ** rng.integers(-3, 4, 4200)
    values[rng.integers(0, 4200, 900)] = rng.choice([*EDGES, np.nan], 900)
    return sf.tensor(values).to(dtype).clone()


@pytest.mark.parametrize("dtype", [sf.float32, sf.float64, sf.float16, sf.bfloat16], ids=str)
def test_each_floating_op_gives_the_same_bits_compiled(dtype):
    a, b = edge_values(dtype, 0), edge_values(dtype, 1)

    def compute():
        results = []
        for names in FLOATING:
            terms = [getattr(a * b, name)() for name in names.split()]
            results += [sum(terms), *terms]  # the sum's kernel computes them all
        terms = [a.maximum(b), a.minimum(b), a / b, a % b, a**b, a.atan2(b), sf.where(a < b, a, -b)]
        terms += [a == b, a != b, a <= b, a.bool(), a.long(), a.to(sf.int8), a.half(), a.double()]
        return [*results, sum(terms), *terms]

    everywhere(compute)


@pytest.mark.parametrize("dtype", [sf.int64, sf.int32, sf.uint8], ids=str)
def test_each_integer_op_gives_the_same_bits_compiled(dtype):
    a, b = edge_values(sf.int64, 0).to(dtype), edge_values(sf.int64, 1).to(dtype)

    def compute():
        odd, flag = b | 1, a > b
        terms = [a + b, a - b, a * b, -a, ~a, a.abs(), a // odd, a % odd, a.fmod(odd), a & b, a ^ b]
        terms += [a << b, a >> b, a ** (b & 7), a.maximum(b), a / odd, ~flag ^ (a == 0) | flag]
        return [sum(terms), *terms]

    everywhere(compute)


@pytest.mark.parametrize("width", [5, 24, 700])
@pytest.mark.parametrize("dtype", [sf.float32, sf.float16, sf.int16], ids=str)
def test_gathers_and_scatters_by_runs_match_numpy(width, dtype):
    rng = np.random.default_rng(0)
    array = rng.integers(-9, 9, (3, 400, width))
    rows = rng.integers(0, 400, 500)
    x, index = sf.tensor(array).to(dtype), sf.tensor(rows)
    added = array.copy()
    np.add.at(added, (slice(None), rows), array[:, rows])

    def compute():
        shifted = x.reindex([3, 400, width], ["i0", "i1 + 2", f"{width} - 2 * i2"], 7) * 2 + 1
        picked = x.index_select(1, index)
        return shifted, picked, x.index_add(1, index, picked), x.transpose(0, 2)[:, index]

    everywhere(compute)
    columns = width - 2 * np.arange(width)
    inside = (columns >= 0) & (columns < width)
    shifted = np.full(array.shape, 7)
    shifted[:, :-2, inside] = array[:, 2:, columns[inside]]
    expected = shifted * 2 + 1, array[:, rows], added, array.transpose(2, 1, 0)[:, rows]
    for got, wanted in zip(compute(), expected, strict=True):
        np.testing.assert_array_equal(read(got), wanted)


def test_training_gives_the_same_bits_with_the_jit_off_in_the_background_and_synchronous():
    def train():
        sf.manual_seed(0)
        hidden = nn.Linear(64, 200), nn.LayerNorm(200), nn.GELU(), nn.Dropout(0.2)
        model = nn.Sequential(*hidden, nn.Linear(200, 100))
        optimizer = sf.optim.AdamW(model.parameters(), lr=0.01)
        for step in range(12):
            optimizer.zero_grad()
            F.cross_entropy(model(sf.randn(60, 64)), sf.randint(100, (60,))).backward()
            optimizer.step()
            if step == 6:
                sf.wait_for_jit()  # so that the tier changes part of the way
        return [read(parameter).tobytes() for parameter in model.parameters()]

    found = {}
    for mode in "off", "auto", "sync":
        with engine(jit=mode):
            before = sf.jit_status().runs
            found[mode] = sf.compile(train)()
            assert (sf.jit_status().runs > before) == (mode != "off")
    assert found["off"] == found["auto"] == found["sync"]


def test_a_compiled_module_stands_in_for_the_original():
    model = nn.Sequential(nn.Linear(3, 2), nn.Dropout())
    model.note = "kept"
    compiled, x = sf.compile(model, mode="max-autotune").eval(), normal(4, 3)
    assert list(compiled.state_dict()) == ["_orig_mod.0.weight", "_orig_mod.0.bias"]
    assert (compiled.note, model.training, len(compiled)) == ("kept", False, 2)
    compiled.note = "changed"
    assert model.note == "changed"
    for same in compiled, copy.deepcopy(compiled), pickle.loads(pickle.dumps(compiled)):
        assert sf.equal(same(x), model(x))


def test_compile_is_a_decorator_for_functions_and_methods():
    class Scaler:
        @sf.compile(dynamic=True)
        def scale(self, x, by=2):
            """Its own words."""
            return x * by if x.sum() > 0 else x

    assert Scaler().scale(sf.ones(2), by=3).tolist() == [3, 3]
    assert Scaler().scale(-sf.ones(2)).tolist() == [-1, -1]
    assert Scaler.scale.__doc__ == "Its own words."


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"model": 3}, TypeError, "model must be callable"),
        ({"mode": "fast"}, ValueError, "mode must be one of"),
        ({"backend": print}, NotImplementedError, "backend must be"),
        ({"options": []}, TypeError, "options must be a dict"),
    ],
)
def test_compile_refuses(arguments, kind, message):
    with pytest.raises(kind, match=f"compile: {message}"):
        sf.compile(**arguments)

"""The Jittor layer: conventions recorded from Jittor 1.3.11, and programs written for it."""

import base64
import copy
import doctest
import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import jittor_probe
import surefoot as sf
import surefoot.compat.jittor as jt
from harness import python
from jittor_probe import ramp
from surefoot.compat.jittor import nn

ROOT = Path(__file__).parents[2]
RECORDED = json.loads((ROOT / "tests/cases/jittor.json").read_text())


def assert_alike(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, dict):
        assert found == expected | {"values": pytest.approx(expected["values"], abs=2e-5)}
    else:
        assert found == expected


@pytest.mark.parametrize("name", jittor_probe.PROBES)
def test_conventions_are_jittors(name):
    assert_alike(jittor_probe.described(jittor_probe.PROBES[name](jt)), RECORDED[name])


X = np.sin(np.arange(24) * 1.7).reshape(2, 3, 4).astype(np.float32)


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda x: 2 - x / 3 + X * x**2, None),
        (lambda x: (x > 0) * 1.0 - (x < 0), None),
        (lambda x: x @ x.transpose(0, 2, 1), None),
        (lambda x: x[..., None, ::-1][1, 2:0:-1], None),
        (lambda x: x[x > 0], None),
        (lambda x: x[[1, 0], :, [3, 3]], None),
        (lambda x: x.reshape(-1, 4).sum(0), None),
        (lambda x: x.prod([0, 2]), lambda x: x.prod((0, 2))),
        (lambda x: x.var(dims=[0, 2], keepdims=True), lambda x: x.var((0, 2), keepdims=True)),
        (lambda x: x.reduce("minimum", -1), lambda x: x.min(-1)),
        (lambda x: jt.maximum(0, x).clamp(max_v=0.5), lambda x: x.clip(0, 0.5)),
        (lambda x: jt.ternary(x > 0, x, 3), lambda x: np.where(x > 0, x, 3)),
        (lambda x: x.masked_fill(x > 0, jt.array(3.0)), lambda x: np.where(x > 0, 3, x)),
        (lambda x: jt.contrib.concat([x, X], 1), lambda x: np.concatenate([x, x], 1)),
        (lambda x: jt.stack(x.chunk(2, 2)), lambda x: np.stack(np.split(x, 2, 2))),
        (
            lambda x: x.repeat(2, 1).flip(1).roll(1),
            lambda x: np.roll(np.tile(x, (2, 1))[:, ::-1], 1, 0),
        ),
        (lambda x: x.index_select(1, [2, 0]), lambda x: x[:, [2, 0]]),
        (lambda x: x.arg_reduce("min", 1)[1], lambda x: x.min(1)),
        (lambda x: nn.pool(x[None], 2, "minimum")[0, :, 0, 0], lambda x: x[:, :2, :2].min((1, 2))),
        (lambda x: jt.ops.binary(x.unary("exp"), x, "maximum"), np.exp),
        (lambda x: jt.unary(jt.unary(x * 3, "int32"), jt.float32), lambda x: np.trunc(x * 3)),
        (
            lambda x: nn.UpsamplingNearest2d(2)(x[None])[0],
            lambda x: x.repeat(2, 1).repeat(2, 2),
        ),
        (lambda x: x.gather(2, x.argsort()[0]), np.sort),
        (lambda x: x.clone().abs_().add_(1).cumsum(), lambda x: (abs(x) + 1).cumsum(-1)),
        (lambda x: x[0, 0].reindex([jt.array([3, 4])], 9), lambda x: [x[0, 0, 3], 9]),
        (lambda x: jt.einsum("abc,abd->cd", x, x), lambda x: np.einsum("abc,abd->cd", x, x)),
        (lambda x: jt.sqrt(4.0) * jt.ones(2, "int32") + jt.full([2], 3), lambda x: [5, 5]),
        (lambda x: jt.zeros(3).scatter(0, jt.array([2, 2]), 1.5, "add"), lambda x: [0, 0, 3]),
    ],
)
def test_ops(ours, numpys):
    found, expected = ours(jt.array(X)), np.asarray((numpys or ours)(X))
    assert (found.shape, found.dtype) == (expected.shape, "float32")
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("rank", [2, 3])
def test_unpooling_puts_maxima_back(rank):
    x = jt.arange(4**rank).float().reshape(1, 1, *[4] * rank)
    pooled = getattr(jt.pool, f"MaxPool{rank}d")(2, return_indices=True)(x)
    unpool = getattr(nn, f"MaxUnpool{rank}d")(2)
    is_largest = (np.indices(x.shape[2:]) % 2).all(0)
    for found in (unpool(*pooled), unpool(*pooled, output_size=x.shape)):
        np.testing.assert_array_equal(found, x.numpy() * is_largest)
        np.testing.assert_array_equal(jt.grad(found, x)[0, 0], is_largest)


def test_vars_are_values():
    x = ramp(jt, 2, 3)
    before, flat, row, twin = x.numpy(), x.reshape(-1), x[0:1], copy.deepcopy(x)
    loss = x * x
    x.data[0, 0] = 7
    np.testing.assert_allclose(jt.grad(loss, x), 2 * before)
    x[:, ::-2] = [4, 5]
    x[x < 0] = 0
    assert x[0].tolist() == [5, before[0, 1], 4]
    for other in flat, row, twin:
        np.testing.assert_array_equal(other.numpy().ravel()[:3], before[0])


def test_assignment_passes_gradients_but_a_training_loop_keeps_no_history():
    w, total = jt.float32([3]), jt.zeros(2)
    total[1] = w * 2
    total += w
    assert jt.grad(total, w).item() == 4
    for _ in range(50):
        w -= jt.grad(w * w, w) * 0.25
    assert abs(w.item()) < 1e-9
    assert w._tensor.is_leaf


def test_a_function_has_gradients_of_two_orders():
    class Exp(jt.Function):
        def execute(self, x, scale):
            self.y, self.scale = (x * scale).exp(), scale
            return self.y, x.int()

        def grad(self, dy, unused):
            assert unused is None
            return dy * self.y * self.scale * 10, None

    x = jt.zeros(1)
    first = jt.grad(Exp.apply(x, 2)[0], x)
    assert (first.item(), jt.grad(first, x).item()) == (20, 40)


def test_inline_code():
    x = jt.float32([1, 2])
    loop = "for (int i = 0; i < in0_shape0; i++) @out(i) = "
    y = jt.code(x.shape, x.dtype, [x, x], loop + "@in0(i) * 3;", [loop + "@dout(i) * 3;"])
    assert (y.tolist(), jt.grad(y * y, x).tolist()) == ([3, 6], [18, 36])
    jt.code([x], [y], "@out(0) += @in0(1);")
    assert y.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [
        ("Conv1d", (2, 4, 2, 2, 1), (3, 2, 5)),
        ("Conv3d", (2, 4, 2, 1, 0, 2, 2), (1, 2, 3, 4, 4)),
        ("ConvTranspose2d", (2, 4, 3, 2, 1, 1), (1, 2, 3, 3)),
        ("ConvTranspose3d", (2, 1, 2), (1, 2, 2, 2, 2)),
        ("GroupNorm", (2, 4), (2, 4, 3)),
        ("LayerNorm", ([4, 3], 0.1, False), (2, 4, 3)),
        ("PReLU", (4,), (2, 4, 3)),
        ("GRU", (3, 2, 2), (4, 2, 3)),
        ("RNN", (3, 2), (4, 2, 3)),
        ("LSTMCell", (3, 2), (4, 3)),
        ("MaxPool3d", (2, 1, 1), (1, 2, 3, 3, 3)),
        ("AdaptiveMaxPool2d", ((2, None),), (1, 2, 4, 3)),
        ("PixelShuffle", (2,), (1, 4, 2, 2)),
        ("ReflectionPad2d", ((1, 0, 2, 1),), (1, 1, 3, 3)),
        ("ConstantPad2d", (1, 2.5), (1, 1, 3, 3)),
        ("Softmax", (1,), (2, 3)),
        *((name, (), (2, 3)) for name in ["ELU", "Mish", "ReLU6", "SiLU", "Sigmoid", "Softplus"]),
    ],
)
def test_layers_that_pytorch_has_too_compute_the_same(name, arguments, shape):
    ours, theirs, x = (
        getattr(nn, name)(*arguments),
        getattr(sf.nn, name)(*arguments),
        ramp(jt, *shape),
    )
    ours.load_state_dict(theirs.state_dict())
    found, expected = ours(x), theirs(sf.tensor(x.numpy()))
    if isinstance(found, tuple):
        found, expected = found[0], expected[0]
    np.testing.assert_allclose(found, expected.detach(), atol=1e-6)


def test_transforms_make_channels_first_arrays():
    from PIL import Image

    steps = jt.transform
    image = Image.fromarray(np.uint8([[[255, 0, 0], [255, 255, 255]]] * 2))
    flipped = steps.Compose([steps.RandomHorizontalFlip(1), steps.ImageNormalize([0.5], [0.5])])
    assert flipped(image)[:, 0].tolist() == [[1, 1], [1, -1], [1, -1]]
    grey = steps.Compose([steps.Resize((4, 6)), steps.RandomCrop((3, 6)), steps.Gray()])(image)
    assert (grey.shape, grey[0, 0, -1]) == ((1, 3, 6), 1)


class Residual(nn.Module):
    def __init__(self):
        self.conv, self.norm = nn.Conv(4, 4, 3, padding=1, bias=False), nn.BatchNorm(4)
        jt.init.relu_invariant_gauss_(self.conv.weight, mode="fan_out")

    def execute(self, x):
        out = self.norm(self.conv(x))
        out += x
        return nn.relu(out)


class Transformer(nn.Module):
    def __init__(self):
        self.embed, self.position = nn.Embedding(5, 8), jt.randn(1, 4, 8)
        self.attention = jt.attention.MultiheadAttention(8, 2, batch_first=True)
        self.rest = nn.ModuleList([nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3)])

    def execute(self, tokens):
        x = self.embed(tokens) + self.position
        x = x + self.attention(x, x, x, attn_mask=jt.triu(jt.ones(4, 4), 1).bool())[0]
        for layer in self.rest:
            x = layer(x)
        return x[:, -1]


class Recurrent(nn.Module):
    def __init__(self):
        self.lstm, self.head = nn.LSTM(2, 8, batch_first=True), nn.Linear(8, 3)

    def execute(self, x):
        return self.head(self.lstm(x)[1][0][0])


def resnet():
    stem = [nn.Conv2d(1, 4, 3), nn.Leaky_relu(0.1), nn.Pool(3, 2, 1), nn.Dropout(0.01)]
    head = [nn.AdaptiveAvgPool2d((2, 2)), nn.Flatten(), nn.Linear(16, 3)]
    return nn.Sequential(stem, Residual(), *head)


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (resnet, lambda: jt.randn(6, 1, 8, 8)),
        (Transformer, lambda: jt.randint(0, 5, (6, 4))),
        (Recurrent, lambda: jt.randn(6, 3, 2)),
    ],
)
@pytest.mark.parametrize("suffix", [".pkl", ".pth"])
def test_models_train_and_come_back_from_a_file(make, inputs, suffix, tmp_path):
    jt.set_seed(0)
    model, x, labels = make().eval().train(), inputs(), jt.arange(6) % 3
    first = model.state_dict(to="numpy")
    optimizer = nn.Adam(model.parameters(), 0.05)
    for _ in range(40):
        loss = nn.CrossEntropyLoss()(model(x), labels)
        optimizer.step(loss)
    assert loss.data[0] < 0.1
    assert all((var.data != first[name]).any() for name, var in model.named_parameters())
    model.save(tmp_path / f"model{suffix}")
    fresh = make()
    fresh.load(tmp_path / f"model{suffix}")
    for other in fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert other.eval()(x).tolist() == model.eval()(x).tolist()


def test_two_optimizers_share_a_graph_as_in_a_gan():
    jt.set_seed(0)
    maker = nn.Sequential(nn.ConvTranspose(2, 1, 4, 2, 1), nn.Upsample(2), nn.Tanh())
    judge = nn.Sequential(nn.Conv(1, 2, 3), nn.InstanceNorm(2), nn.Flatten(), nn.Linear(72, 1))
    optimizers = [nn.Adam(m.parameters(), 0.01, betas=(0.5, 0.999)) for m in (maker, judge)]
    fake = maker(jt.randn(3, 2, 2, 2))
    weights = [m[0].weight.numpy() for m in (maker, judge)]
    optimizers[0].step(nn.BCELoss()(judge(fake).sigmoid(), jt.ones(3, 1)))
    assert [
        (m[0].weight.data == w).all() for m, w in zip((maker, judge), weights, strict=True)
    ] == [0, 1]
    score = judge(fake)
    optimizers[1].step(nn.mse_loss(score, 0) + (jt.grad(score, fake).norm() - 1).sqr().mean())
    assert (judge[0].weight.data != weights[1]).all()


def test_an_optimizer_accumulates_clips_and_resumes(tmp_path):
    p, q = jt.float32([1, 1]), jt.float32([1, 1])
    optimizer, resumed = (nn.SGD([{"params": [v], "lr": 1}], 9, momentum=0.5) for v in (p, q))
    optimizer.backward(p * [6, 0])
    optimizer.backward(p * [0, 8])
    optimizer.clip_grad_norm(5)
    assert p.opt_grad(optimizer).tolist() == pytest.approx([3, 4])
    optimizer.step()
    jt.save(optimizer.state_dict(), tmp_path / "state.pkl")
    resumed.load_state_dict(jt.load(tmp_path / "state.pkl"))
    resumed.step(q * 0)
    assert (p.tolist(), q.tolist()) == (pytest.approx([-2, -3]), pytest.approx([-0.5, -1]))


@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_dataset_shuffles_and_drops(num_workers):
    data = jt.dataset.TensorDataset(np.arange(7), jt.arange(7) * 2.0)
    data.set_attrs(batch_size=3, shuffle=True, drop_last=True, num_workers=num_workers)
    jt.set_seed(0)
    batches = list(data)
    seen = jt.concat([x for x, _ in batches]).tolist()
    assert (len(data), len(set(seen)), seen == sorted(seen)) == (2, 6, False)
    assert all((x * 2 == y).all() for x, y in batches)


def test_load_reads_what_jittor_wrote():
    written = (
        "gASVwwAAAAAAAAB9lCiMAXeUjAZqaXR0b3KUjA9qaXR0b3JfY29yZS5WYXKUk5SMFW51bXB5LmNvcmUubXVsdGlh"
        "cnJheZSMDF9yZWNvbnN0cnVjdJSTlIwFbnVtcHmUjAduZGFycmF5lJOUSwCFlEMBYpSHlFKUKEsBSwKFlGgIjAVk"
        "dHlwZZSTlIwCZjSUiYiHlFKUKEsDjAE8lE5OTkr/////Sv////9LAHSUYolDCAAAgD8AAABAlHSUYoWUUpSMBWVw"
        "b2NolEsDdS40w+eJ8UNxgIu6DCOHLFmJb0TP/khDQUpTTEhE"
    )
    loaded = jt.load(io.BytesIO(base64.b64decode(written)))
    assert repr(loaded) == "{'w': jt.Var([1. 2.], dtype=float32), 'epoch': 3}"


class Payload:
    def __reduce__(self):
        return print, ("code from a file has run",)


def test_load_runs_no_code_and_a_failed_save_keeps_the_old_file(tmp_path, capsys):
    path = tmp_path / "file.pkl"
    jt.save({"x": Payload()}, path)
    with pytest.raises(ValueError, match=r"names 'builtins.print', which could run code"):
        jt.load(path)
    assert capsys.readouterr().out == ""
    jt.save({"x": jt.int64([2**40]), "shape": jt.ones(2).shape, "a": np.ones(1)}, path)
    with pytest.raises((pickle.PicklingError, AttributeError)):
        jt.save({"x": lambda: 0}, path)
    loaded = jt.load(path)
    assert (loaded["x"].tolist(), loaded["shape"], loaded["a"].tolist()) == ([2**40], (2,), [1])
    path.write_bytes(path.read_bytes().replace(b"shape", b"shapE"))
    with pytest.raises(ValueError, match="checksum does not match"):
        jt.load(path)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (
            lambda x: nn.AvgPool2d(kernel_size=-1, stride=1, padding=-1)(x),
            ValueError,
            "AvgPool2d: kernel_size",
        ),
        (lambda x: nn.AvgPool3d(-1, 1, -1)(x[None]), ValueError, "AvgPool3d: kernel_size must"),
        (
            lambda x: nn.avg_pool2d(x=x, kernel_size=-1, stride=1, padding=-1),
            ValueError,
            "avg_pool2d: kernel_size",
        ),
        (lambda x: nn.avg_pool3d(x[None], -1, 1, -1), ValueError, "avg_pool3d: kernel_size must"),
        (lambda x: nn.MaxUnpool2d(-1), ValueError, "MaxUnpool2d: kernel_size must"),
        (lambda x: nn.MaxUnpool2d(2)(x, x.int() + 100), IndexError, "MaxUnpool2d: "),
        (lambda x: nn.MaxUnpool2d(2)(x, x), TypeError, "MaxUnpool2d: id must have an integer"),
        (lambda x: nn.MaxUnpool2d(2)(x, x[0].int()), ValueError, "MaxUnpool2d: id must have shape"),
        (lambda x: nn.MaxUnpool3d(2)(x, x.int()), ValueError, "MaxUnpool3d: x must have 5"),
        (lambda x: x.unary("nope"), ValueError, "unary: "),
        (lambda x: x.binary(x, "exp"), ValueError, "binary: p must be one of"),
        (lambda x: nn.Pool(9)(x), ValueError, "Pool: "),
        (lambda x: nn.Conv(2, 2, 3)(x), ValueError, "Conv: "),
        (lambda x: nn.BatchNorm(2)(x), ValueError, "BatchNorm: "),
        (
            lambda x: nn.cross_entropy_loss(x[0, 0], jt.arange(5) + 1),
            IndexError,
            "cross_entropy_loss: ",
        ),
        (
            lambda x: nn.Linear(2, 2).load_parameters({"bias": x}),
            ValueError,
            "bias must have shape (2,)",
        ),
        (lambda x: jt.random((-1, 2)), ValueError, "random: "),
        (lambda x: jt.array([2**40]), OverflowError, "array: data must fit in int32"),
        (lambda x: jt.array([[1], [2, 3]]), ValueError, "array: data must be rectangular"),
        (lambda x: jt.array("text"), TypeError, "array: data must be a Var"),
        (lambda x: nn.dropout2d(None), TypeError, "dropout2d: x must be a Var"),
        (lambda x: x.cast("float31"), ValueError, "cast: dtype must be one of"),
        (lambda x: x.sum(4), IndexError, "sum: dim must be in [-4, 3], got 4"),
        (lambda x: x.broadcast([2, 2]), ValueError, "broadcast: "),
        (lambda x: x.int() // 0, ZeroDivisionError, "floor_divide: "),
        (lambda x: jt.grad(x, x.int()), TypeError, "grad: each target must have a float dtype"),
        (lambda x: nn.SGD([x], 0.1).step(), ValueError, "SGD.step: loss must be given"),
        (lambda x: setattr(jt.flags, "use_cuda", 1), NotImplementedError, "use_cuda must be 0"),
        (lambda x: x.backward(), AttributeError, "lacks jittor.Var.backward; use optimizer.step"),
        (lambda x: jt.numpy_code, AttributeError, "Surefoot lacks jittor.numpy_code"),
        (lambda x: nn.ComplexNumber, AttributeError, "Surefoot lacks jittor.nn.ComplexNumber"),
        (lambda x: jt.flags.gdb_attach, AttributeError, "Surefoot lacks jittor.flags.gdb_attach"),
    ],
)
def test_bad_calls_are_refused(call, kind, message):
    x = jt.random((1, 3, 5, 5))
    with pytest.raises(kind, match=re.escape(message)):
        call(x)
    assert nn.avg_pool2d(x, 5).shape == [1, 3, 1, 1]


def test_the_conventions_stay_inside_the_layer():
    x = sf.tensor(np.arange(3.0))
    assert (x.dtype, x.sum().shape, x.requires_grad) == (sf.float64, (), False)
    assert not hasattr(x, "stop_grad")


def test_the_example_trains_under_the_alias():
    printed = python(
        f"""
        import runpy, surefoot.compat
        surefoot.compat.alias("jittor")
        from jittor.dataset.dataset import Dataset
        from jittor.dataset import Dataset as same
        assert same is Dataset
        runpy.run_path({str(ROOT / "examples/train_jittor.py")!r}, run_name="__main__")
        """
    )
    assert float(printed.rpartition("accuracy ")[2]) > 0.95


@pytest.mark.parametrize("page", ["meta-operators.md", "jittor.md"])
def test_the_docs_run(page):
    text, scope = (ROOT / "docs" / page).read_text(), {}
    for source in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(source, scope)
    assert scope["loss"].item() < 0.1
    for session in re.findall(r"```pycon\n(.*?)```", text, re.DOTALL):
        test = doctest.DocTestParser().get_doctest(session, scope, page, None, 0)
        assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed == 0

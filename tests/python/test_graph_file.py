"""A saved graph gives what the graph gave, and a damaged file is an exception."""

import io
import os
import random
import re
import runpy
import zlib
from pathlib import Path

import pytest

import surefoot as sf
from graphs import MODELS, Inference, assert_agree, compiled, twins
from harness import room_for
from surefoot import nn
from test_graph import PROGRAMS

FOLDER = Path(__file__).parents[1] / "graphs"
FIXTURE = (FOLDER / "version1.graph").read_bytes()
SOURCE = runpy.run_path(FOLDER / "fixture.py")

REFUSALS = ValueError, TypeError, IndexError, ArithmeticError, MemoryError, NotImplementedError


def saved(graph, *args, **kwargs):
    graph.save(file := io.BytesIO(), *args, **kwargs)
    return file.getvalue()


def load(data):
    return nn.Graph.load(io.BytesIO(data))


def sealed(data):
    """With a checksum that lets it through to the verifier."""
    return data[:-12] + zlib.crc32(data[:-12]).to_bytes(4, "little") + data[-8:]


def test_the_first_version_still_loads():
    graph, fresh = load(FIXTURE), SOURCE["Everything"]()
    image, order = SOURCE["inputs"]()
    for calls in 1, 2:
        result = graph(image, order)
        assert_agree(result, fresh(image, order), 1e-3)
        assert result[1]["calls"].tolist() == [0, calls]
    with pytest.raises(IndexError, match=re.escape("index[0, 1] must be in [0, 4), got 4")):
        graph(image, sf.tensor([0, 4, 0, 0]))
    assert graph(image, order)[1]["calls"].tolist() == [0, 3]
    assert "convolution 3x3, 3 to 2 + bias + relu [conv2d + batch_norm + relu]" in repr(graph)


@pytest.mark.parametrize("name", MODELS)
def test_models_survive_and_their_weights_are_safetensors(name, tmp_path):
    model, _ = twins(name)
    graph, make = Inference(model.eval()), MODELS[name][1]
    graph(make(3))
    graph.save(path := tmp_path / "model.graph")
    assert_agree(nn.Graph.load(path)(x := make(3)), graph(x))
    weights = sf.safetensors.load_file(path)
    assert all(weights[f"model.{key}"].equal(value) for key, value in model.named_parameters())


@pytest.mark.parametrize("program", PROGRAMS)
def test_programs_survive(program):
    x, y = sf.randn(4, 5), sf.randn(4, 5)
    if "complex" in program.__code__.co_names:
        with pytest.raises(NotImplementedError, match="a saved graph cannot hold complex numbers"):
            saved(compiled(program), x, y)
        return
    found = []
    for run in load(saved(compiled(program), x, y)), program:
        sf.manual_seed(0)
        a, b = x.clone(), y.clone()
        found.append((tuple(r) if isinstance(r := run(a, b), tuple) else r, a, b))
    assert_agree(*found)


def test_a_loaded_graph_checks_its_arguments():
    x = sf.ones(2, 3)
    graph = load(saved(compiled(lambda x, b, a: x * a + b[0]), x, b=[x], a=2))
    assert graph(sf.ones(3, 2).t(), a=2, b=[x]).equal(x * 3)
    for call, kind, message in [
        (
            lambda: graph(x),
            TypeError,
            "the arguments must be (Tensor, a=2, b=[Tensor]), got (Tensor)",
        ),
        (lambda: graph(x, a=3, b=[x]), TypeError, "got (Tensor, a=3, b=[Tensor])"),
        (lambda: graph(x[0], a=2, b=[x]), ValueError, "input 0 must have shape (2, 3), got (3,)"),
        (lambda: graph(x, a=2, b=[x.int()]), TypeError, "input 1 must have dtype float32"),
    ]:
        with pytest.raises(kind, match=f"SavedGraph: .*{re.escape(message)}"):
            call()


def test_a_loaded_graph_takes_a_dict_in_any_order():
    a, b = sf.ones(1), sf.zeros(1)
    graph = load(saved(compiled(lambda batch: batch["a"] - batch["b"]), {"a": a, "b": b}))
    assert graph({"b": b, "a": a}).item() == 1


def test_a_refused_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "old").write_text("old")
    training = compiled(sf.exp)
    training.add_optimizer(sf.optim.SGD([sf.ones(1)]))
    for graph, arguments, message in [
        (training, [sf.ones(1)], "must not have an optimizer"),
        (compiled(sf.exp), [], "must have been called once"),
        (compiled(float), [sf.ones(1)], "cannot read the value"),
    ]:
        with pytest.raises(ValueError, match=message):
            graph.save(path, *arguments)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "must be a saved graph"),
        (FIXTURE[:-1], "must be a saved graph"),
        (FIXTURE[:-16] + b"\2" + FIXTURE[-15:], "must have version 1 of the graph format, got 2"),
        (FIXTURE[:900] + b"\xff" + FIXTURE[901:], "expected that its checksum matches"),
        (sealed(b"\xff" * 8 + FIXTURE[8:]), "expected that its parts fit in it"),
        (sealed(FIXTURE.replace(b"[null, null]", b"[null]      ")), "header suits its program"),
    ],
    ids=range(6),
)
def test_damage_is_named(data, message):
    with pytest.raises(ValueError, match=f"^load: .*{re.escape(message)}"):
        load(data)


def test_a_map_may_return_one_operand_of_several():
    graph = saved(compiled(lambda x: x), x := sf.ones(1))
    fields = [
        *(1, 9, 1, 1, 0, 0, 1),  # a float32 argument of shape (1,), and one node
        *(0, 0, 0, 2, 2, 9, 0, 9),  # a map of a number and a tensor
        *(1, 9, 0, -1, -1, -1, 1, 0),  # which returns the tensor
        *(60, 0, 6, 5, 0, 0, 1, 60, 0),  # 60 times
        *(1, 1, 9, 1, 60, 1, 0, 0),  # as the result
    ]
    program = bytes(2 * field if field >= 0 else 1 for field in fields)
    header = graph[: 8 + int.from_bytes(graph[:8], "little")]
    data = header + program + len(program).to_bytes(8, "little") + graph[-16:]
    assert load(sealed(data))(x).tolist() == [1] * 60


def test_any_program_is_refused_or_runs_safely():
    """`SUREFOOT_TEST_SCALE=100` tries 100 times as many."""
    first = len(FIXTURE) - 24 - int.from_bytes(FIXTURE[-24:-16], "little")
    chance, ran = random.Random(0), 0
    count = 6000 * int(os.environ.get("SUREFOOT_TEST_SCALE", "1"))
    with room_for(1 << 24):
        for _ in range(count):
            data = bytearray(FIXTURE)
            for _ in range(chance.choice([1, 1, 2, 3])):
                at = chance.randrange(first, len(data) - 24)
                near = (data[at] + chance.choice([-4, -2, -1, 1, 2, 4])) % 256
                data[at : at + 1] = chance.choice(
                    [[near], [near], [chance.randrange(256)], [0], [], [254, 255, 255, 255, 15]]
                )
            data[-24:-16] = (len(data) - 24 - first).to_bytes(8, "little")
            try:
                graph = load(sealed(bytes(data)))
                graph(*SOURCE["inputs"]())
                ran += 1
            except REFUSALS:
                pass
    assert count / 50 < ran < count / 2

"""`save` and `load`: what passes through them, and how files are replaced."""

import argparse
import errno
import io
import os
import pickle
import runpy
import signal
import subprocess
import sys
import zipfile
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import surefoot as sf
from harness import python, read
from surefoot import nn, serialization
from surefoot.serialization import CheckpointError

FOLDER = Path(__file__).parents[1] / "checkpoints"
FIXTURES = runpy.run_path(str(FOLDER / "contents.py"))


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, sf.Tensor):
        for name in "dtype", "shape", "device", "requires_grad", "__dict__":
            assert getattr(found, name) == getattr(expected, name)
        assert expected.is_meta or found.tolist() == expected.tolist()
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple)):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert np.array_equal(found, expected)


def saved(obj, **options):
    sf.save(obj, buffer := io.BytesIO(), **options)
    buffer.seek(0)
    return buffer


def assert_contents(found):
    expected = FIXTURES["contents"](sf)
    assert_same(found, expected)
    assert found["model"]._metadata == expected["model"]._metadata
    base, strided, transposed, expanded = found["views"]
    base[4:6] = -1
    assert (strided[1], transposed[0, 1], expanded[1, 1]) == (-1, -1, -1)
    assert (strided.storage_offset(), transposed.stride()) == (2, (1, 4))


@pytest.mark.parametrize("weights_only", [None, False])
@pytest.mark.parametrize("name", ["surefoot.pt", "torch.pt", "torch_legacy.pt"])
def test_fixtures(name, weights_only):
    assert_contents(sf.load(FOLDER / name, weights_only=weights_only))


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_round_trip_names_only_pytorch(protocol, is_zip):
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    file = saved(FIXTURES["contents"](sf), **options)
    assert b"surefoot" not in file.getvalue()
    assert_contents(sf.load(file))


@pytest.mark.parametrize("dtype", sf._types.DTYPES.values(), ids=str)
def test_every_dtype_and_views_of_other_dtypes(dtype):
    tensor = sf.tensor([0, 1, 1, 0]).to(dtype)
    found, octets = sf.load(saved([tensor, tensor.view(sf.uint8)]))
    assert_same(found, tensor)
    octets.zero_()
    assert found.tolist() == [0] * 4


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_large_pending_tensors(tmp_path, name):
    tensor = (sf.arange(700_000.0) * 2).view(700, 1000).t()
    sf.save({"a": tensor}, tmp_path / name)
    np.testing.assert_array_equal(read(sf.load(tmp_path / name)["a"]), read(tensor))


def test_whole_modules():
    net, batch = FIXTURES["model"](sf), sf.arange(9.0).view(1, 1, 3, 3)
    net.activations = nn.functional.gelu, sf.tanh
    file = saved(net)
    assert b"torch.nn.modules.conv\nConv2d" in file.getvalue()
    assert b"surefoot" not in file.getvalue()
    ours = sf.load(file, weights_only=False)
    assert ours.activations == net.activations
    for found in ours, sf.load(FOLDER / "torch_module.pt", weights_only=False):
        assert found(batch).tolist() == net(batch).tolist()
    with pytest.raises(CheckpointError, match=r"torch\.nn\.modules\.container\.Sequential"):
        sf.load(FOLDER / "torch_module.pt")
    with serialization.safe_globals([type(each) for each in net.modules()]):
        assert sf.load(FOLDER / "torch_module.pt")(batch).tolist() == net(batch).tolist()


def test_modules_are_stored_as_pytorch_expects():
    file = saved([nn.MultiheadAttention(2, 1), nn.GRU(2, 2)])
    assert b"torch.nn.modules.activation\nMultiheadAttention" in file.getvalue()
    _, recurrent = sf.load(file, weights_only=False)
    assert vars(recurrent)["_flat_weights"][0] is recurrent.weight_ih_l0


def test_safe_globals():
    data = saved(argparse.Namespace(lr=0.5)).getvalue()
    with serialization.safe_globals([argparse.Namespace]):
        assert sf.load(io.BytesIO(data)).lr == 0.5
    with pytest.raises(pickle.UnpicklingError, match=r"argparse\.Namespace.*add_safe_globals"):
        sf.load(io.BytesIO(data))
    serialization.add_safe_globals([(OrderedDict, "a.b"), argparse.Namespace])
    try:
        assert sf.load(io.BytesIO(data)).lr == 0.5
    finally:
        serialization.clear_safe_globals()
    assert serialization.get_safe_globals() == []


def rezipped(file, edit=lambda name, data: data, compression=zipfile.ZIP_STORED):
    result = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(result, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, edit(name, old.read(name)))
    result.seek(0)
    return result


@pytest.mark.parametrize(
    ("map_location", "device"),
    [
        ("cpu", "cpu"),
        (sf.device("meta"), "meta"),
        ({"cuda:1": "cpu"}, "cpu"),
        (lambda storage, location: storage, "cpu"),
        (None, None),
        (lambda storage, location: None, None),
    ],
)
def test_map_location(map_location, device):
    file = rezipped(saved(sf.ones(2)), lambda _, x: x.replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:1"))
    if device is None:
        with pytest.raises(CheckpointError, match=r"'cuda:1'.*map_location='cpu'"):
            sf.load(file, map_location)
    else:
        assert sf.load(file, map_location).device.type == device


def test_deflated_big_endian_and_zip64_archives(monkeypatch):
    assert_contents(sf.load(rezipped(FOLDER / "torch.pt", compression=zipfile.ZIP_DEFLATED)))
    swapped = {"archive/byteorder": b"big", "archive/data/0": np.array([1 + 2j], ">c8").tobytes()}
    assert sf.load(rezipped(saved(sf.tensor([0j])), swapped.get)).tolist() == [1 + 2j]
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    file = saved(FIXTURES["contents"](sf))
    assert b"PK\6\6" in file.getvalue()
    assert_contents(sf.load(file))


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_file_is_read_from_its_position(is_zip):
    file = io.BytesIO(b"prefix" + saved([1], _use_new_zipfile_serialization=is_zip).read())
    file.seek(6)
    assert sf.load(file) == [1]


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_mmap_takes_no_memory_and_leaves_the_file_alone(tmp_path, name):
    sf.save({"b": sf.ones(3).bool(), "a": sf.ones(100_000)}, path := tmp_path / name)
    before = sf.memory.stats()["allocated_bytes"]
    mapped = sf.load(path, mmap=True)["a"]
    assert sf.memory.stats()["allocated_bytes"] - before < 1000
    mapped[0] = 2
    assert sf.load(path)["a"][0] == 1
    sf.save({}, path)
    assert mapped.sum() == 100_001


def test_safetensors_pass_to_and_from_the_reference_library(tmp_path):
    tensors = FIXTURES["tensors"](sf)
    del tensors["complex128"]
    found = sf.safetensors.load_file(FOLDER / "reference.safetensors")
    assert_same(sorted(found.items()), sorted(tensors.items()))
    assert sf.safetensors.load_metadata(FOLDER / "reference.safetensors") == {"note": "kept"}

    del tensors["bfloat16"]
    tensors |= {"view": tensors["int32"].t(), "0-d": sf.tensor(1.0), "é": sf.zeros(0, 2)}
    sf.save(tensors, path := tmp_path / "a.SafeTensors")
    for name, array in safetensors.numpy.load_file(path).items():
        np.testing.assert_array_equal(array, read(tensors[name]), strict=True)
    assert_same(sf.load(path.rename(tmp_path / "misnamed.bin")), tensors)
    assert_same(sf.safetensors.load(sf.safetensors.save(tensors)), tensors)


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: sf.save("a.pt", {}), TypeError, "save: f must be a path or a file"),
        (lambda: sf.save({}, io.StringIO()), TypeError, "binary mode, got StringIO"),
        (lambda: sf.save({}, ""), ValueError, "f must name a file"),
        (lambda: sf.save({}, "no/a.pt"), FileNotFoundError, "save: No such .*'no/a.pt'"),
        (lambda: sf.save({}, "."), IsADirectoryError, "save: "),
        (lambda: sf.save({}, "a.pt", pickle_protocol=9), ValueError, "pickle_protocol must be"),
        (lambda: sf.save(lambda: 0, "a.pt"), pickle.PicklingError, "save: obj must be picklable"),
        (lambda: sf.save(nested(10_000), "a.pt"), ValueError, "nested too deeply"),
        (lambda: sf.save({"a": 1}, "a.safetensors"), TypeError, r"obj\['a'\] must be a Tensor"),
        (lambda: sf.save([], "a.safetensors"), TypeError, "obj must be a dict of tensors"),
        (lambda: sf.safetensors.save({}, {"a": 1}), TypeError, r"metadata\['a'\] must be a str"),
        (lambda: sf.safetensors.load_file("a.pt"), ValueError, "'a.pt' .* PyTorch's format"),
        (lambda: sf.load("b.pt"), FileNotFoundError, "b.pt"),
        (lambda: sf.load(3), TypeError, "load: f must be a path or a file"),
        (lambda: sf.load("a.pt", 3), TypeError, "map_location must be a device, a dict"),
        (lambda: sf.load("a.pt", "nowhere"), RuntimeError, "load: .*nowhere"),
        (lambda: sf.load("a.pt", lambda *_: 3), TypeError, "what map_location returns must"),
        (lambda: sf.load("a.pt", None, pickle), ValueError, "needs weights_only=False"),
        (lambda: sf.load("a.pt", weight_only=True), TypeError, "argument 'weight_only'"),
        (lambda: sf.load(io.BytesIO(), mmap=True), TypeError, "a path when mmap=True"),
        (lambda: serialization.add_safe_globals(set), TypeError, "must be a list, got type"),
    ],
)
def test_bad_calls_change_nothing(tmp_path, monkeypatch, call, kind, message):
    monkeypatch.chdir(tmp_path)
    sf.save(sf.ones(1), "a.pt")
    with pytest.raises(kind, match=message):
        call()
    assert (os.listdir(), sf.load("a.pt").tolist()) == (["a.pt"], [1])


def test_saving_follows_links_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / "target.pt", tmp_path / "link.pt"
    link.symlink_to(target.name)
    sf.save(1, link)
    target.chmod(0o640)
    sf.save(2, link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777, sf.load(target)) == (True, 0o640, 2)


@pytest.mark.parametrize("name", ["a.pt", "a.safetensors"])
def test_a_failed_write_leaves_the_old_file(tmp_path, name):
    sf.save({"a": sf.ones(1)}, path := tmp_path / name)
    printed = python(f"""
        import resource, surefoot as sf
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
        try:
            sf.save({{"a": sf.zeros(100_000)}}, {str(path)!r})
        except OSError as error:
            print(error.errno, error.filename)
    """)
    assert printed == f"{errno.EFBIG} {path}"
    assert (os.listdir(tmp_path), sf.load(path)["a"].tolist()) == ([name], [1])


def test_a_kill_leaves_the_old_file(tmp_path):
    sf.save(sf.ones(1), path := tmp_path / "a.pt")
    code = f"""if True:
        import os, surefoot as sf
        from surefoot.serialization import _files
        write = _files.Output.write
        def dying(self, data):
            return write(self, data) if self.tell() < 2**20 else os.kill(os.getpid(), 9)
        _files.Output.write = dying
        sf.save(sf.zeros(10**6), {str(path)!r})
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert sf.load(path).tolist() == [1]

"""`surefoot.vision`: data sets, downloads and models."""

import functools
import gzip
import hashlib
import http.server
import io
import os
import pickle
import socket
import struct
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image

import surefoot as sf
from harness import python
from surefoot.utils.data import DataLoader
from surefoot.vision import datasets, models, transforms
from surefoot.vision.datasets import DatasetError
from surefoot.vision.models import _weights


def idx(*shape, size):
    return (
        bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + bytes(range(size))
    )


IMAGES, LABELS = idx(3, 2, 4, size=24), idx(3, size=3)


@pytest.fixture
def raw(tmp_path):
    (folder := tmp_path / "MNIST" / "raw").mkdir(parents=True)
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(IMAGES))
    (folder / "train-labels.idx1-ubyte").write_bytes(LABELS)
    return folder


@pytest.fixture
def server(monkeypatch):
    """The address of a local server, and the dict of what it serves."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path[1:] in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path[1:], b""))

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        thread = threading.Thread(target=running.serve_forever, args=[0.01])
        thread.start()
        yield f"http://127.0.0.1:{running.server_port}/", files
        running.shutdown()
        thread.join()


def test_the_hub_downloads_once_and_checks_the_hash(server, tmp_path, monkeypatch):
    address, files = server
    sf.save({"w": sf.ones(2)}, source := tmp_path / "source.pt")
    name = f"net-{hashlib.sha256(source.read_bytes()).hexdigest()[:8]}.pth"
    files[name] = files["net-00.pth"] = source.read_bytes()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    load = functools.partial(sf.hub.load_state_dict_from_url, progress=False, check_hash=True)
    with pytest.raises(OSError, match="its sha256 must be 00"):
        load(f"{address}net-00.pth")
    with pytest.raises(ValueError, match="check_hash needs a hash in the name"):
        load(f"{address}net.pth")
    for _ in range(2):
        assert load(address + name)["w"].tolist() == [1, 1]
        files.pop(name, None)
    assert [path.name for path in (tmp_path / "hub" / "checkpoints").iterdir()] == [name]

    files["new"] = b"new"
    with pytest.raises(OSError, match="404"):
        sf.hub.download_url_to_file(f"{address}absent", source, progress=False)
    assert source.read_bytes() == files["net-00.pth"]
    sf.hub.download_url_to_file(f"{address}new", source, progress=False)
    assert source.read_bytes() == b"new"


def test_mnist(raw, tmp_path):
    data = datasets.MNIST(tmp_path, target_transform=str)
    image, label = data[-1]
    assert (image.mode, image.size, image.getpixel((1, 1)), label) == ("L", (4, 2), 21, "2")
    assert (data.data.dtype, data.targets.dtype, len(list(data))) == (sf.uint8, sf.int64, 3)
    images, labels = next(
        iter(DataLoader(datasets.MNIST(tmp_path, True, transforms.ToTensor()), 2))
    )
    assert (images.shape, labels.tolist()) == ((2, 1, 2, 4), [0, 1])
    with pytest.raises(DatasetError, match=r"has no file t10k-images.*download=True"):
        datasets.MNIST(tmp_path, train=False)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"<html>", "starts with b'<html>'"),
        (LABELS, "no 3-dimensional IDX file"),
        (IMAGES[:-1], "needs 24 bytes, got 23"),
        (IMAGES + b"x", "needs 24 bytes, got more"),
        (gzip.compress(IMAGES, mtime=0)[:-9], "ended before"),
        (idx(2**32 - 1, 28, 28, size=0), "must have 1 to"),
        (idx(2, 2, 4, size=16), "has 2 images, but"),
    ],
)
def test_bad_idx_files_are_named(raw, tmp_path, contents, message):
    (raw / "train-images-idx3-ubyte.gz").write_bytes(contents)
    with pytest.raises(DatasetError, match=f"^MNIST: .*train-images-idx3-ubyte.gz.*{message}"):
        datasets.MNIST(tmp_path)


def test_downloads_are_checked_and_leave_no_partial_file(server, tmp_path, monkeypatch):
    address, files = server
    for name, _ in datasets.MNIST.resources:
        files[name] = gzip.compress(IMAGES if "images" in name else LABELS)
    sums = [(name, hashlib.md5(data).hexdigest()) for name, data in files.items()]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            datasets.MNIST, "mirrors", [f"http://127.0.0.1:{deaf.getsockname()[1]}/"]
        )
        with pytest.raises(OSError, match=r"MNIST: could not download .*put the file at"):
            datasets.MNIST(tmp_path, download=True)
    monkeypatch.setattr(datasets.MNIST, "mirrors", [f"{address}absent/", address])
    with pytest.raises(RuntimeError, match=r"404.* md5 must be f68b"):
        datasets.MNIST(tmp_path, download=True)
    assert os.listdir(tmp_path / "MNIST" / "raw") == []
    monkeypatch.setattr(datasets.MNIST, "resources", sums)
    assert len(datasets.MNIST(tmp_path, download=True)) == 3
    files.clear()
    assert len(datasets.MNIST(tmp_path, train=False, download=True)) == 3


PIXELS = np.arange(2 * 3072).astype(np.uint8).reshape(2, 3072)


def cifar_archive(folder, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, value in files.items():
            info, data = tarfile.TarInfo(f"{folder}/{name}"), pickle.dumps(value, 2)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def test_cifar10_downloads_and_unpacks_only_its_own_files(server, tmp_path, monkeypatch):
    address, files = server
    names = [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "../escaped"]
    contents = {name: {b"data": PIXELS, b"labels": [1, 0]} for name in names}
    contents["batches.meta"] = {"label_names": ["cat", "dog"]}
    files["c"] = cifar_archive("cifar-10-batches-py", contents)
    monkeypatch.setattr(datasets.CIFAR10, "url", f"{address}c")
    monkeypatch.setattr(datasets.CIFAR10, "tgz_md5", hashlib.md5(files["c"]).hexdigest())
    data = datasets.CIFAR10(tmp_path, download=True)
    assert sorted(os.listdir(tmp_path)) == ["cifar-10-batches-py", "cifar-10-python.tar.gz"]
    assert (data.data.shape, data.targets, data.classes[1]) == ((10, 32, 32, 3), [1, 0] * 5, "dog")
    assert data[0][0].getpixel((2, 1)) == tuple(PIXELS[0, 34::1024])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"data": PIXELS, "fine_labels": [0, 0]}, None),
        ({"data": PIXELS, "fine_labels": [0, 1]}, r"labels in \[0, 1\)"),
        ({"data": PIXELS, "fine_labels": [0]}, "a list of 2 labels"),
        ({"data": PIXELS[:, 1:]}, "3072"),
        (print, "could run code$"),
    ],
)
def test_cifar100_from_its_archive(tmp_path, batch, message):
    files = {"meta": {"fine_label_names": ["ant"]}, "test": batch}
    (tmp_path / "cifar-100-python.tar.gz").write_bytes(cifar_archive("cifar-100-python", files))
    if message is None:
        assert len(datasets.CIFAR100(tmp_path, train=False)) == 2
    else:
        with pytest.raises(DatasetError, match=f"^CIFAR100: .*test' .*{message}"):
            datasets.CIFAR100(tmp_path, train=False)


def test_image_folder(tmp_path):
    for name in "b/deep", "a", ".ipynb_checkpoints", "__MACOSX", "a/.thumbnails":
        (tmp_path / name).mkdir(parents=True)
    for name in "README.txt", "a/Thumbs.db", "a/._grey.PNG", "a/.thumbnails/x.png":
        (tmp_path / name).write_bytes(b"stray")
    (tmp_path / "b/deep/loop").symlink_to(tmp_path / "b")
    grey = Image.new("L", (2, 2), 128)
    grey.save(tmp_path / "a/grey.PNG")
    grey.convert("CMYK").save(tmp_path / "a/ink.TIFF")
    grey.convert("P").save(tmp_path / "a/palette.png", transparency=bytes(range(256)))
    grey.convert("RGBA").save(tmp_path / "b/alpha.png")
    Image.fromarray(np.full((2, 2), 128 * 257, np.uint16)).save(tmp_path / "b/deep/16.png")
    data = datasets.ImageFolder(tmp_path)
    assert (data.class_to_idx, data.targets) == ({"a": 0, "b": 1}, [0, 0, 0, 1, 1])
    assert {image.getpixel((0, 0)) for image, _ in data} == {(128, 128, 128)}

    (tmp_path / "b/alpha.png").write_bytes((tmp_path / "b/alpha.png").read_bytes()[:45])
    with pytest.raises(DatasetError, match=r"cannot read the image '.*alpha\.png'"):
        data[3]
    (tmp_path / "c").mkdir()
    with pytest.raises(FileNotFoundError, match="c' has no file that ends in"):
        datasets.ImageFolder(tmp_path)
    assert datasets.ImageFolder(tmp_path, allow_empty=True).classes == ["a", "b", "c"]
    with pytest.raises(FileNotFoundError, match="must have a folder for each class"):
        datasets.ImageFolder(tmp_path / "c")
    assert datasets.DatasetFolder(tmp_path, os.path.getsize, ".DB", allow_empty=True)[0] == (5, 0)


def test_fake_data_depends_on_the_index_alone():
    state = sf.get_rng_state()
    data, shifted = (datasets.FakeData(3, (3, 4, 5), random_offset=offset) for offset in (0, 1))
    assert data[1] == shifted[0] != data[0]
    assert sf.equal(sf.get_rng_state(), state)


@pytest.mark.parametrize(
    ("name", "parameters", "entries"),
    [("resnet18", 11_689_512, 122), ("resnext50_32x4d", 25_028_904, 320)],
)
def test_models_have_torchvisions_sizes(name, parameters, entries):
    model = models.get_model(name, zero_init_residual=True)
    assert sum(each.numel() for each in model.parameters()) == parameters
    assert len(model.state_dict()) == entries
    assert "layer2.0.downsample.1.running_var" in model.state_dict()
    model(sf.randn(2, 3, 8, 8)).sum().backward()
    assert model.conv1.weight.grad.abs().sum() > 0


def test_pretrained_weights_are_fetched_once(server, tmp_path, monkeypatch):
    address, files = server
    model = models.resnet18()
    sf.save(model.state_dict(), buffer := io.BytesIO())
    name = f"resnet18-{hashlib.sha256(buffer.getvalue()).hexdigest()[:8]}"
    files[f"{name}.pth"] = buffer.getvalue()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(_weights, "_HOST", address)
    weights = models.ResNet18_Weights.DEFAULT
    monkeypatch.setattr(weights, "_value_", _weights.imagenet(name, 256))
    assert weights.url.startswith(address)
    assert sf.equal(models.resnet18(weights="DEFAULT").fc.bias, model.fc.bias)
    files.clear()
    assert sf.equal(models.resnet18(pretrained=True).fc.bias, model.fc.bias)
    with pytest.raises(ValueError, match="resnet18: num_classes must be one of 1000, got 10"):
        models.resnet18(weights=weights, num_classes=10)
    with pytest.raises(ValueError, match="resnet34: weights must be one of"):
        models.resnet34(weights=weights)


def test_the_alias_needs_neither_pillow_nor_numpy_to_import():
    printed = python("""
        import sys, surefoot.compat
        surefoot.compat.alias("torch")
        from torchvision.models.resnet import BasicBlock
        from torchvision.transforms import v2
        print(v2.Resize.__module__, "PIL" in sys.modules, "numpy" in sys.modules)
    """)
    assert printed == "surefoot.vision.transforms.v2 False False"

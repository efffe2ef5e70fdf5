"""examples/train_classifier.py."""

import gzip
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import pytest

for extra in ("matplotlib", "sklearn", "tqdm"):
    pytest.importorskip(extra)

SCRIPT = Path(__file__).parents[2] / "examples" / "train_classifier.py"


def idx(*shape, size):
    return bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape) + bytes(size)


IMAGES, LABELS = idx(3, 5, 4, size=60), idx(3, size=3)


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(SCRIPT))


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(gzip.compress(IMAGES))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(LABELS)
    (tmp_path / "T10K-IMAGES-IDX3-UBYTE.GZ").write_bytes(IMAGES)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_bytes(gzip.compress(LABELS))
    return tmp_path


@pytest.mark.parametrize("flags", [["--epochs", "10"], ["--epochs", "1", "--data", "."]])
def test_trains_and_draws(directory, flags):
    command = [sys.executable, SCRIPT, *flags]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.splitlines()[-1].removeprefix("test accuracy: ")) >= 0.97
    assert (directory / "classifier.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "has no file train-images-idx3-ubyte"),
        (b"", "ends inside its header"),
        (LABELS, "not a 3-dimensional IDX file"),
        (IMAGES[:-1], "needs 60 bytes, got 59"),
        (IMAGES + b"x", "more than the 60 bytes"),
        (gzip.compress(IMAGES, mtime=0)[:-9], "gzip stream ends early"),
        (idx(0, 5, 4, size=0), "holds no samples"),
        (idx(3, 0, 4, size=0), "pixels a side, got 0x4"),
        (idx(2**32 - 1, 128, 128, size=0), "does not fit in memory"),
        (idx(2, 5, 4, size=40), "has 2 images, but"),
        (idx(3, 4, 4, size=48), "but the test images"),
    ],
)
def test_bad_files_are_named(example, directory, contents, message):
    file = directory / "train-images-idx3-ubyte"
    file.unlink()
    if contents is not None:
        file.write_bytes(contents)
    with pytest.raises(example["InputError"], match=message):
        example["load_idx"](directory)

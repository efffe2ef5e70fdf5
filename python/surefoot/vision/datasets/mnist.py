"""MNIST, and the data sets that share its IDX files."""

import gzip
import math
import os
import shutil
import struct
import zlib
from collections.abc import Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, _download
from surefoot.serialization._files import Path, replacing
from surefoot.vision.datasets.vision import DatasetError, VisionDataset, _Transform
from surefoot.vision.transforms.functional import to_pil_image

__all__ = ["KMNIST", "MNIST", "FashionMNIST"]

_MAX_BYTES = 1 << 30
_FILES = [
    f"{split}-{kind}-ubyte.gz"
    for split in ("train", "t10k")
    for kind in ("images-idx3", "labels-idx1")
]


def _parse(file: Any, rank: int) -> Tensor:
    header = file.read(4 + 4 * rank)
    if len(header) != 4 + 4 * rank or header[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(
            f"it is no {rank}-dimensional IDX file of bytes; it starts with {header!r}"
        )
    shape = struct.unpack(f">{rank}I", header[4:])
    if not 0 < (size := math.prod(shape)) <= _MAX_BYTES:
        raise ValueError(f"its shape must have 1 to {_MAX_BYTES} elements, got {shape}")
    data = bytearray()  # grows with what is there, not with what the header claims
    while len(data) <= size and (chunk := file.read(1 << 20)):
        data += chunk
    if len(data) != size:
        found = "more" if len(data) > size else len(data)
        raise ValueError(f"its shape {shape} needs {size} bytes, got {found}")
    return sf.frombuffer(data, dtype=sf.uint8).view(shape).clone()


def _read(call: str, path: str, rank: int) -> Tensor:
    with open(path, "rb") as file:
        try:
            is_gzip = file.peek(2)[:2] == b"\x1f\x8b"
            return _parse(gzip.GzipFile(fileobj=file) if is_gzip else file, rank)
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DatasetError(
                f"{call}: '{path}' is damaged: {error}. Delete it and pass download=True"
            ) from None


class MNIST(VisionDataset):
    """Handwritten digits, from the files in `root/MNIST/raw`, gzipped or not."""

    mirrors: Sequence[str] = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources: Sequence[tuple[str, str]] = [
        (_FILES[0], "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        (_FILES[1], "d53e105ee54ea40749a09fcbcd1e9432"),
        (_FILES[2], "9fb629c4189551a2d022fa330f9573f3"),
        (_FILES[3], "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes: Sequence[str] = [
        f"{digit} - {word}"
        for digit, word in enumerate(
            ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
        )
    ]

    def __init__(
        self,
        root: Path,
        train: bool = True,
        transform: _Transform = None,
        target_transform: _Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        call = type(self).__name__
        self.train = _checks.flag(call, "train", train)
        names = _FILES[:2] if self.train else _FILES[2:]
        if _checks.flag(call, "download", download) and not all(map(self._find, names)):
            self.download()
        images, labels = paths = [self._find(name) for name in names]
        if not all(paths):
            raise DatasetError(
                f"{call}: '{self.raw_folder}' has no file {names[paths.index('')][:-3]}, gzipped "
                "or not; pass download=True to fetch it"
            )
        self.data, self.targets = _read(call, images, 3), _read(call, labels, 1).long()
        if len(self.data) != len(self.targets):
            raise DatasetError(
                f"{call}: '{images}' has {len(self.data)} images, but '{labels}' has "
                f"{len(self.targets)} labels"
            )

    @property
    def raw_folder(self) -> str:
        """Where the files are."""
        return self._folder(type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class, by its name."""
        return {name: label for label, name in enumerate(self.classes)}

    def _find(self, name: str) -> str:
        """Browsers and archivers spell the names in several ways."""
        folder = self.raw_folder
        for found in sorted(os.listdir(folder), key=len) if os.path.isdir(folder) else ():
            is_match = found.lower().replace(".idx", "-idx") in (name, name.removesuffix(".gz"))
            if is_match and os.path.isfile(path := os.path.join(folder, found)):
                return path
        return ""

    def download(self) -> None:
        """Fetch and unpack the files that are missing."""
        for name, md5 in self.resources:
            if not self._find(name):
                path = os.path.join(self.raw_folder, name)
                urls = [mirror + name for mirror in self.mirrors]
                _download.fetch(type(self).__name__, urls, path, "md5", md5 or "")
                with gzip.open(path) as packed, replacing(path.removesuffix(".gz")) as file:
                    shutil.copyfileobj(packed, file)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        index = self._position(index)
        return self._transformed(to_pil_image(self.data[index]), int(self.targets[index]))

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


class FashionMNIST(MNIST):
    """Ten kinds of clothing, from the files in `root/FashionMNIST/raw`."""

    mirrors: Sequence[str] = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources: Sequence[tuple[str, str]] = [
        (_FILES[0], "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        (_FILES[1], "25c81989df183df01b3e8a0aad5dffbe"),
        (_FILES[2], "bef4ecab320f06d8554ea6380940ec79"),
        (_FILES[3], "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes: Sequence[str] = [
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    ]


class KMNIST(MNIST):
    """Ten cursive Japanese characters, from the files in `root/KMNIST/raw`."""

    mirrors: Sequence[str] = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources: Sequence[tuple[str, str]] = [
        (_FILES[0], "bdb82020997e1d708af4cf47b453dcf7"),
        (_FILES[1], "e144d726b3acfaa3e44228e80efcd344"),
        (_FILES[2], "5c965bf0a639b31b8f53240b1b52f4d7"),
        (_FILES[3], "7320c461ea6c1c855c0b718fb2a4b134"),
    ]
    classes: Sequence[str] = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]

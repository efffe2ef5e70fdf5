"""CIFAR-10 and CIFAR-100. Their files are pickles, which are read without running code."""

import io
import os
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from surefoot import _checks, _download
from surefoot.serialization._files import Path, Refusal, replacing
from surefoot.vision import _images
from surefoot.vision.datasets.vision import DatasetError, VisionDataset, _Transform

__all__ = ["CIFAR10", "CIFAR100"]

_MAX_BYTES = 1 << 29  # of all that is in an archive


def _text(value: Any) -> Any:
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _unpickle(data: bytes) -> dict[Any, Any]:
    from surefoot.serialization._unpickler import Unpickler

    try:
        entries = Unpickler(io.BytesIO(data), len(data), encoding="latin-1").load()
    except Refusal as refusal:  # its advice is about `load`
        raise Refusal(str(refusal).partition(". If you")[0]) from None
    if not isinstance(entries, dict):
        raise Refusal(f"must hold a dict, got {type(entries).__name__}")
    return {_text(key): value for key, value in entries.items()}


def _batch(entries: dict[Any, Any], classes: int) -> tuple[Any, list[int]]:
    import numpy as np

    data, labels = entries.get("data"), entries.get("labels", entries.get("fine_labels"))
    if not isinstance(data, np.ndarray) or data.dtype != np.uint8 or data.shape[1:] != (3072,):
        raise Refusal("must hold 'data', an array of uint8 with shape (images, 3072)")
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    if not isinstance(labels, list) or len(labels) != len(data):
        raise Refusal(f"must hold a list of {len(data)} labels, one for each image")
    if not all(isinstance(each, (int, np.integer)) and 0 <= each < classes for each in labels):
        raise Refusal(f"must hold labels in [0, {classes})")
    return data.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), list(map(int, labels))


class CIFAR10(VisionDataset):
    """32x32 colour images in 10 classes, from `root/cifar-10-batches-py` or else its archive."""

    base_folder = "cifar-10-batches-py"
    filename = "cifar-10-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    _train_files: Sequence[str] = [f"data_batch_{number}" for number in range(1, 6)]
    _test_file, _meta_file, _names_key = "test_batch", "batches.meta", "label_names"

    def __init__(
        self,
        root: Path,
        train: bool = True,
        transform: _Transform = None,
        target_transform: _Transform = None,
        download: bool = False,
    ) -> None:
        import numpy as np

        super().__init__(root, transform=transform, target_transform=target_transform)
        call = type(self).__name__
        self.train = _checks.flag(call, "train", train)
        names = [self._meta_file, *(self._train_files if self.train else [self._test_file])]
        if _checks.flag(call, "download", download) and self._missing(names):
            self.download()
        files, batches = self._contents(names), []
        for name in names:
            try:
                entries = _unpickle(files.pop(name))
                if name != self._meta_file:
                    batches.append(_batch(entries, len(self.classes)))
                    continue
                classes = entries.get(self._names_key)
                if not isinstance(classes, list) or {type(x) for x in classes} - {str, bytes}:
                    raise Refusal(f"must hold {self._names_key!r}, a list of strings")
                self.classes: list[str] = list(map(_text, classes))
            except Refusal as refusal:
                path = self._folder(self.base_folder, name)
                raise DatasetError(f"{call}: '{path}' {refusal}") from None
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        self.data = np.ascontiguousarray(np.concatenate([images for images, _ in batches]))
        self.targets = [label for _, labels in batches for label in labels]

    def _missing(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if not os.path.isfile(self._folder(self.base_folder, name))]

    def _archived(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Only files of known names are taken, so the archive chooses no path."""
        import tarfile

        path, total = self._folder(self.filename), 0
        wanted = {f"{self.base_folder}/{name}": name for name in names}
        try:
            with tarfile.open(path, "r|*") as archive:
                for member in archive:
                    if (total := total + member.size + tarfile.BLOCKSIZE) > _MAX_BYTES:
                        raise tarfile.TarError(f"it expands to more than {_MAX_BYTES} bytes")
                    name = wanted.get(member.name.removeprefix("./"))
                    if name and member.isfile() and (file := archive.extractfile(member)):
                        yield name, file.read()
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise DatasetError(
                f"{type(self).__name__}: '{path}' is damaged: {error}. Pass download=True"
            ) from None

    def _contents(self, names: Sequence[str]) -> dict[str, bytes]:
        missing = self._missing(names)
        has_archive = os.path.isfile(self._folder(self.filename))
        files = dict(self._archived(missing)) if missing and has_archive else {}
        for name in names:
            if name not in missing:
                with open(self._folder(self.base_folder, name), "rb") as file:
                    files[name] = file.read()
            elif name not in files:
                raise DatasetError(
                    f"{type(self).__name__}: '{self._folder(self.base_folder)}' has no file "
                    f"{name}; pass download=True to fetch it"
                )
        return files

    def download(self) -> None:
        """Fetch the archive, and unpack the files that are missing."""
        if missing := self._missing([self._meta_file, self._test_file, *self._train_files]):
            archive = self._folder(self.filename)
            _download.fetch(type(self).__name__, [self.url], archive, "md5", self.tgz_md5)
            os.makedirs(self._folder(self.base_folder), exist_ok=True)
            for name, data in self._archived(missing):
                with replacing(self._folder(self.base_folder, name)) as file:
                    file.write(data)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        index = self._position(index)
        return self._transformed(_images.pillow().fromarray(self.data[index]), self.targets[index])

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"


class CIFAR100(CIFAR10):
    """32x32 colour images in 100 classes, from `root/cifar-100-python` or else its archive."""

    base_folder = "cifar-100-python"
    filename = "cifar-100-python.tar.gz"
    url = f"https://www.cs.toronto.edu/~kriz/{filename}"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _train_files: Sequence[str] = ["train"]
    _test_file, _meta_file, _names_key = "test", "meta", "fine_label_names"

"""Data sets with a folder for each class."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from surefoot import _checks, errors
from surefoot.serialization._files import Path
from surefoot.vision import _images
from surefoot.vision.datasets.vision import DatasetError, VisionDataset, _Transform

__all__ = [
    "IMG_EXTENSIONS",
    "DatasetFolder",
    "ImageFolder",
    "default_loader",
    "find_classes",
    "has_file_allowed_extension",
    "is_image_file",
    "make_dataset",
    "pil_loader",
]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_Extensions = str | Sequence[str]
_Test = Callable[[str], bool]


def has_file_allowed_extension(filename: Path, extensions: _Extensions) -> bool:
    """Whether the name ends in one of `extensions`, in either case."""
    endings = [extensions] if isinstance(extensions, str) else extensions
    return os.fspath(filename).lower().endswith(tuple(each.lower() for each in endings))


def is_image_file(filename: Path) -> bool:
    """Whether the name ends in one of `IMG_EXTENSIONS`."""
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__")


def find_classes(directory: Path) -> tuple[list[str], dict[str, int]]:
    """The sorted names of the folders in `directory` that are not hidden, and the label of each."""
    with os.scandir(directory) as entries:
        names = sorted(each.name for each in entries if each.is_dir() and not _is_hidden(each.name))
    if not names:
        raise FileNotFoundError(f"'{directory}' must have a folder for each class, but has none")
    return names, {name: label for label, name in enumerate(names)}


def _files_under(top: str) -> Iterator[str]:
    """Links are followed, except back to a folder that they are in."""
    found, pending = [], [(top, {os.path.realpath(os.path.dirname(top))})]
    while pending:
        folder, above = pending.pop()
        if (real := os.path.realpath(folder)) in above or not os.path.isdir(folder):
            continue
        with os.scandir(folder) as scan:
            entries = [each for each in scan if not _is_hidden(each.name)]
        pending += [(each.path, above | {real}) for each in entries if each.is_dir()]
        files = [each for each in entries if not each.is_dir()]
        found.append((folder, sorted(x.path for x in files if x.is_file() or x.is_symlink())))
    return (path for _, paths in sorted(found) for path in paths)


def make_dataset(
    directory: Path,
    class_to_idx: dict[str, int] | None = None,
    extensions: _Extensions | None = None,
    is_valid_file: _Test | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """The path and label of each file that has one of `extensions`, or passes `is_valid_file`."""
    if (extensions is None) == (is_valid_file is None):
        raise errors.ValueError("make_dataset: give exactly one of extensions and is_valid_file")
    is_valid = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    directory = os.path.expanduser(directory)
    labels = find_classes(directory)[1] if class_to_idx is None else class_to_idx
    samples = []
    for name in sorted(labels):
        folder = os.path.join(directory, name)
        paths = list(filter(is_valid, _files_under(folder)))
        if not paths and not allow_empty:
            wanted = "valid file" if extensions is None else f"file that ends in {extensions}"
            raise FileNotFoundError(
                f"the class folder '{folder}' has no {wanted}; remove it or pass allow_empty=True"
            )
        samples += [(path, labels[name]) for path in paths]
    return samples


def pil_loader(path: Path) -> Any:
    """The image in a file, as 8-bit RGB. Alpha is dropped, and 16-bit values are scaled down."""
    pillow = _images.pillow()
    with open(path, "rb") as file:
        try:
            image = pillow.open(file)
            if image.mode.startswith("I;16") or (image.mode == "I" and image.format != "TIFF"):
                import numpy as np

                image = pillow.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
            elif "transparency" in image.info and image.mode == "P":
                image = image.convert("RGBA")
            return image.convert("RGB")
        except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
            is_unknown = isinstance(error, pillow.UnidentifiedImageError)
            cause = "it is empty, or in no format that Pillow knows" if is_unknown else error
            raise DatasetError(f"cannot read the image '{path}': {cause}") from error


default_loader = pil_loader


class DatasetFolder(VisionDataset):
    """Samples at `root/<class>/**/<file>`, read by `loader`. What is hidden is skipped."""

    def __init__(
        self,
        root: Path,
        loader: Callable[[str], Any],
        extensions: _Extensions | None = None,
        transform: _Transform = None,
        target_transform: _Transform = None,
        is_valid_file: _Test | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        call = type(self).__name__
        if not callable(loader):
            raise _checks.wrong_type(call, "loader", "a function", loader)
        if is_valid_file is not None and not callable(is_valid_file):
            raise _checks.wrong_type(call, "is_valid_file", "a function", is_valid_file)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self._folder())
        with _checks.speaking_as(call):
            self.samples = self.make_dataset(
                self._folder(),
                class_to_idx=self.class_to_idx,
                extensions=extensions,
                is_valid_file=is_valid_file,
                allow_empty=allow_empty,
            )
        self.targets = [label for _, label in self.samples]

    make_dataset = staticmethod(make_dataset)

    def find_classes(self, directory: Path) -> tuple[list[str], dict[str, int]]:
        """The classes and their labels. Override it to choose others than all the folders."""
        return find_classes(directory)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, label = self.samples[self._position(index)]
        return self._transformed(self.loader(path), label)


class ImageFolder(DatasetFolder):
    """RGB images at `root/<class>/**/<file>`. Files of other kinds are skipped."""

    def __init__(
        self,
        root: Path,
        transform: _Transform = None,
        target_transform: _Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: _Test | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples

"""The base class of the image data sets."""

import os
from collections.abc import Callable
from typing import Any

from surefoot import _checks, errors
from surefoot.serialization._files import Path
from surefoot.utils.data import Dataset

__all__ = ["DatasetError", "VisionDataset"]

_Transform = Callable[..., Any] | None


class DatasetError(errors.ValueError, OSError):
    """A data set's file is missing or damaged."""


class _Both:
    """Transforms an image and its target separately."""

    def __init__(self, transform: _Transform, target_transform: _Transform) -> None:
        self.transform, self.target_transform = transform, target_transform

    def __call__(self, image: Any, target: Any) -> tuple[Any, Any]:
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )


class VisionDataset(Dataset[Any]):
    """A data set under `root`. `transforms` takes an image and its target together."""

    def __init__(
        self,
        root: Path | None = None,
        transforms: _Transform = None,
        transform: _Transform = None,
        target_transform: _Transform = None,
    ) -> None:
        call = type(self).__name__
        if root is not None and not isinstance(root, (str, os.PathLike)):
            raise _checks.wrong_type(call, "root", "a path", root)
        given = {"transform": transform, "target_transform": target_transform}
        for name, value in {**given, "transforms": transforms}.items():
            if value is not None and not callable(value):
                raise _checks.wrong_type(call, name, "callable, as a Compose is", value)
        if any(value is not None for value in given.values()):
            if transforms is not None:
                raise errors.ValueError(
                    f"{call}: transforms must not be given with transform or target_transform"
                )
            transforms = _Both(transform, target_transform)
        self.root: Any = os.path.expanduser(root) if isinstance(root, str) else root
        self.transforms = transforms
        self.transform, self.target_transform = transform, target_transform

    def __len__(self) -> int:
        raise errors.NotImplementedError(f"{type(self).__name__}: the data set has no __len__")

    def _folder(self, *parts: str) -> str:
        if self.root is None:
            raise _checks.wrong_type(type(self).__name__, "root", "a path", None)
        return os.path.join(os.path.expanduser(self.root), *parts)

    def _position(self, index: Any) -> int:
        return _checks.position(type(self).__name__, "index", index, len(self))

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return _Both(self.transform, self.target_transform)(image, target)

    def extra_repr(self) -> str:
        """Lines that a subclass adds to the description."""
        return ""

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}"]
        lines += [] if self.root is None else [f"Root location: {self.root}"]
        lines += self.extra_repr().splitlines()
        for title, value in ("Transform", self.transform), ("Target", self.target_transform):
            lines += [] if value is None else f"{title}: {value!r}".splitlines()
        return "\n    ".join([f"Dataset {type(self).__name__}", *lines])

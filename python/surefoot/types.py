"""Names for type annotations."""

import os
from typing import IO, TypeAlias

from surefoot import Size as Size
from surefoot import Tensor as Tensor
from surefoot import _storage, _types

__all__ = ["Device", "Number", "Storage"]

Number: TypeAlias = int | float | bool
Device: TypeAlias = _types.device | str | int | None
FileLike: TypeAlias = str | os.PathLike[str] | IO[bytes]
Storage: TypeAlias = _storage.Storage

_bool, _int, _float = bool, int, float
_device, _dtype, _layout = _types.device, _types.dtype, _types.layout
_size: TypeAlias = Size | list[int] | tuple[int, ...]

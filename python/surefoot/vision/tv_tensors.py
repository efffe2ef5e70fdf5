"""The tensor class by which `transforms.v2` tells images from the rest of a sample."""

from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks
from surefoot.vision import _images
from surefoot.vision.transforms._conversion import pil_to_tensor

__all__ = ["Image"]


class Image(Tensor):
    """A tensor of shape (..., channels, height, width). Ops on it give plain tensors."""

    def __new__(
        cls,
        data: Any,
        *,
        dtype: sf.dtype | None = None,
        device: Any = None,
        requires_grad: bool | None = None,
    ) -> "Image":
        with _checks.speaking_as("Image"):
            data = pil_to_tensor(data) if _images.is_pillow(data) else data
            tensor = sf.as_tensor(data, dtype=dtype, device=device)
            _images.dimensions("Image", tensor)
            image = (tensor[None] if tensor.ndim == 2 else tensor).as_subclass(cls)
            if requires_grad is not None:
                image.requires_grad_(requires_grad)
        return image

    def __init__(self, data: Any, **options: Any) -> None:
        """Do nothing: `__new__` has made the tensor."""

"""Pretrained weights: torchvision's files, kept in the cache that PyTorch uses."""

import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from surefoot import Tensor, _checks, errors, hub, nn
from surefoot.vision.transforms import functional as F

_HOST = "https://download.pytorch.org/models/"


class ImageClassification(nn.Module):
    """Prepares an image as a classifier's weights expect."""

    def __init__(self, resize_size: int = 256, crop_size: int = 224) -> None:
        super().__init__()
        self.resize_size, self.crop_size = [resize_size], [crop_size]
        self.mean, self.std = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
        self.interpolation = F.InterpolationMode.BILINEAR

    def forward(self, img: Any) -> Tensor:
        img = F.center_crop(F.resize(img, self.resize_size, self.interpolation), self.crop_size)
        img = img if isinstance(img, Tensor) else F.pil_to_tensor(img)
        return F.normalize(F.convert_image_dtype(img), self.mean, self.std)


class _Meta(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        raise errors.KeyError(f"meta: Surefoot lacks {key!r}, and has only {', '.join(self)}")


class Weights(NamedTuple):
    """Where a file of weights is, what makes its preprocessing, and facts about it."""

    url: str
    transforms: Callable[[], nn.Module]
    meta: dict[str, Any]


def imagenet(file: str, resize_size: int) -> Weights:
    prepare = functools.partial(ImageClassification, resize_size)
    return Weights(f"{_HOST}{file}.pth", prepare, _Meta(num_classes=1000))


class WeightsEnum(enum.Enum):
    """The pretrained weights of one model."""

    @classmethod
    def verify(cls, obj: Any) -> Any:
        """The member that `obj` is or names; None stays None."""
        if obj is None or isinstance(obj, cls):
            return obj
        name = obj.removeprefix(f"{cls.__name__}.") if isinstance(obj, str) else obj
        return cls[_checks.choice(cls.__name__, "weights", name, cls.__members__)]

    @property
    def url(self) -> str:
        """Where the file is published. Its name ends in the start of its SHA-256."""
        return str(self.value.url)

    @property
    def transforms(self) -> Any:
        """Call it to get the preprocessing that the weights expect."""
        return self.value.transforms

    @property
    def meta(self) -> Any:
        """Facts about the weights."""
        return self.value.meta

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> Any:
        """Read the file from `hub.get_dir()`, downloading it if it is not there."""
        with _checks.speaking_as(str(self)):
            return hub.load_state_dict_from_url(
                self.url, map_location="cpu", progress=progress, check_hash=check_hash
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return getattr, (type(self), self.name)

"""Transforms of whole samples: any nesting of tuples, lists and dicts that holds images.

Each Pillow image and `tv_tensors.Image` in a sample gets the same random change, and all else
passes through. In a sample with neither, the first plain tensor is the image.
"""

from surefoot.vision import transforms as _v1
from surefoot.vision.transforms._geometry import InterpolationMode as InterpolationMode
from surefoot.vision.transforms.v2 import functional as functional
from surefoot.vision.transforms.v2._samples import (
    RGB,
    Identity,
    ToDtype,
    ToImage,
    ToPureTensor,
    Transform,
    _for_samples,
)
from surefoot.vision.transforms.v2._samples import Compose as Compose
from surefoot.vision.transforms.v2._samples import Lambda as Lambda
from surefoot.vision.transforms.v2._samples import RandomApply as RandomApply
from surefoot.vision.transforms.v2._samples import RandomChoice as RandomChoice
from surefoot.vision.transforms.v2._samples import RandomOrder as RandomOrder

__all__ = ["RGB", "Identity", "ToDtype", "ToImage", "ToPureTensor", "Transform"]
__all__ += _v1.__all__

CenterCrop = _for_samples(_v1.CenterCrop)
ColorJitter = _for_samples(_v1.ColorJitter)
ConvertImageDtype = _for_samples(_v1.ConvertImageDtype)
FiveCrop = _for_samples(_v1.FiveCrop)
GaussianBlur = _for_samples(_v1.GaussianBlur)
Grayscale = _for_samples(_v1.Grayscale)
Normalize = _for_samples(_v1.Normalize)
PILToTensor = _for_samples(_v1.PILToTensor)
Pad = _for_samples(_v1.Pad)
RandAugment = _for_samples(_v1.RandAugment)
RandomAdjustSharpness = _for_samples(_v1.RandomAdjustSharpness)
RandomAffine = _for_samples(_v1.RandomAffine)
RandomAutocontrast = _for_samples(_v1.RandomAutocontrast)
RandomCrop = _for_samples(_v1.RandomCrop)
RandomEqualize = _for_samples(_v1.RandomEqualize)
RandomErasing = _for_samples(_v1.RandomErasing)
RandomGrayscale = _for_samples(_v1.RandomGrayscale)
RandomHorizontalFlip = _for_samples(_v1.RandomHorizontalFlip)
RandomInvert = _for_samples(_v1.RandomInvert)
RandomPerspective = _for_samples(_v1.RandomPerspective)
RandomPosterize = _for_samples(_v1.RandomPosterize)
RandomResizedCrop = _for_samples(_v1.RandomResizedCrop)
RandomRotation = _for_samples(_v1.RandomRotation)
RandomSolarize = _for_samples(_v1.RandomSolarize)
RandomVerticalFlip = _for_samples(_v1.RandomVerticalFlip)
Resize = _for_samples(_v1.Resize)
TenCrop = _for_samples(_v1.TenCrop)
ToPILImage = _for_samples(_v1.ToPILImage)
ToTensor = _for_samples(_v1.ToTensor)
TrivialAugmentWide = _for_samples(_v1.TrivialAugmentWide)

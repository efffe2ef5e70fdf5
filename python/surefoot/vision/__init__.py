"""Image data sets, transforms and models, with torchvision's API. Pillow is imported on use."""

from surefoot.vision import datasets as datasets
from surefoot.vision import io as io
from surefoot.vision import models as models
from surefoot.vision import ops as ops
from surefoot.vision import transforms as transforms
from surefoot.vision import tv_tensors as tv_tensors
from surefoot.vision import utils as utils

__version__ = "0.28.0"  # of the torchvision whose API this follows

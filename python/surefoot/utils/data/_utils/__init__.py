"""The path by which PyTorch's users reach the parts of `default_collate`."""

from surefoot.utils.data._utils import collate as collate

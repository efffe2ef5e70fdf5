"""Image data sets, in the directory layout that torchvision uses."""

from surefoot.vision.datasets.cifar import CIFAR10, CIFAR100
from surefoot.vision.datasets.fakedata import FakeData
from surefoot.vision.datasets.folder import DatasetFolder, ImageFolder
from surefoot.vision.datasets.mnist import KMNIST, MNIST, FashionMNIST
from surefoot.vision.datasets.vision import DatasetError, VisionDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "KMNIST",
    "MNIST",
    "DatasetError",
    "DatasetFolder",
    "FakeData",
    "FashionMNIST",
    "ImageFolder",
    "VisionDataset",
]

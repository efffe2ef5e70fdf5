"""Schedules of the learning rate. Call a scheduler's `step` after the optimizer's."""

from surefoot.optim.lr_scheduler._base import LRScheduler
from surefoot.optim.lr_scheduler._base import _LRScheduler as _LRScheduler
from surefoot.optim.lr_scheduler._combined import ChainedScheduler, SequentialLR
from surefoot.optim.lr_scheduler._cosine import CosineAnnealingLR, CosineAnnealingWarmRestarts
from surefoot.optim.lr_scheduler._cyclic import CyclicLR, OneCycleLR
from surefoot.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from surefoot.optim.lr_scheduler._plateau import ReduceLROnPlateau
from surefoot.optim.optimizer import Optimizer as Optimizer

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

"""Optimizers."""

from surefoot.optim.adam import Adam
from surefoot.optim.adamw import AdamW
from surefoot.optim.optimizer import Optimizer
from surefoot.optim.sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]

"""Optimizers and learning-rate schedules.

`foreach`, `fused` and `capturable` are speed hints that cannot change a result: the one
implementation of each optimizer is already fused. `differentiable=True` is not supported.
"""

from surefoot.optim import lr_scheduler, swa_utils
from surefoot.optim._adafactor import Adafactor
from surefoot.optim._muon import Muon
from surefoot.optim.adadelta import Adadelta
from surefoot.optim.adagrad import Adagrad
from surefoot.optim.adam import Adam
from surefoot.optim.adamax import Adamax
from surefoot.optim.adamw import AdamW
from surefoot.optim.asgd import ASGD
from surefoot.optim.lbfgs import LBFGS
from surefoot.optim.nadam import NAdam
from surefoot.optim.optimizer import Optimizer
from surefoot.optim.radam import RAdam
from surefoot.optim.rmsprop import RMSprop
from surefoot.optim.rprop import Rprop
from surefoot.optim.sgd import SGD

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "lr_scheduler",
    "swa_utils",
]

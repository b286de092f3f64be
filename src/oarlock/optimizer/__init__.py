"""Optimizers and learning-rate schedules."""

from oarlock.optimizer import lr
from oarlock.optimizer.adam import Adam, AdamW
from oarlock.optimizer.adam_variants import Adamax, Lamb, NAdam, RAdam
from oarlock.optimizer.adaptive import Adadelta, Adagrad, RMSProp, Rprop
from oarlock.optimizer.base import Optimizer
from oarlock.optimizer.descent import ASGD, SGD, Momentum
from oarlock.optimizer.lbfgs import LBFGS

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Lamb",
    "Momentum",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSProp",
    "Rprop",
    "lr",
]

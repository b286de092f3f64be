"""What `Model` calls as it trains, evaluates and predicts."""

from oarlock.hapi.callbacks.base import Callback
from oarlock.hapi.callbacks.dashboards import VisualDL, WandbCallback
from oarlock.hapi.callbacks.progress import ProgBarLogger
from oarlock.hapi.callbacks.steering import (
    EarlyStopping,
    LRScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
)

__all__ = [
    "Callback",
    "EarlyStopping",
    "LRScheduler",
    "ModelCheckpoint",
    "ProgBarLogger",
    "ReduceLROnPlateau",
    "VisualDL",
    "WandbCallback",
]

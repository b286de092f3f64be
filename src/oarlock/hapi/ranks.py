"""What `Model` needs to know of the other processes of a job."""

from __future__ import annotations

import os

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported
from oarlock.nn.layer import Layer


def count() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM", "1"))


def is_first() -> bool:
    return int(os.environ.get("PADDLE_TRAINER_ID", "0")) == 0


def replicated(network: Layer) -> Layer:
    """What to call so that gradients are averaged over the ranks."""
    if count() > 1:
        raise unsupported("Model", "a job of several processes")
    return network


def joined(tensors: list[Tensor]) -> list[Tensor]:
    """Each tensor with the other ranks' rows, in the order of the ranks."""
    return tensors

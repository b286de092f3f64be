"""The per-channel quantities that the normalisation kernels take and give. All are float64."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from oarlock.foundation.dtypes import Array

# Channels go through the kernels in blocks of this many, and ReLU masks are padded to it.
CHANNEL_BLOCK = 16

# Takes a square root function and then its operands, and is written with operators alone, so that
# it serves for arrays and for a kernel's vectors.
ChannelFormula: TypeAlias = Callable[..., Sequence[Any]]


class Moments(NamedTuple):
    mean: Array
    variance: Array


class ChannelMap(NamedTuple):
    """`(x - center) * gain + shift`. Subtracting first keeps a large mean from costing digits."""

    center: Array
    gain: Array
    shift: Array


class Rectifier(NamedTuple):
    """An activation that passes on what lies between zero and its ceiling, if it has one."""

    ceiling: float | None


RELU, RELU6 = Rectifier(None), Rectifier(6.0)


def mask_bytes(channels: int) -> int:
    """The length of one pixel's ReLU mask: a bit per channel, lowest first."""
    return (channels + CHANNEL_BLOCK - 1) // CHANNEL_BLOCK * (CHANNEL_BLOCK // 8)

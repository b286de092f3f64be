"""Layers that Paddle offers in a fused form."""

from oarlock.incubate.nn import functional
from oarlock.incubate.nn.linear import FusedLinear

__all__ = ["FusedLinear"]

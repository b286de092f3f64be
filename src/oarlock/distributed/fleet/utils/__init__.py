"""Saving memory in training, and averaging gradients by hand."""

from oarlock.distributed.fleet.utils import hybrid_parallel_util
from oarlock.distributed.fleet.utils.recomputing import recompute, recompute_sequential

__all__ = ["recompute", "recompute_sequential"]

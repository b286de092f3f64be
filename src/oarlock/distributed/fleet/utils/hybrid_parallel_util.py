"""Averaging gradients by hand, after a backward under `no_sync`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oarlock.backends.devices import Device, device_of
from oarlock.core.known_values import require_eager
from oarlock.core.node import Leaf
from oarlock.core.tensor import Tensor
from oarlock.distributed.buckets import LARGEST_BUCKET, Slot, fill_buckets
from oarlock.distributed.groups import channel_of
from oarlock.distributed.reducer import Averaging
from oarlock.foundation.errors import wrong_type

__all__ = ["fused_allreduce_gradients"]


def fused_allreduce_gradients(parameter_list: Iterable[Tensor], hcg: Any) -> None:
    """Replace each gradient by the mean of the ranks'. One that a rank lacks counts as zeros."""
    op = "fused_allreduce_gradients"
    require_eager(op)
    leaves: dict[Leaf, Device] = {}
    for parameter in parameter_list:
        if not isinstance(parameter, Tensor):
            raise wrong_type(op, "a list of tensors", type(parameter).__name__)
        if isinstance(parameter._edge, Leaf):
            leaves[parameter._edge] = device_of(parameter._data)
    channel = channel_of(op, None if hcg is None else hcg.get_data_parallel_group())
    if channel.size > 1:
        slots = [
            Slot(f"parameter {index}", leaf, tuple(range(len(leaf.shape))), device)
            for index, (leaf, device) in enumerate(leaves.items())
        ]
        Averaging(channel, fill_buckets(slots, LARGEST_BUCKET, LARGEST_BUCKET), op).finish()

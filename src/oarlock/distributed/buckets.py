"""Gradients laid end to end, so that many travel in one message."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.devices import Device
from oarlock.backends.mpi.channel import Channel
from oarlock.backends.mpi.transfers import Transfer
from oarlock.backends.shared.strides import outermost_first
from oarlock.core.accumulation import rewrite_gradient
from oarlock.core.node import Leaf
from oarlock.core.registry import OPS
from oarlock.core.transfer import array_on
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType

# Bytes. A larger bucket falls out of the cache while it is summed, and gains nothing.
LARGEST_BUCKET = 4 * 2**20


class Slot(NamedTuple):
    """One parameter's gradient."""

    name: str
    leaf: Leaf
    # Its axes from the outermost in memory, which all ranks must agree on.
    order: tuple[int, ...]
    device: Device

    @property
    def size(self) -> int:
        return math.prod(self.leaf.shape)

    @property
    def sum_dtype(self) -> NumpyDType:
        return dtypes.FLOAT32 if self.leaf.dtype in dtypes.HALF else self.leaf.dtype

    def has_gradient(self) -> bool:
        return self.leaf.grad is not None or self.leaf.is_zero


def memory_order(x: Array) -> tuple[int, ...]:
    return outermost_first(x.strides)[0]


def _in_dtype(x: Array, dtype: NumpyDType) -> Array:
    return x if x.dtype == dtype else OPS["cast"].launch(x, dtype)


class Bucket:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots
        self._size = sum(slot.size for slot in slots)
        layout = [(slot.name, slot.leaf.shape, str(slot.leaf.dtype), slot.order) for slot in slots]
        checksum = zlib.crc32(repr(layout).encode())
        self._label = f"{len(slots)} gradients from {slots[0].name[-30:]} ({checksum:x})"

    def start_average(self, channel: Channel, caller: str) -> Transfer:
        """Average a copy of the gradients as they are now. One that is missing counts as zeros."""
        on_gpu = self.slots[0].device is Device.GPU
        flat = self._shares_from_gpu(channel.size) if on_gpu else self._shares(channel.size)
        return channel.sum_in_place(f"{caller} of {self._label}", flat)

    def _shares(self, ranks: int) -> Array:
        flat = empty((self._size,), self.slots[0].sum_dtype)
        for slot, view in zip(self.slots, self._views(flat), strict=True):
            if (grad := slot.leaf.grad) is None:
                view.fill(0)
            else:
                # Scaled on the way in, which saves a pass and cannot overflow.
                np.multiply(grad._data, 1 / ranks, out=view, dtype=flat.dtype)
        return flat

    def _shares_from_gpu(self, ranks: int) -> Array:
        """Gathered on the GPU, so that one copy brings them to pinned memory."""
        dtype = self.slots[0].sum_dtype
        with devices.using(Device.GPU):
            flat = OPS["full"].launch((self._size,), 0, dtype)
        for slot, view in zip(self.slots, self._views(flat), strict=True):
            if (grad := slot.leaf.grad) is not None:
                OPS["write_view"].launch(view, _in_dtype(grad._data, dtype), ())
        return devices.gpu().pinned_copy(OPS["multiply"].launch(flat, np.array(1 / ranks, dtype)))

    def deliver(self, averages: Array, chosen: Sequence[bool]) -> None:
        if self.slots[0].device is Device.GPU:
            gpu = devices.gpu()
            with gpu.lending(averages if gpu.is_pinned(averages) else None):
                averages = array_on("DataParallel", averages, Device.GPU)
        for slot, view, is_chosen in zip(self.slots, self._views(averages), chosen, strict=True):
            if is_chosen:
                rewrite_gradient(slot.leaf, _in_dtype(view, slot.leaf.dtype))

    def _views(self, flat: Array) -> Iterator[Array]:
        start = 0
        for slot in self.slots:
            dense = flat[start : (start := start + slot.size)]
            dense = dense.reshape([slot.leaf.shape[axis] for axis in slot.order])
            yield dense.transpose([slot.order.index(axis) for axis in range(dense.ndim)])


def fill_buckets(slots: Sequence[Slot], first_bytes: float, other_bytes: float) -> list[Bucket]:
    """Buckets from the last slots to the first, which is roughly the order of backward.

    The first slots get a small bucket: it is sent when backward ends, and overlaps with nothing.
    """
    runs: list[list[Slot]] = []
    latest: dict[tuple[NumpyDType, Device], tuple[list[Slot], float]] = {}
    for slot in slots:
        run, room = latest.get((slot.sum_dtype, slot.device), ([], first_bytes))
        size = slot.size * slot.sum_dtype.itemsize
        if run and size > room:
            run, room = [], other_bytes
        if not run:
            runs.append(run)
        run.append(slot)
        latest[slot.sum_dtype, slot.device] = run, room - size
    return [Bucket(run) for run in reversed(runs)]

"""One direction of one recurrent layer, as the ops call it. `ops/recurrence.py` has the terms."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import recurrence as native
from oarlock.backends.cpu.reference import recurrence as reference
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, INT64, Array


def _is_native(sequence: Array, projection: Array | None) -> bool:
    return sequence.dtype == FLOAT32 and sequence.size > 0 and projection is None


def _dense(*arrays: Array | None) -> list[Any]:
    return [None if x is None else row_major(x) for x in arrays]


def _all_lengths(lengths: Array | None, sequence: Array) -> Array:
    steps, batch, _ = sequence.shape
    return np.full(batch, steps, INT64) if lengths is None else np.asarray(lengths, INT64, "C")


@widening_halves
def recur(*arguments: Any) -> tuple[Array | None, ...]:
    inputs, hidden, cell, weight, bias, projection, lengths, kind, reverse = arguments
    if not _is_native(inputs, projection):
        return reference.recur(*arguments)
    layer = native.Layer(kind, row_major(weight), _all_lengths(lengths, inputs), reverse)
    return native.recur(layer, *_dense(inputs, hidden, cell, bias))


@widening_halves
def recur_grad(*arguments: Any) -> tuple[Array | None, ...]:
    *saved, weight, projection, lengths, on_outputs, on_hidden, on_cell, kind, reverse = arguments
    if not _is_native(saved[0], projection):
        return reference.recur_grad(*arguments)
    layer = native.Layer(kind, row_major(weight), _all_lengths(lengths, saved[0]), reverse)
    return *native.recur_grad(layer, *_dense(*saved, on_outputs, on_hidden, on_cell)), None

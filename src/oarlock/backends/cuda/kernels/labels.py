"""Ops on class labels. A stray label is reported through `faults`, and counts as ignored."""

from __future__ import annotations

import functools
import math
from typing import Any

from oarlock.backends.cuda import copies, rows
from oarlock.backends.cuda.dense import dense
from oarlock.backends.cuda.runtime import faults, memory
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import INT64, Array
from oarlock.foundation.errors import stray_index

_THREADS = 256

_LABELS = (
    faults.SOURCE
    + r"""
// The label, or -1 if it stands for no class.
__device__ inline int64 class_of(
    int64 label, int64 classes, bool may_ignore, int64 ignored, int64* faults, int site
) {
    if (may_ignore && label == ignored) return -1;
    if (label >= 0 && label < classes) return label;
    report(faults, site, label, classes);
    return -1;
}
"""
)

_MOVE = r"""
extern "C" __global__ void move_labelled(
    Item* scores, Item* picked, bool takes,
    const int64* labels, bool may_ignore, int64 ignored, int64* faults, int site,
    int64 rows, int64 classes
) {
    int64 row = (int64)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int64 label = class_of(labels[row], classes, may_ignore, ignored, faults, site);
    if (takes) picked[row] = label < 0 ? Item{} : scores[row * classes + label];
    else if (label >= 0) scores[row * classes + label] = picked[row];
}
"""

_CROSS_ENTROPY = (
    _LABELS
    + r"""
extern "C" __global__ void cross_entropy(
    const T* x, T* losses, Wide* wide_losses, Wide* slope, double weight,
    const int64* labels, bool may_ignore, int64 ignored, int64* faults, int site,
    int64 rows, int64 classes
) {
    Row row(rows, classes);
    x += row.start;
    int64 label = -1;
    if (row.exists) label = class_of(labels[row.index], classes, may_ignore, ignored, faults, site);
    Exponentials sums;
    FOR_PACKS(at, row) sums.add(load(x + at));
    sums.merge();
    if (row.is_first_thread) {
        Wide loss = label < 0 ? (Wide)0 : logarithm(sums.total) - ((Wide)x[label] - sums.peak);
        if (losses) losses[row.index] = T(loss);
        else wide_losses[row.index] = loss;
    }
    Wide inverse = 1 / sums.total;
    FOR_PACKS(at, row) {
        Pack pack = load(x + at);
        Vector<Wide, N> out;
        FOR_LANES(lane) {
            Wide chance = exponential((Wide)pack.at[lane] - sums.peak) * inverse;
            out.at[lane] = label < 0 ? (Wide)0 : (chance - (at + lane == label)) * (Wide)weight;
        }
        store(slope + row.start + at, out);
    }
}
"""
)


def _label_arguments(op: str, label: Array, ignore_index: int | None) -> tuple[Any, ...]:
    also = "" if ignore_index is None else f" or equal to ignore_index, {ignore_index}"
    watch = faults.watch(stray_index, op, "labels in [0, {limit})" + also)
    labels = dense(label if label.dtype == INT64 else copies.cast(label, INT64))
    return labels, ignore_index is not None, ignore_index or 0, *watch


@functools.cache
def _move_kernel(itemsize: int) -> Kernel:
    return Kernel(f"typedef Vector<uint8, {itemsize}> Item;\n{_LABELS}{_MOVE}")


def _move(scores: Array, picked: Array, takes: bool, *labels: Any) -> None:
    sizes = picked.size, scores.shape[-1]
    blocks = -(-picked.size // _THREADS)
    _move_kernel(scores.itemsize)(blocks, _THREADS, scores, picked, takes, *labels, *sizes)


@kernel_for("take_labelled")
def take_labelled(
    x: Array, label: Array, axis: int, ignore_index: int | None, caller: str
) -> Array:
    out = memory.empty(label.shape, x.dtype)
    _move(rows.to_rows(x, axis), out, True, *_label_arguments(caller, label, ignore_index))
    return out


@kernel_for("put_labelled")
def put_labelled(
    value: Array, label: Array, shape: Shape, axis: int, ignore_index: int | None, caller: str
) -> Array:
    out = copies.zeros((*shape[:axis], *shape[axis + 1 :], shape[axis]), value.dtype)
    _move(out, dense(value), False, *_label_arguments(caller, label, ignore_index))
    return rows.from_rows(out, axis)


@kernel_for("cross_entropy")
def cross_entropy(
    logits: Array, label: Array, axis: int, ignore_index: int | None, averaged: bool
) -> tuple[Array, Array]:
    x, count = rows.to_rows(logits, axis), math.prod(label.shape)
    wide = computed_as(x.dtype)
    slope = memory.empty(x.shape, wide)
    losses = memory.empty((count,), wide) if averaged else memory.empty(label.shape, x.dtype)
    outputs = (None, losses, slope, 1 / max(count, 1)) if averaged else (losses, None, slope, 1)
    labels = _label_arguments("cross_entropy", label, ignore_index)
    rows.launch(_CROSS_ENTROPY, x.dtype, x.shape, x, *outputs, *labels)
    return rows.sums(losses, x.dtype, count) if averaged else losses, rows.from_rows(slope, axis)

"""Reading at positions that arrays give."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import cupy
import numpy as np

from oarlock.backends.cuda.runtime import faults, replay
from oarlock.backends.cuda.runtime.addressing import (
    Indices,
    empty_by,
    index_parameters,
    locating,
    report_strays,
)
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, replaced, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BOOL, INT64, Array
from oarlock.foundation.errors import out_of_range, stray_index


@functools.cache
def _gathering(count: int) -> Walk:
    return Walk(
        "gather",
        f"Pack<B>& out, const Pack<B>& x, {index_parameters(count)}",
        locating(count) + "if (is_inside) out = beyond(x, offset); else out = {};",
    )


def leading_indices(op: str, x: Array, arrays: Sequence[Array]) -> Indices:
    """As in `x[i, j, ...]`."""
    fault = faults.watch(out_of_range, op, "indices within an axis of size {limit}")
    return Indices(arrays, x.shape[: len(arrays)], steps_of(x)[: len(arrays)], fault, True)


def shape_of(indices: Indices) -> Shape:
    first, *others = (index.shape for index in indices.arrays)
    return np.broadcast_shapes(first, *others) if others else first


def _take_leading(x: Array, indices: Indices) -> Array:
    """Zeros stand for what is out of range."""
    count, picks = len(indices.arrays), shape_of(indices)
    rest = steps_of(x)[count:]
    places = (max(map(abs, indices.steps)),) * len(picks)
    out = empty_by(places + rest, picks + x.shape[count:], x.dtype)
    if not out.size:
        report_strays(indices)
    source, arguments = Along(x, (0,) * len(picks) + rest), indices.arguments(out.ndim, len(rest))
    _gathering(count)(out.shape, out, source, *arguments, grain=indices.grain)
    return out


def take_along(x: Array, index: Array, axis: int, fault: tuple[Array, int] | None = None) -> Array:
    """`np.take_along_axis`, with zeros for what is out of range."""
    steps, out = steps_of(x), empty(index.shape, x.dtype)
    indices = Indices([index], (x.shape[axis],), (steps[axis],), fault)
    source = Along(x, replaced(steps, axis, 0))
    _gathering(1)(out.shape, out, source, *indices.arguments(out.ndim), grain=indices.grain)
    return out


@kernel_for("take_at")
def take_at(x: Array, indices: Sequence[Array]) -> Array:
    return _take_leading(x, leading_indices("take_at", x, indices))


def row_ids(op: str, table: Array, ids: Array, padding: int | None) -> Indices:
    fault = faults.watch(stray_index, op, "ids in [0, {limit})")
    skipped = padding if padding is not None and 0 <= padding < len(table) else None
    return Indices([ids], table.shape[:1], steps_of(table)[:1], fault, False, skipped)


@kernel_for("embedding")
def embedding(table: Array, ids: Array, padding: int | None) -> Array:
    return _take_leading(table, row_ids("embedding", table, ids, padding))


_gather_tree = Walk(
    "gather_tree",
    "B& path, const B& id, const auto& parent, at last_beam, int64 steps, int64 width, "
    "int64 path_step, int64 id_step, int64 id_beam, int64 parent_step, int64 parent_beam, "
    "int64* faults, int site",
    """
    int64 beam = last_beam;
    for (int64 time = steps - 1; time >= 0; --time) {
        beyond(path, time * path_step) = beyond(id, time * id_step + beam * id_beam);
        if (time == 0) break;
        const int64 own = beyond(parent, time * parent_step + last_beam * parent_beam);
        if (own < 0 || own >= width) report(faults, site, own, width);
        const int64 next = beyond(parent, time * parent_step + beam * parent_beam);
        if (next >= 0 && next < width) beam = next;
    }
    """,
)


@kernel_for("gather_tree")
def gather_tree(ids: Array, parents: Array) -> Array:
    (steps, batch, width), paths = ids.shape, empty(ids.shape, ids.dtype)
    (id_step, id_row, id_beam), (step, row, beam) = steps_of(ids), steps_of(parents)
    rows = Along(paths, (width, 1)), Along(ids, (id_row, 0)), Along(parents, (row, 0))
    moves = batch * width, id_step, id_beam, step, beam
    fault = faults.watch(stray_index, "gather_tree", "parents in [0, {limit})")
    _gather_tree((batch, width), *rows, (0, 1), steps, width, *moves, *fault)
    return paths


_mark_nonzero = Walk(
    "mark_nonzero",
    "bool& out, const T& x",
    "out = is_nonzero(Work<T>(x));",
    """
    template <typename R> __device__ bool is_nonzero(R x) { return x != R(0); }
    template <typename R> __device__ bool is_nonzero(Parts<R> z) { return z.real || z.imag; }
    """,
)


@kernel_for("nonzero")
def nonzero(x: Array) -> Array:
    replay.needs_host()
    if not x.size:
        return empty((0, x.ndim), INT64)
    if x.dtype != BOOL:
        _mark_nonzero(x.shape, marks := empty(x.shape, BOOL), x)
        x = marks
    positions: Array = cupy.argwhere(x)
    return positions

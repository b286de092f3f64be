"""Writing and combining at positions that arrays give.

The writes are sorted by their targets, and one thread combines each run of them in order. So every
dtype works, halves are summed in float32, and results repeat exactly, as atomics' would not.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cupy
import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.kernels.gathers import leading_indices, row_ids, shape_of
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.addressing import (
    Indices,
    index_parameters,
    locating,
    report_strays,
)
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import (
    Along,
    Walk,
    broadcast_steps,
    dense_steps,
    only,
    steps_of,
)
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import BOOL, FLOAT32, HALF, INT32, INT64, Array
from oarlock.foundation.errors import out_of_range

# Blocks of 2**5 writes, and of 2**5 such blocks, and so on, are combined first if they share a
# target. So a very common target does not leave all its work to one thread.
_LEVEL_BITS = 5
_FEWEST_BLOCKS = 4
# The target of a write that counts for nothing.
NOWHERE = "constexpr int64 NOWHERE = 0x7FFFFFFFFFFFFFFF;"

ADD = "a + b"
_MULTIPLY = "a * b"
_MAXIMUM = "a != a || a > b ? a : b"
_MINIMUM = "a != a || a < b ? a : b"


class Writes(NamedTuple):
    """Vectors in the order of the targets. Writes to one target keep their own order."""

    # Offsets in elements.
    targets: Array
    sources: Array
    # Each write's row-major position among the indices.
    numbers: Array


@functools.cache
def _targeting(count: int) -> Walk:
    return Walk(
        "find_targets",
        "K& key, int64& source, at counted, const auto& row, int64 row_step, int64 rows, "
        + index_parameters(count),
        locating(count)
        + """
        source = counted;
        if (has_row) {
            const int64 given = row;
            if (given >= 0 && given < rows) {
                source += given * row_step;
            } else {
                is_inside = false;
                if (has_faults) report(faults, site, given, rows);
            }
        }
        key = is_inside ? offset : sizeof(K) == 4 ? 0x7FFFFFFF : NOWHERE;
        """,
        NOWHERE,
    )


_arrange = Walk(
    "arrange_writes",
    "int64& target, int64& source, const int64& number, const K* keys, const int64* sources",
    """
    target = sizeof(K) == 4 && keys[number] == 0x7FFFFFFF ? NOWHERE : keys[number];
    source = sources[number];
    """,
    NOWHERE,
)


def sorted_writes(
    indices: Indices, source_steps: Shape, rows: tuple[Array, Array] | None = None
) -> Writes:
    """Sources move by `source_steps` with the indices or, given (matrix, its rows), are those."""
    shape = shape_of(indices)
    reach = sum(size * abs(step) for size, step in zip(indices.sizes, indices.steps, strict=True))
    keys, sources = empty(shape, INT32 if reach < 2**31 - 1 else INT64), empty(shape, INT64)
    chosen = (None, 0, 0) if rows is None else (rows[1], steps_of(rows[0])[0], len(rows[0]))
    targeting = _targeting(len(indices.arrays))
    targeting(shape, keys, sources, source_steps, *chosen, *indices.arguments(len(shape)))
    if not keys.size:
        report_strays(indices)
    numbers = cupy.argsort(keys.reshape(-1)) if keys.size > 1 else cupy.zeros(keys.size, INT64)
    writes = Writes(empty(numbers.shape, INT64), empty(numbers.shape, INT64), numbers)
    _arrange(numbers.shape, *writes, keys, sources)
    return writes


_combine = Walk(
    "combine_runs",
    "at slot, at place, Pack<T>& x, const Pack<T>& value, const int64* targets, "
    "const int64* sources, const int64* numbers, const T* weights, auto* partials, "
    "int64 count, int64 width, int level, int known_levels",
    """
    typedef Vector<Work<T>, N> Totals;
    // At level 0 a thread serves the run that starts at its place, and above that one block.
    const int64 begin = place << LEVEL_BITS * level, target = targets[begin];
    const int64 end = level ? begin + (1LL << LEVEL_BITS * level) : count;
    if (target == NOWHERE) return;
    if (level ? targets[end - 1] != target : begin > 0 && targets[begin - 1] == target) return;
    auto partial = [&](int of_level, int64 write) -> Totals& {
        int64 block = write >> LEVEL_BITS * of_level;
        for (int lower = 1; lower < of_level; ++lower) block += count >> LEVEL_BITS * lower;
        return *(Totals*)((Work<T>*)partials + (block - place) * width + slot);
    };
    Totals totals = {};
    if (level == 0) {
        const Vector<T, N> old = beyond(x, target);
        for (int k = 0; k < N; ++k) totals.at[k] = old.at[k];
    }
    for (int64 write = begin; write < end && targets[write] == target;) {
        int leap = known_levels;
        for (; leap > 0; --leap) {
            const int64 span = 1LL << LEVEL_BITS * leap, last = write + span - 1;
            if ((write & (span - 1)) == 0 && last < end && targets[last] == target) break;
        }
        Totals next;
        if (leap > 0) {
            next = partial(leap, write);
        } else {
            const Vector<T, N> given = beyond(value, sources[write]);
            for (int k = 0; k < N; ++k) next.at[k] = given.at[k];
            if constexpr (has_weights) {
                const Work<T> weight = weights[numbers[write]];
                for (int k = 0; k < N; ++k) next.at[k] = next.at[k] * weight;
            }
        }
        for (int k = 0; k < N; ++k) {
            const Work<T> a = totals.at[k], b = next.at[k];
            totals.at[k] = level && write == begin ? b : Work<T>(COMBINED);
        }
        write += 1LL << LEVEL_BITS * leap;
    }
    if (level) {
        partial(level, begin) = totals;
    } else {
        Vector<T, N> result;
        for (int k = 0; k < N; ++k) result.at[k] = T(totals.at[k]);
        beyond(x, target) = result;
    }
    """,
    f"{NOWHERE} constexpr int LEVEL_BITS = {_LEVEL_BITS};",
)


def combine_runs(
    combined: str,
    x: Array,
    value: Array,
    rest: int,
    writes: Writes,
    weights: Array | None = None,
) -> None:
    """Update `x` by the C expression `combined`. Each write covers its last `rest` axes.

    `weights`, if any, are row-major, with a factor for each write.
    """
    count, split = len(writes.targets), x.ndim - rest
    sizes, steps = x.shape[split:], steps_of(x)[split:]
    value_steps = broadcast_steps(value, max(value.ndim, rest))
    value_split = len(value_steps) - rest
    # Partial totals have their axes in the order of those of `x`.
    order = sorted(range(rest), key=lambda axis: -abs(steps[axis]))
    dense, width = dense_steps(tuple(sizes[axis] for axis in order)), math.prod(sizes)
    slots = (width, *(dense[order.index(axis)] for axis in range(rest)))
    blocks = [count]
    while blocks[-1] >> _LEVEL_BITS >= _FEWEST_BLOCKS:
        blocks.append(blocks[-1] >> _LEVEL_BITS)
    partials = empty((sum(blocks[1:]) * width,), FLOAT32 if x.dtype in HALF else x.dtype)
    arrays = Along(x, (0, *steps)), Along(value, (0, *value_steps[value_split:]))
    grain = math.gcd(*steps_of(x)[:split], *value_steps[:value_split])
    for known_levels, level in enumerate((*range(1, len(blocks)), 0)):
        _combine(
            (blocks[level], *sizes),
            *(slots, only(0, rest + 1), *arrays, *writes, weights, partials),
            *(count, width, level, known_levels),
            grain=grain,
            COMBINED=f"({combined})",
        )


def _writes_of(x: Array, indices: Indices, value: Array) -> tuple[Array, int, Writes]:
    """The value, safe from the writes; how many axes each one covers; and the writes."""
    if cupy.may_share_memory(x, value):
        value = copies.clone(value)
    rest, picked = x.ndim - len(indices.arrays), len(shape_of(indices))
    return value, rest, sorted_writes(indices, broadcast_steps(value, picked + rest)[:picked])


def scatter(combined: str, x: Array, indices: Indices, value: Array) -> Array:
    """`ufunc.at` over the leading axes of `x`."""
    combine_runs(combined, x, *_writes_of(x, indices, value))
    return x


@kernel_for("add_at")
def add_at(x: Array, indices: Sequence[Array], value: Array) -> Array:
    return scatter(ADD, x, leading_indices("add_at", x, indices), value)


@kernel_for("multiply_at")
def multiply_at(x: Array, indices: Sequence[Array], value: Array) -> Array:
    x = copies.clone(x)
    return scatter(_MULTIPLY, x, leading_indices("multiply_at", x, indices), value)


@kernel_for("extreme_at")
def extreme_at(x: Array, indices: Sequence[Array], value: Array, largest: bool) -> Array:
    x, (op, combined) = (
        copies.clone(x),
        ("maximum_at", _MAXIMUM) if largest else ("minimum_at", _MINIMUM),
    )
    return scatter(combined, x, leading_indices(op, x, indices), value)


@kernel_for("embedding_grad")
def embedding_grad(upstream: Array, ids: Array, rows: int, padding: int | None) -> Array:
    totals = cupy.zeros((rows, upstream.shape[-1]), upstream.dtype)
    return scatter(ADD, totals, row_ids("embedding_grad", totals, ids, padding), upstream)


_IS_LAST = """
    const int64 target = targets[place];
    const bool is_last = target != NOWHERE && (place + 1 == count || targets[place + 1] != target);
"""
_put = Walk(
    "put_last",
    "at slot, at place, Pack<B>& x, const Pack<B>& value, const int64* targets, "
    "const int64* sources, int64 count",
    _IS_LAST + "if (is_last) beyond(x, target) = beyond(value, sources[place]);",
    NOWHERE,
)


@kernel_for("put_at")
def put_at(x: Array, indices: Sequence[Array], value: Array) -> Array:
    picks = leading_indices("put_at", x, indices)
    value, rest, (targets, sources, _) = _writes_of(x, picks, value)
    steps, picked = steps_of(x)[len(indices) :], len(shape_of(picks))
    value_steps = broadcast_steps(value, picked + rest)
    _put(
        (len(targets), *x.shape[len(indices) :]),
        *((max(picks.steps, key=abs), *steps), only(0, rest + 1)),
        *(Along(x, (0, *steps)), Along(value, (0, *value_steps[picked:]))),
        *(targets, sources, len(targets)),
        grain=math.gcd(picks.grain, *value_steps[:picked]),
    )
    return x


_mark_last = Walk(
    "mark_last",
    "at place, bool* survived, const int64* targets, const int64* numbers, int64 count",
    _IS_LAST + "survived[numbers[place]] = is_last;",
    NOWHERE,
)


@kernel_for("last_writes")
def last_writes(indices: Sequence[Array], shape: Shape) -> Array:
    sizes, picks = shape[: len(indices)], np.broadcast_shapes(*(x.shape for x in indices))
    fault = faults.watch(out_of_range, "last_writes", "indices within an axis of size {limit}")
    places = Indices(indices, sizes, dense_steps(sizes), fault, True)
    targets, _, numbers = sorted_writes(places, (0,) * len(picks))
    survived = empty(picks + (1,) * (len(shape) - len(indices)), BOOL)
    _mark_last(targets.shape, (1,), survived, targets, numbers, len(targets))
    return survived

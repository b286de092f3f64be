"""Ranking and searching. NaN counts as the largest value, and equal elements keep their order."""

from __future__ import annotations

import cupy

from oarlock.backends.cuda.kernels.gathers import take_along
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, dense_steps, only, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import EXACT, INT32, INT64, Array
from oarlock.foundation.errors import invalid

# So many leaders fit a thread's registers. More are found by sorting.
_MOST_LEADERS = 8
# Each pass of that search keeps one element in so many.
_THINNING = 32

# Integers in the order of the values, as wide as those or as an int.
_RANKS = r"""
template <typename I>
__device__ inline int64 rank_of(I x) { return x; }
__device__ inline int64 rank_of(float x) {
    const int bits = __float_as_int(x), size = bits & 0x7FFFFFFF;
    return x != x ? 0x7FFFFFFF : bits < 0 ? -size : size;
}
__device__ inline int64 rank_of(double x) {
    const int64 bits = __double_as_longlong(x), size = bits & 0x7FFFFFFFFFFFFFFF;
    return x != x ? 0x7FFFFFFFFFFFFFFF : bits < 0 ? -size : size;
}
"""

_sort_keys = Walk(
    "sort_keys",
    "auto& key, const T& x, at line, int descending",
    """
    const int64 rank = rank_of(Work<T>(x));
    key = (line << 32) + (descending ? ~rank : rank);
    """,
    _RANKS,
)
_within_lines = Walk(
    "within_lines", "int64& out, const int64& order, at start", "out = order - start;"
)


def _sorted_positions(x: Array, count: int, descending: bool) -> Array:
    """Along the last axis."""
    lines, length = dense_steps(x.shape[:-1]), x.shape[-1]
    # With each line's number above its ranks, one radix sort serves them all.
    is_joined = x.itemsize <= 4 and x.size < length << 31
    keys = empty(x.shape, INT32 if is_joined and x.size == length else INT64)
    if not is_joined:
        lines = (0,) * len(lines)
    _sort_keys(x.shape, keys, x, (*lines, 0), descending)
    order = cupy.argsort(keys.reshape(-1)).reshape(x.shape) if is_joined else cupy.argsort(keys, -1)
    out = empty((*x.shape[:-1], count), INT64)
    _within_lines(out.shape, out, order[..., :count], (*(n * length for n in lines), 0))
    return out


_leaders = Walk(
    "leaders",
    "const T& x, const int64& given_place, int64& key_out, int64& place_out, at lane, "
    "int64 lanes, int64 length, int64 step, int count, int descending, int nan_leads",
    """
    constexpr int64 LAST = 0x7FFFFFFFFFFFFFFF;
    int64 keys[MOST], places[MOST];
    for (int k = 0; k < MOST; ++k) keys[k] = places[k] = LAST;
    for (int64 ahead = 0; lane + ahead < length; ahead += lanes) {
        const Work<T> value = beyond(x, ahead * step);
        int64 key = rank_of(value), place = lane + ahead;
        if (has_given_place) place = beyond(given_place, ahead);
        else if (nan_leads && value != value) key = ~LAST;
        else if (descending) key = ~key;
        if (key > keys[MOST - 1]) continue;
        #pragma unroll
        for (int k = 0; k < MOST; ++k) {
            if (key < keys[k] || (key == keys[k] && place < places[k])) {
                const int64 old_key = keys[k], old_place = places[k];
                keys[k] = key, places[k] = place;
                key = old_key, place = old_place;
            }
        }
    }
    #pragma unroll
    for (int k = 0; k < MOST; ++k) {
        if (k < count) beyond(key_out, k) = keys[k], beyond(place_out, k) = places[k];
    }
    """,
    _RANKS,
)


def _leading(x: Array, count: int, descending: bool, nan_leads: bool = False) -> Array:
    """Along the last axis. Each lane keeps the best of its elements, until one lane is left."""
    lines, places, lanes = x.shape[:-1], None, 0
    while lanes != 1:
        length = x.shape[-1]
        lanes = -(-length // (_THINNING * count))
        keys, kept = (empty((*lines, lanes * count), INT64) for _ in range(2))
        written = (*steps_of(keys)[:-1], count)
        _leaders(
            (*lines, lanes),
            Along(x, steps_of(x)),
            None if places is None else Along(places, steps_of(places)),
            *(Along(keys, written), Along(kept, written), only(len(lines), x.ndim)),
            *(lanes, length, steps_of(x)[-1], count, descending, nan_leads),
            MOST=1 if count == 1 else _MOST_LEADERS,
        )
        x, places = keys, kept
    return kept


@kernel_for("leading_positions")
def leading_positions(x: Array, axis: int, count: int, descending: bool) -> Array:
    x = x.swapaxes(axis, -1)
    if not count or not x.size:
        return empty((*x.shape[:-1], count), INT64).swapaxes(axis, -1)
    find = _leading if count <= _MOST_LEADERS else _sorted_positions
    return find(x, count, descending).swapaxes(axis, -1)


@kernel_for("argsort")
def argsort(x: Array, axis: int, descending: bool) -> Array:
    return leading_positions(x, axis, x.shape[axis], descending)


@kernel_for("arg_extreme")
def arg_extreme(x: Array, axis: int, largest: bool) -> Array:
    lines = x.transpose([*range(axis), *range(axis + 1, x.ndim), axis])
    return _leading(lines, 1, largest, nan_leads=True).reshape(lines.shape[:-1])


@kernel_for("ranked")
def ranked(x: Array, ranks: Array) -> Array:
    axis, fault = x.ndim - 1, faults.watch(invalid, "ranked", "ranks below {limit}")
    return take_along(x, take_along(argsort(x, axis, False), ranks, axis, fault), axis)


_search = Walk(
    "search_sorted",
    "int64& out, const S& first, const T& given, int64 length, int64 step, int right",
    """
    auto is_before = [](COMPARED a, COMPARED b) { return !(a >= b) && a == a; };
    const COMPARED value = Work<T>(given);
    int64 low = 0;
    for (int64 high = length; low < high;) {
        const int64 middle = (low + high) / 2;
        const COMPARED passed = Work<S>(beyond(first, middle * step));
        if (right ? !is_before(value, passed) : is_before(passed, value)) low = middle + 1;
        else high = middle;
    }
    out = low;
    """,
)


@kernel_for("search_sorted")
def search_sorted(sequence: Array, values: Array, right: bool) -> Array:
    out, (*lines, step) = empty(values.shape, INT64), steps_of(sequence)
    first = Along(sequence, (*lines, 0) if lines else (0,) * values.ndim)
    compared = "int64" if {sequence.dtype, values.dtype} <= EXACT else "double"
    _search(out.shape, out, first, values, sequence.shape[-1], step, right, COMPARED=compared)
    return out


_check_edges = Walk(
    "check_edges",
    "const T& edge, const T& next, int64* faults, int site",
    "if (!(Work<T>(edge) <= Work<T>(next))) report_real(faults, site, Work<T>(next));",
)
_mark_outside = Walk(
    "mark_outside",
    "int64& bin, const T& x, const E& low, const E& high, int64 bins",
    """
    const double value = Work<T>(x);
    if (!(double(Work<E>(low)) <= value && value <= double(Work<E>(high)))) bin = bins;
    """,
)


@kernel_for("bin_numbers")
def bin_numbers(x: Array, edges: Array) -> Array:
    fault = faults.watch(invalid, "histogram", "a finite range, and edges that rise")
    _check_edges((len(edges) - 1,), edges[:-1], edges[1:], *fault)
    bins, nowhere = search_sorted(edges[1:-1], x, True), (0,) * x.ndim
    ends = Along(edges, nowhere), Along(edges[-1:], nowhere)
    _mark_outside(x.shape, bins, x, *ends, len(edges) - 1)
    return bins

"""The forward-backward algorithm for CTC and for transducers.

A block walks one sample's lattice in float64 logarithms, a front at a time.
"""

from __future__ import annotations

import functools

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.kernels.softmax import log_softmax
from oarlock.backends.cuda.runtime import faults
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.prelude import C_TYPES
from oarlock.backends.cuda.runtime.walk import Along, Walk, only
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT64, INT64, Array, NumpyDType
from oarlock.foundation.errors import stray_index

_THREADS = 128
_LOGARITHMS = """
#define NEVER __longlong_as_double(0xFFF0000000000000ULL)
__device__ inline double log_sum(double a, double b) {
    return (a > b ? a : b) + log1p(exp(a == b ? 0.0 : -fabs(a - b)));
}
"""

_check_lengths = Walk(
    "check_lengths",
    "int64& out, const auto& length, int64 limit, int64* faults, int site",
    """
    out = length;
    if (out < 0 || out > limit) report(faults, site, out, limit), out = 0;
    """,
)
_check_labels = Walk(
    "check_labels",
    "int64& out, const auto& label, const int64& count, at place, int64 blank, int64 classes, "
    "int64* faults, int site",
    """
    out = blank;
    if (place >= count) return;
    if (label < 0 || label >= classes || label == blank) report(faults, site, label, classes);
    else out = label;
    """,
)


def _checked_lengths(op: str, of: str, lengths: Array, limit: int) -> Array:
    fault = faults.watch(stray_index, op, f"{of} lengths from 0 to {{limit}}")
    _check_lengths(lengths.shape, out := empty(lengths.shape, INT64), lengths, limit, *fault)
    return out


def _checked_labels(
    op: str, labels: Array, lengths: Array, blank: int, classes: int
) -> tuple[Array, Array]:
    """The labels, with the blank in place of whatever pads them, and their lengths."""
    counts, out = (
        _checked_lengths(op, "label", lengths, labels.shape[1]),
        empty(labels.shape, INT64),
    )
    fault = faults.watch(stray_index, op, f"labels in [0, {{limit}}) other than the blank, {blank}")
    _check_labels(out.shape, out, labels, Along(counts, (1, 0)), (0, 1), blank, classes, *fault)
    return out, counts


# The states are the labels, with a blank before and after each. `slope` arrives as log-softmax.
_CTC = r"""
extern "C" __global__ void ctc(
    T* loss, T* slope, double* lattice, double* fronts, const int64* all_labels, const int64* ends,
    const int64* counts, int64 frames, int64 classes, int64 longest, int64 blank
) {
    const int64 sample = blockIdx.x, batch = gridDim.x, room = 2 * longest + 1;
    const int64 end = ends[sample], states = 2 * counts[sample] + 1;
    const int64* const labels = all_labels + sample * longest;
    double* const passing = lattice + sample * frames * room;
    double* const onward = fronts + sample * 2 * room;
    auto symbol = [&](int64 state) { return state & 1 ? labels[state >> 1] : blank; };
    auto row = [&](int64 frame) { return slope + (frame * batch + sample) * classes; };
    for (int64 frame = 0; frame < end; ++frame) {
        for (int64 state = threadIdx.x; state < states; state += blockDim.x) {
            double reached = state < 2 ? 0 : NEVER;
            if (frame > 0) {
                const double* const last = passing + (frame - 1) * room + state;
                reached = state > 0 ? log_sum(last[0], last[-1]) : last[0];
                if (state > 1 && symbol(state) != symbol(state - 2)) {
                    reached = log_sum(reached, last[-2]);
                }
            }
            passing[frame * room + state] = reached + row(frame)[symbol(state)];
        }
        __syncthreads();
    }
    double likelihood = states == 1 ? 0 : NEVER;
    if (end > 0) {
        const double* const last = passing + (end - 1) * room + states - 1;
        likelihood = states > 1 ? log_sum(last[0], last[-1]) : last[0];
    }
    __syncthreads();
    for (int64 frame = end - 1; frame >= 0; --frame) {
        for (int64 state = threadIdx.x; state < states; state += blockDim.x) {
            double leaving = state >= states - 2 ? 0 : NEVER;
            if (frame < end - 1) {
                const double* const next = onward + (~frame & 1) * room + state;
                leaving = state + 1 < states ? log_sum(next[0], next[1]) : next[0];
                if (state + 2 < states && symbol(state) != symbol(state + 2)) {
                    leaving = log_sum(leaving, next[2]);
                }
            }
            double& share = passing[frame * room + state];
            share = exp(share + leaving - likelihood);
            onward[(frame & 1) * room + state] = leaving + row(frame)[symbol(state)];
        }
        __syncthreads();
    }
    const int64 live = likelihood == NEVER ? 0 : end;
    for (int64 frame = 0; frame < frames; ++frame) {
        for (int64 k = threadIdx.x; k < classes; k += blockDim.x) {
            row(frame)[k] = frame < live ? exp(row(frame)[k]) : 0;
        }
    }
    __syncthreads();
    // One thread to a frame, since states may share a class.
    for (int64 frame = threadIdx.x; frame < live; frame += blockDim.x) {
        for (int64 state = 0; state < states; ++state) {
            row(frame)[symbol(state)] -= (T)passing[frame * room + state];
        }
    }
    if (threadIdx.x == 0) loss[sample] = 0 - likelihood;
}
"""

# The lattices are [batch, frames + 1, places]. Both moves lead to the next anti-diagonal.
_TRANSDUCER = r"""
extern "C" __global__ void transducer(
    T* loss, double* all_arriving, double* all_leaving, const T* log_probs, const int64* all_labels,
    const int64* ends, const int64* counts, int64 frames, int64 places, int64 classes, int64 blank
) {
    const int64 sample = blockIdx.x, end = ends[sample], count = counts[sample];
    const int64* const labels = all_labels + sample * (places - 1);
    const T* const scores = log_probs + sample * frames * places * classes;
    double* const arriving = all_arriving + sample * (frames + 1) * places;
    double* const leaving = all_leaving + sample * (frames + 1) * places;
    auto score = [&](int64 node, int64 symbol) { return (double)scores[node * classes + symbol]; };
    for (int64 front = 0; front <= end + count; ++front) {
        for (int64 place = threadIdx.x; place <= count; place += blockDim.x) {
            int64 frame = front - place, node = frame * places + place;
            if (frame >= 0 && frame <= end) {
                double total = front == 0 ? 0 : NEVER;
                if (frame > 0) total = arriving[node - places] + score(node - places, blank);
                if (place > 0 && frame < end) {
                    total = log_sum(total, arriving[node - 1] + score(node - 1, labels[place - 1]));
                }
                arriving[node] = total;
            }
            frame = end + count - front - place, node = frame * places + place;
            if (frame >= 0 && frame <= end) {
                double total = front == 0 ? 0 : NEVER;
                if (frame < end) total = leaving[node + places] + score(node, blank);
                if (place < count && frame < end) {
                    total = log_sum(total, leaving[node + 1] + score(node, labels[place]));
                }
                leaving[node] = total;
            }
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) loss[sample] = 0 - leaving[0];
}
"""
_transducer_slope = Walk(
    "transducer_slope",
    "T& slope, const T& score, const double& arriving, const double& leaving, "
    "const double& likelihood, const int64& label, const int64& end, const int64& count, "
    "at frame, at place, at symbol, int64 places, int64 blank, double boost",
    """
    slope = 0;
    if (frame >= end || place > count || likelihood == NEVER) return;
    if (symbol == blank) {
        slope = -exp(arriving + score + beyond(leaving, places) - likelihood);
    } else if (place < count && symbol == beyond(label, place)) {
        slope = -(1 + boost) * exp(arriving + score + beyond(leaving, 1) - likelihood);
    }
    """,
    _LOGARITHMS,
)


@functools.cache
def _lattice_kernel(source: str, dtype: NumpyDType) -> Kernel:
    return Kernel(f"typedef {C_TYPES[dtype]} T;{_LOGARITHMS}{source}")


def _ctc_loss(
    logits: Array, labels: Array, input_lengths: Array, label_lengths: Array, blank: int
) -> tuple[Array, Array]:
    (frames, batch, classes), longest = logits.shape, labels.shape[1]
    ends = _checked_lengths("ctc_loss", "input", input_lengths, frames)
    labels, counts = _checked_labels("ctc_loss", labels, label_lengths, blank, classes)
    results = empty((batch,), logits.dtype), copies.row_major(log_softmax(logits, 2))
    scratch = (empty((batch, rows, 2 * longest + 1), FLOAT64) for rows in (frames, 2))
    arguments = *results, *scratch, labels, ends, counts, frames, classes, longest, blank
    _lattice_kernel(_CTC, logits.dtype)(batch, _THREADS, *arguments)
    return results


def _rnnt_loss(
    log_probs: Array,
    labels: Array,
    input_lengths: Array,
    label_lengths: Array,
    blank: int,
    label_boost: float,
) -> tuple[Array, Array]:
    (batch, frames, places, classes), dtype = log_probs.shape, log_probs.dtype
    ends = _checked_lengths("rnnt_loss", "input", input_lengths, frames)
    labels, counts = _checked_labels("rnnt_loss", labels, label_lengths, blank, classes)
    loss, slope, scores = (
        empty((batch,), dtype),
        empty(log_probs.shape, dtype),
        copies.row_major(log_probs),
    )
    arriving, leaving = (empty((batch, frames + 1, places), FLOAT64) for _ in range(2))
    arrays = loss, arriving, leaving, scores, labels, ends, counts
    _lattice_kernel(_TRANSDUCER, dtype)(batch, _THREADS, *arrays, frames, places, classes, blank)
    nodes = (frames + 1) * places
    _transducer_slope(
        slope.shape,
        *(slope, scores, *(Along(x, (nodes, places, 1, 0)) for x in (arriving, leaving))),
        *(Along(leaving, only(0, 4, nodes)), Along(labels, only(0, 4, places - 1))),
        *(Along(x, only(0, 4)) for x in (ends, counts)),
        *(only(1, 4), only(2, 4), only(3, 4), places, blank, label_boost),
    )
    return loss, slope


kernel_for("ctc_loss")(widening_halves(_ctc_loss, copies.cast))
kernel_for("rnnt_loss")(widening_halves(_rnnt_loss, copies.cast))

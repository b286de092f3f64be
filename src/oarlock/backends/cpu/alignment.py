"""The forward-backward algorithm for CTC and for transducers.

Both walk a lattice in float64 logarithms, one front at a time, for the whole batch at once. A move
outside a sample's own lengths scores minus infinity, so the walk needs no other mask.
"""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.reductions import sum_along
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT64, INT64, Array
from oarlock.foundation.errors import stray_index

_NEVER = -np.inf


@widening_halves
def ctc_loss(
    logits: Array, labels: Array, input_lengths: Array, label_lengths: Array, blank: int
) -> tuple[Array, Array]:
    frames, batch, classes = logits.shape
    ends = _checked_lengths("ctc_loss", "input", input_lengths, frames)
    labels, counts = _checked_labels("ctc_loss", labels, label_lengths, blank, classes)
    # The lattice's states are the labels, with a blank before and after each.
    symbols = np.full((batch, 2 * labels.shape[1] + 1), blank, INT64)
    symbols[:, 1::2] = labels
    rows, states = np.arange(batch), np.arange(symbols.shape[1])
    skipping = np.where(symbols[:, 2:] != symbols[:, :-2], 0, _NEVER)
    finishing = np.where(np.abs(states - 2 * counts[:, None] + 0.5) < 1, 0, _NEVER)
    is_live = np.arange(frames)[:, None] < ends

    slope = np.subtract(logits, logits.max(2, keepdims=True), order="C")
    scores = slope[:, rows[:, None], symbols].astype(FLOAT64)
    totals = sum_along(np.exp(slope, slope), 2)
    slope /= totals
    scores = np.where(is_live[..., None], scores - np.log(totals), _NEVER)

    arriving = np.full((frames + 1, *symbols.shape), _NEVER)
    arriving[0, :, 0] = 0
    for frame in range(frames):
        arriving[frame + 1] = _one_move(arriving[frame], skipping) + scores[frame]
    likelihood = np.logaddexp.reduce(arriving[ends, rows] + finishing, 1)

    passing, onward = arriving[1:], np.full(symbols.shape, _NEVER)
    for frame in reversed(range(frames)):
        leaving = _one_move(onward[:, ::-1], skipping[:, ::-1])[:, ::-1]
        leaving = np.where((ends == frame + 1)[:, None], finishing, leaving)
        passing[frame] += leaving
        onward = leaving + scores[frame]

    cells = np.arange(frames * batch).reshape(frames, batch, 1) * classes + symbols
    shares = np.exp(passing - likelihood[:, None]).astype(slope.dtype)
    np.subtract.at(slope.reshape(-1), cells.reshape(-1), shares.reshape(-1))
    slope[~is_live | (likelihood == _NEVER)] = 0
    return (0 - likelihood).astype(slope.dtype), slope


def _one_move(front: Array, skipping: Array) -> Array:
    """What reaches each state by staying, by stepping on, or by skipping a blank."""
    reached = front.copy()
    np.logaddexp(reached[:, 1:], front[:, :-1], reached[:, 1:])
    # Only labels, the odd states, can be skipped to.
    np.logaddexp(reached[:, 3::2], front[:, 1:-2:2] + skipping[:, 1::2], reached[:, 3::2])
    return reached


@widening_halves
def rnnt_loss(
    log_probs: Array,
    labels: Array,
    input_lengths: Array,
    label_lengths: Array,
    blank: int,
    label_boost: float,
) -> tuple[Array, Array]:
    batch, frames, places, classes = log_probs.shape
    ends = _checked_lengths("rnnt_loss", "input", input_lengths, frames)
    labels, counts = _checked_labels("rnnt_loss", labels, label_lengths, blank, classes)
    row, frame, place = np.indices((batch, frames, places), sparse=True)
    label = np.concatenate([labels, np.full((batch, 1), blank)], 1)[:, None]
    is_live, left = frame < ends[:, None, None], counts[:, None, None] - place

    # Both moves lead from one anti-diagonal of the lattice to the next, so those are the fronts.
    fronts, on_front = frames + places, (frame + place, row, place)
    waiting, emitting, arriving, leaving = np.full((4, fronts + 1, batch, places), _NEVER)
    waiting[on_front] = np.where(is_live & (left >= 0), log_probs[..., blank], _NEVER)
    emitting[on_front] = np.where(is_live & (left > 0), log_probs[row, frame, place, label], _NEVER)
    last = ends + counts, np.arange(batch), counts
    arriving[0, :, 0] = leaving[last] = 0
    for front in range(fronts):
        here, ahead = arriving[front], arriving[front + 1]
        np.add(here, waiting[front], ahead)
        np.logaddexp(ahead[:, 1:], here[:, :-1] + emitting[front, :, :-1], ahead[:, 1:])
    for front in reversed(range(fronts)):
        here, ahead = leaving[front], leaving[front + 1]
        waiting[front] += ahead
        emitting[front, :, :-1] += ahead[:, 1:]
        np.logaddexp(here, np.logaddexp(waiting[front], emitting[front]), here)

    likelihood = arriving[last]
    before = arriving[on_front] - likelihood[:, None, None]
    slope = np.zeros(log_probs.shape, log_probs.dtype)
    slope[row, frame, place, label] = -(1 + label_boost) * np.exp(before + emitting[on_front])
    slope[..., blank] = -np.exp(before + waiting[on_front])
    slope[likelihood == _NEVER] = 0
    return (0 - likelihood).astype(slope.dtype), slope


def _checked_lengths(op: str, of: str, lengths: Array, limit: int) -> Array:
    if (is_stranger := (lengths < 0) | (lengths > limit)).any():
        raise stray_index(op, f"{of} lengths from 0 to {limit}", lengths[is_stranger][0])
    return lengths.astype(INT64)


def _checked_labels(
    op: str, labels: Array, lengths: Array, blank: int, classes: int
) -> tuple[Array, Array]:
    """The labels, with the blank in place of whatever pads them, and their lengths."""
    lengths = _checked_lengths(op, "label", lengths, labels.shape[1])
    labels, is_given = labels.astype(INT64), np.arange(labels.shape[1]) < lengths[:, None]
    if (is_stranger := is_given & ((labels < 0) | (labels >= classes) | (labels == blank))).any():
        needs = f"labels in [0, {classes}) other than the blank, {blank}"
        raise stray_index(op, needs, labels[is_stranger][0])
    return np.where(is_given, labels, blank), lengths

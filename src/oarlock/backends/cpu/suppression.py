"""Choosing among overlapping boxes. A box is (left, top, right, bottom).

An `offset` of 1 counts the last pixel of each side, and 0 treats the corners as points.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oarlock.foundation.dtypes import INT32, INT64, Array

# No proposal grows to more than 1000 / 16 times its anchor.
_LOG_OF_MOST_GROWTH = math.log(1000 / 16)


def _with_areas(boxes: Array, offset: int) -> Array:
    """Five rows: the corners and the area."""
    left, top, right, bottom = boxes.T
    areas = (right - left + offset) * (bottom - top + offset)
    return np.stack([left, top, right, bottom, np.where((right < left) | (bottom < top), 0, areas)])


def _overlaps(one: Array, other: Array, offset: int) -> Array:
    """Intersection over union. It is NaN for two boxes that touch and have no area."""
    width = np.minimum(one[2], other[2]) - np.maximum(one[0], other[0])
    height = np.minimum(one[3], other[3]) - np.maximum(one[1], other[1])
    shared = (width + offset) * (height + offset)
    return np.where(np.minimum(width, height) < 0, 0, shared / (one[4] + other[4] - shared))


def _greedy(
    boxes: Array, threshold: float, eta: float, offset: int, limit: int, spare_empty: bool = False
) -> Array:
    """The first `limit` boxes that overlap no earlier survivor by more than the threshold."""
    rest, positions = _with_areas(boxes, offset), np.arange(len(boxes))
    worst = np.zeros(len(boxes), boxes.dtype)
    larger = np.fmax if spare_empty else np.maximum
    kept: list[int] = []
    while positions.size and len(kept) != limit:
        kept.append(positions[0])
        worst = larger(worst[1:], _overlaps(rest[:, 0], rest[:, 1:], offset))
        if eta < 1 and threshold > 0.5:
            threshold *= eta
        alive = np.flatnonzero(worst <= threshold)
        rest, positions, worst = rest.take(alive + 1, 1), positions[alive + 1], worst[alive]
    return np.array(kept, INT64)


def _best(scores: Array, limit: int) -> Array:
    """The positions of the highest scores, in order. A negative limit is none."""
    return np.argsort(-scores, stable=True)[: limit if limit >= 0 else None]


def suppress(boxes: Array, groups: Array | None, threshold: float) -> Array:
    groups = np.zeros(len(boxes), INT64) if groups is None else groups
    survives = np.zeros(len(boxes), bool)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        survives[members[_greedy(boxes[members], threshold, 1, 0, -1, spare_empty=True)]] = True
    return np.flatnonzero(survives).astype(INT64)


def _candidates(
    scores: Array, background: int, least: float, limit: int
) -> Iterator[tuple[int, Array]]:
    """Each class of [classes, boxes] scores that has any above `least`, and its best boxes."""
    passing = scores > least
    for label in np.flatnonzero(passing.any(1)):
        if label != background:
            chosen = np.flatnonzero(passing[label])
            yield int(label), chosen[_best(scores[label, chosen], limit)]


def _joined(parts: Iterable[Sequence[Array]], *empty: Array) -> list[Array]:
    """Each column of `parts` concatenated, in the dtype of its `empty`."""
    columns = zip(empty, *parts, strict=True)
    return [np.concatenate(column, dtype=column[0].dtype) for column in columns]


def _table(label: int, scores: Array, boxes: Array) -> Array:
    return np.column_stack([np.full_like(scores, label), scores, boxes])


def suppress_by_class(
    boxes: Array,
    scores: Array,
    owners: Array | None,
    images: int,
    background: int,
    least_score: float,
    most_candidates: int,
    most_kept: int,
    threshold: float,
    eta: float,
    offset: int,
) -> tuple[Array, Array, Array]:
    empty = np.empty((0, 6), boxes.dtype), np.empty(0, INT32)
    numbers = np.arange(math.prod(boxes.shape[:2])).reshape(boxes.shape[:2])
    results = []
    for image in range(images):
        # Each of these has an axis of classes, and then one of boxes.
        if owners is None:
            its_scores = scores[image]
            its_boxes = np.broadcast_to(boxes[image], (*its_scores.shape, 4))
            its_numbers = np.broadcast_to(numbers[image], its_scores.shape)
        else:
            its_scores, its_boxes, its_numbers = (
                array[owners == image].swapaxes(0, 1) for array in (scores, boxes, numbers)
            )
        found = []
        for label, chosen in _candidates(its_scores, background, least_score, most_candidates):
            kept = chosen[_greedy(its_boxes[label, chosen], threshold, eta, offset, most_kept)]
            at = label, kept if owners is None else np.sort(kept)
            found.append((_table(label, its_scores[at], its_boxes[at]), its_numbers[at]))
        table, index = _joined(found, *empty)
        best = np.sort(_best(table[:, 1], most_kept))
        results.append((table[best], index[best]))
    return _batched(results, empty)


def decay_by_class(
    boxes: Array,
    scores: Array,
    background: int,
    least_score: float,
    most_candidates: int,
    most_kept: int,
    least_decayed: float,
    sigma: float | None,
    offset: int,
) -> tuple[Array, Array, Array]:
    empty = np.empty((0, 6), boxes.dtype), np.empty(0, INT32)
    results = []
    for image, (its_boxes, its_scores) in enumerate(zip(boxes, scores, strict=True)):
        found = []
        for label, chosen in _candidates(its_scores, background, least_score, most_candidates):
            decayed = its_scores[label, chosen] * _decays(its_boxes[chosen], sigma, offset)
            passing = decayed > least_decayed
            table = _table(label, decayed[passing], its_boxes[chosen[passing]])
            found.append((table, image * len(its_boxes) + chosen[passing]))
        table, index = _joined(found, *empty)
        best = _best(table[:, 1], most_kept)
        results.append((table[best], index[best]))
    return _batched(results, empty)


def _decays(boxes: Array, sigma: float | None, offset: int) -> Array:
    """What each box's score shrinks by. A better box counts less if it is itself overlapped."""
    corners = _with_areas(boxes, offset)
    decays, worst = np.ones_like(corners[0]), np.zeros_like(corners[0])
    rows = 128  # A block at a time keeps the memory linear.
    for start in range(0, len(boxes), rows):
        block, so_far = slice(start, start + rows), slice(start + rows)
        overlaps = _overlaps(corners[:, block, None], corners[:, None, so_far], offset)
        overlaps = np.tril(np.nan_to_num(overlaps), start - 1)
        worst[block] = overlaps.max(1)
        if sigma is None:
            factors = (1 - overlaps) / (1 - worst[so_far])
        else:
            factors = np.exp((worst[so_far] ** 2 - overlaps**2) * sigma)
        decays[block] = np.fmin.reduce(factors, 1, initial=1)
    return np.asarray(decays)


def propose_boxes(
    scores: Array,
    deltas: Array,
    image_sizes: Array,
    anchors: Array,
    variances: Array,
    most_candidates: int,
    most_kept: int,
    threshold: float,
    eta: float,
    least_size: float,
    offset: int,
) -> tuple[Array, Array, Array]:
    results = []
    for its_scores, its_deltas, (height, width) in zip(scores, deltas, image_sizes, strict=True):
        best = _best(its_scores, most_candidates)
        sizes = anchors[best, 2:] - anchors[best, :2] + offset
        shifts = its_deltas[best] * variances[best]
        centres = shifts[:, :2] * sizes + (anchors[best, :2] + sizes / 2)
        sizes = sizes * np.exp(np.minimum(shifts[:, 2:], _LOG_OF_MOST_GROWTH))
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2 - offset])
        boxes = np.minimum(boxes, np.array([width, height] * 2) - offset).clip(0)
        large = (boxes[:, 2:] - boxes[:, :2] + offset >= max(least_size, 1)).all(1)
        boxes, its_scores = boxes[large], its_scores[best[large]]
        if not len(boxes):  # The layers that follow expect a proposal for every image.
            boxes, its_scores = np.zeros((1, 4), boxes.dtype), np.zeros(1, boxes.dtype)
        elif threshold > 0:
            kept = _greedy(boxes, threshold, eta, offset, most_kept)
            boxes, its_scores = boxes[kept], its_scores[kept]
        results.append((boxes, its_scores))
    return _batched(results, (np.empty((0, 4), scores.dtype), np.empty(0, scores.dtype)))


def _batched(
    results: Sequence[tuple[Array, Array]], empty: tuple[Array, Array]
) -> tuple[Array, Array, Array]:
    """All the images' rows, a column with a number for each row, and each image's count."""
    rows, numbers = _joined(results, *empty)
    return rows, numbers[:, None], np.array([len(part) for part, _ in results], INT32)

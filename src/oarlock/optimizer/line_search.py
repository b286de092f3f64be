"""A search along a line for a point that meets the strong Wolfe conditions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from oarlock.core.tensor import Tensor

# The loss must fall by this share of what the slope promises, and the slope flatten to this share.
_DECREASE, _CURVATURE = 1e-4, 0.9
_MOST_TRIES = 25


class Point(NamedTuple):
    """What is known at one distance along the line."""

    distance: float
    loss: float
    slope: float
    gradient: Tensor


def strong_wolfe(
    probe: Callable[[float], Point], start: Point, first_distance: float, resolution: float
) -> Point:
    """Go further until an interval must hold such a point, then narrow it to `resolution`."""

    def is_too_high(point: Point) -> bool:
        # Negated, so that a loss of NaN counts as too high.
        return not point.loss <= start.loss + _DECREASE * point.distance * start.slope

    def is_flat(point: Point) -> bool:
        return abs(point.slope) <= -_CURVATURE * start.slope

    previous, point = start, probe(first_distance)
    for tries in range(_MOST_TRIES):
        if is_too_high(point) or (tries > 1 and point.loss >= previous.loss):
            break
        if is_flat(point):
            return point
        if point.slope >= 0:
            break
        nearest = point.distance + 0.01 * (point.distance - previous.distance)
        previous, point = (
            point,
            probe(_cubic_minimum(previous, point, nearest, 10 * point.distance)),
        )
    else:
        return _by_loss(start, point)[0]

    low, high = _by_loss(previous, point)
    was_near_an_end = False
    for _ in range(tries, _MOST_TRIES):
        left, right = sorted((low.distance, high.distance))
        if right - left <= resolution:
            break
        distance, margin = _cubic_minimum(low, high, left, right), 0.1 * (right - left)
        inner = min(max(distance, left + margin), right - margin)
        # A point near an end barely narrows the interval, so two in a row are not allowed.
        if was_near_an_end or not left < distance < right:
            distance = inner
        was_near_an_end = distance != inner
        point = probe(distance)
        if is_too_high(point) or point.loss >= low.loss:
            low, high = _by_loss(low, point)
        elif is_flat(point):
            return point
        else:
            has_overshot = point.slope * (high.distance - low.distance) >= 0
            low, high = point, low if has_overshot else high
    return low


def _by_loss(first: Point, second: Point) -> tuple[Point, Point]:
    return (second, first) if second.loss < first.loss else (first, second)


def _cubic_minimum(first: Point, second: Point, lowest: float, highest: float) -> float:
    """Where the cubic through two points has its minimum, within bounds; or else their middle."""
    a, b = (first, second) if first.distance <= second.distance else (second, first)
    width = b.distance - a.distance
    try:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        root = math.sqrt(bend * bend - a.slope * b.slope)
        minimum = b.distance - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        minimum = math.nan
    return (lowest + highest) / 2 if math.isnan(minimum) else min(max(minimum, lowest), highest)

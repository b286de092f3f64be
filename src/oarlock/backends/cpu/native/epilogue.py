"""The last steps of a convolution, taken while its sums are in registers."""

from __future__ import annotations

from oarlock.backends.cpu.runtime.builder import Builder, Index, Pointer, Value
from oarlock.backends.shared.channel_maps import Rectifier as Rectifier


def finished(
    b: Builder,
    total: Value,
    residual: Pointer | None,
    offset: Value,
    count: Index | None,
    rectifier: Rectifier | None,
) -> Value:
    """`rectifier(total + residual)`. The residual is another array, laid out like the result."""
    if residual is not None:
        total += (residual + offset).load(total.type.lanes, count)
    return rectified(b, total, rectifier)


def rectified(b: Builder, value: Value, rectifier: Rectifier | None) -> Value:
    """The comparisons are this way round so that a NaN stays a NaN."""
    if rectifier is None:
        return value
    value = b.select(value < 0, 0, value)
    ceiling = rectifier.ceiling
    return value if ceiling is None else b.select(value > ceiling, ceiling, value)

"""Attention within sequences that lie end to end along one axis."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.nn.attending import positions
from oarlock.nn.functional.attention import attend_by_position
from oarlock.ops.comparison import where
from oarlock.ops.gather import add_at, take_at
from oarlock.ops.memory import full
from oarlock.ops.shape_rules import require_dtype
from oarlock.ops.size_checks import differ
from oarlock.ops.value_checks import check_values
from oarlock.tensor.arguments import as_dtype, integer, shape_of


class Packed:
    """A tensor [total, heads, depth], and which of its rows make up each sequence.

    `bounds` are the running sums of the lengths, from zero. If `is_padded`, every sequence starts
    at a multiple of `longest` instead.
    """

    @beside_inputs
    def __init__(
        self, op: str, x: Tensor, bounds: Tensor, longest: int, is_padded: bool = False
    ) -> None:
        if len(shape_of(op, x)) != 3 or len(shape_of(op, bounds)) != 1:
            got = f"shapes {list(x.shape)} and {list(bounds.shape)}"
            raise invalid(op, "tensors [total, heads, depth], and cu_seqlens with one axis", got)
        require_dtype(op, "cu_seqlens", bounds._data, dtypes.INTEGER)
        longest = integer(op, "the longest length", longest)
        bounds = as_dtype(bounds, dtypes.INT64).unsqueeze(1)
        self.tensor, self.lengths, self.steps = x, bounds[1:] - bounds[:-1], positions(longest)
        check_values(self.lengths, 0, longest, f"{op}'s sequence lengths")
        starts = (
            positions(self.lengths.shape[0]).unsqueeze(1) * longest if is_padded else bounds[:-1]
        )
        self.is_used = self.steps < self.lengths
        self._rows = where(self.is_used, starts + self.steps, 0)
        check_values(self._rows, 0, x._data.shape[0] - 1, f"{op}'s rows in cu_seqlens")

    def batched(self, x: Tensor) -> Tensor:
        """A tensor that is packed like this one, as [batch, longest, heads, depth]."""
        return self._cleared(take_at(x, [self._rows]))

    @beside_inputs
    def packed(self, batch: Tensor) -> Tensor:
        """The inverse of `batched`. Rows that belong to no sequence are zero."""
        blank = full((self.tensor._data.shape[0], *batch._data.shape[2:]), 0, batch._data.dtype)
        return add_at(blank, [self._rows], self._cleared(batch))

    def _cleared(self, batch: Tensor) -> Tensor:
        return where(self.is_used.unsqueeze([2, 3]), batch, 0)


def attend_packed(
    op: str, queries: Packed, keys: Packed, value: Tensor, window: tuple[int, int], **options: Any
) -> Tensor:
    """`attend` in each sequence, whose last query lines up with its last key.

    A query sees `window` keys before it and after it. A negative number sets no limit.
    """
    if differ(op, keys.lengths._data.shape, queries.lengths._data.shape):
        got = f"{keys.lengths.shape[0]} and {queries.lengths.shape[0]}"
        raise invalid(op, "as many sequences of keys as of queries", got)
    if differ(op, shape_of(op, value)[:1], keys.tensor._data.shape[:1]):
        raise invalid(op, f"a value for each of {keys.tensor.shape[0]} keys", list(value.shape))
    lag = (queries.steps + keys.lengths - queries.lengths).unsqueeze(2) - keys.steps
    visible, (before, after) = keys.is_used.unsqueeze(1), window
    if before >= 0:
        visible = visible & (lag <= before)
    if after >= 0:
        visible = visible & (lag >= -after)
    query, key = queries.batched(queries.tensor), keys.batched(keys.tensor)
    mask = visible.unsqueeze(1)
    values, _ = attend_by_position(op, query, key, keys.batched(value), mask=mask, **options)
    return queries.packed(values)

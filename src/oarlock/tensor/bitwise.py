"""Bitwise functions whose Paddle signature is more than their op's."""

from __future__ import annotations

from oarlock.core.tensor import Operand, Tensor
from oarlock.ops import bits, comparison
from oarlock.tensor.arguments import delivered
from oarlock.tensor.binding import in_place_twin, method

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_invert_",
    "bitwise_left_shift",
    "bitwise_left_shift_",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_right_shift_",
    "bitwise_xor",
]


@method
def bitwise_and(
    x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The bits that are set in both of `x` and `y`."""
    return _delivered("bitwise_and", comparison.bitwise_and(x, y), out)


@method
def bitwise_or(x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The bits that are set in either of `x` and `y`."""
    return _delivered("bitwise_or", comparison.bitwise_or(x, y), out)


@method
def bitwise_xor(
    x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None
) -> Tensor:
    """The bits that are set in exactly one of `x` and `y`."""
    return _delivered("bitwise_xor", comparison.bitwise_xor(x, y), out)


@method
def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Each element with every bit flipped."""
    return _delivered("bitwise_not", comparison.bitwise_not(x), out)


@method
def bitwise_invert(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The same as `bitwise_not`."""
    return delivered("bitwise_invert", comparison.bitwise_not(x), out)


@method
def bitwise_left_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x << y`. To the left, an arithmetic shift and a logical one are the same."""
    return delivered("bitwise_left_shift", bits.left_shift(x, y), out)


@method
def bitwise_right_shift(
    x: Tensor,
    y: Operand,
    is_arithmetic: bool = True,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x >> y`, which keeps the sign if `is_arithmetic` and otherwise fills with zeros."""
    shift = bits.right_shift if is_arithmetic else bits.unsigned_right_shift
    return delivered("bitwise_right_shift", shift(x, y), out)


bitwise_invert_ = in_place_twin(bitwise_invert)
bitwise_left_shift_ = in_place_twin(bitwise_left_shift)
bitwise_right_shift_ = in_place_twin(bitwise_right_shift)


def _delivered(op: str, result: Tensor, out: Tensor | str | None) -> Tensor:
    """Programs written for Oarlock's first release may give a name where `out` stands."""
    return delivered(op, result, None if isinstance(out, str) else out)

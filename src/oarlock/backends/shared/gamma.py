"""The incomplete gamma function's derivative in its first argument, which has no closed form."""

from __future__ import annotations

from typing import Any

from oarlock.foundation.dtypes import Array


def gammainc_slope(x: Array, y: Array, arrays: Any, special: Any) -> Any:
    """For float64, by NumPy and `scipy.special` or by their counterparts in CuPy.

    A fourth-order difference, with a step that suits how fast the function varies and taken on
    whichever tail is small, is good to about ten digits.
    """
    pace = arrays.clip(arrays.abs(arrays.log(y / x)), 1, 1e3)
    step = 1e-3 * arrays.minimum(x, arrays.sqrt(x)) / pace
    tails = [
        arrays.where(y < x, special.gammainc(near, y), -special.gammaincc(near, y))
        for near in (x + steps * step for steps in (-2, -1, 1, 2))
    ]
    return (tails[0] - tails[3] + 8 * (tails[2] - tails[1])) / (12 * step)

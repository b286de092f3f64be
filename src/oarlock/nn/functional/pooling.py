"""Maxima, means and norms over windows of signals, images and volumes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.nn import pools
from oarlock.nn.geometry import PaddingLike, PairLike
from oarlock.nn.signatures import accepts_other_order
from oarlock.ops.comparison import where
from oarlock.tensor.arguments import accepts_aliases, as_dtype, number, widened

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]

# None keeps the input's own size along that axis.
OutputSize: TypeAlias = int | Sequence[int | None]


def max_pool1d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """Each window's maximum; with `return_mask`, also its position."""
    window = kernel_size, stride, padding, ceil_mode
    return pools.maxima(x, pools.sliding("max_pool1d", 1, x, *window, "NCL"), return_mask)


def max_pool2d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Each window's maximum; with `return_mask`, also its position `row * width + column`."""
    window = kernel_size, stride, padding, ceil_mode
    return pools.maxima(x, pools.sliding("max_pool2d", 2, x, *window, data_format), return_mask)


def max_pool3d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """Each window's maximum; with `return_mask`, also its position in the flattened volume."""
    window = kernel_size, stride, padding, ceil_mode
    return pools.maxima(x, pools.sliding("max_pool3d", 3, x, *window, data_format), return_mask)


def avg_pool1d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each window's mean. Padding counts as zeros unless `exclusive`."""
    windows = pools.sliding("avg_pool1d", 1, x, kernel_size, stride, padding, ceil_mode, "NCL")
    return pools.means(x, windows, bool(exclusive))


def avg_pool2d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Each window's mean. Padding counts as zeros unless `exclusive`.

    `divisor_override` multiplies each mean by the kernel's area over that divisor.
    """
    op = "avg_pool2d"
    windows = pools.sliding(op, 2, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _redivided(op, pools.means(x, windows, bool(exclusive)), windows.area, divisor_override)


def avg_pool3d(
    x: Tensor,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """`avg_pool2d` for volumes."""
    op = "avg_pool3d"
    windows = pools.sliding(op, 3, x, kernel_size, stride, padding, ceil_mode, data_format)
    return _redivided(op, pools.means(x, windows, bool(exclusive)), windows.area, divisor_override)


@accepts_aliases(input="x")
@accepts_other_order(4, bool, "ceil_mode")
def lp_pool1d(
    x: Tensor,
    norm_type: float,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window of a signal. An infinite p gives the maximum."""
    window = kernel_size, stride, padding, ceil_mode
    windows = pools.sliding("lp_pool1d", 1, x, *window, data_format, whole=True)
    return _power_pool("lp_pool1d", x, norm_type, windows)


@accepts_aliases(input="x")
@accepts_other_order(4, bool, "ceil_mode")
def lp_pool2d(
    x: Tensor,
    norm_type: float,
    kernel_size: PairLike,
    stride: PairLike | None = None,
    padding: PaddingLike = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`sum(x ** p) ** (1 / p)` over each window of an image. An infinite p gives the maximum."""
    window = kernel_size, stride, padding, ceil_mode
    windows = pools.sliding("lp_pool2d", 2, x, *window, data_format, whole=True)
    return _power_pool("lp_pool2d", x, norm_type, windows)


@accepts_aliases(input="x")
def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """The means of windows that divide each signal into `output_size` parts."""
    return pools.means(x, pools.adaptive("adaptive_avg_pool1d", 1, x, output_size, "NCL"))


@accepts_aliases(input="x")
def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of windows that divide each image into `output_size` parts."""
    return pools.means(x, pools.adaptive("adaptive_avg_pool2d", 2, x, output_size, data_format))


@accepts_aliases(input="x")
def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """The means of windows that divide each volume into `output_size` parts."""
    return pools.means(x, pools.adaptive("adaptive_avg_pool3d", 3, x, output_size, data_format))


@accepts_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows that divide each NCL signal into `output_size` parts."""
    windows = pools.adaptive("adaptive_max_pool1d", 1, x, output_size, "NCL")
    return pools.maxima(x, windows, return_mask)


@accepts_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows that divide each NCHW image into `output_size` parts."""
    windows = pools.adaptive("adaptive_max_pool2d", 2, x, output_size, "NCHW")
    return pools.maxima(x, windows, return_mask)


@accepts_aliases(input="x", return_indices="return_mask")
def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of windows that divide each NCDHW volume into `output_size` parts."""
    windows = pools.adaptive("adaptive_max_pool3d", 3, x, output_size, "NCDHW")
    return pools.maxima(x, windows, return_mask)


def _redivided(op: str, mean: Tensor, area: int, divisor_override: float | None) -> Tensor:
    if divisor_override is None:
        return mean
    if not (divisor := number(op, "'divisor_override'", divisor_override)):
        raise invalid(op, "a divisor_override other than zero", divisor)
    return mean * float(area / divisor)


def _power_pool(op: str, x: Tensor, norm_type: float, windows: pools.Windows) -> Tensor:
    p = float(number(op, "'norm_type'", norm_type))
    if p == math.inf:
        largest: Tensor = pools.maxima(x, windows, False)
        return largest
    if p == 0 or not math.isfinite(p):
        raise invalid(op, "a norm_type that is neither 0, -inf nor NaN", p)
    total = pools.means(widened(x) ** p, windows, exclusive=False) * windows.area
    if p > 1:
        # The root is infinitely steep at zero, and a window of zeros is common after a ReLU.
        is_zero = total == 0
        return as_dtype(where(is_zero, 0, where(is_zero, 1, total) ** (1 / p)), x._data.dtype)
    return as_dtype(total ** (1 / p), x._data.dtype)

"""Convolution, pooling and resampling."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported
from oarlock.jit.paddle_exports.mappings.table import as_ints, layout, maps, require
from oarlock.nn import functional as F

# By the rank of the input.
_CONVOLUTIONS: dict[int, Any] = {4: F.conv2d, 5: F.conv3d}
_TRANSPOSED: dict[int, Any] = {4: F.conv2d_transpose, 5: F.conv3d_transpose}
_POOLS: dict[tuple[str, int], Any] = {
    ("avg", 4): F.avg_pool2d,
    ("avg", 5): F.avg_pool3d,
    ("max", 4): F.max_pool2d,
    ("max", 5): F.max_pool3d,
}
_ADAPTIVE_MEANS: dict[int, Any] = {4: F.adaptive_avg_pool2d, 5: F.adaptive_avg_pool3d}
_ADAPTIVE_MAXIMA: dict[int, Any] = {4: F.adaptive_max_pool2d, 5: F.adaptive_max_pool3d}


def _padding(op: str, algorithm: str, paddings: list[int]) -> str | list[int]:
    require(op, "padding_algorithm", algorithm, "EXPLICIT", "SAME", "VALID")
    return paddings if algorithm == "EXPLICIT" else algorithm


@maps("conv2d", "conv3d", "depthwise_conv2d")
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[int],
    paddings: list[int],
    padding_algorithm: str,
    dilations: list[int],
    groups: int,
    data_format: str,
) -> Any:
    padding, order = _padding("conv", padding_algorithm, paddings), layout("conv", data_format, x)
    return _CONVOLUTIONS[x.ndim](x, weight, bias, strides, padding, dilations, groups, order)


@maps("conv2d_transpose", "conv3d_transpose", "depthwise_conv2d_transpose")
def _transposed_convolution(
    x: Tensor,
    weight: Tensor,
    size: Tensor | None = None,
    *,
    strides: list[int],
    paddings: list[int],
    output_padding: list[int],
    padding_algorithm: str,
    dilations: list[int],
    groups: int,
    data_format: str,
    output_size: list[int] | None = None,
) -> Any:
    """The size of the output is an operand for images, and an attribute for volumes."""
    return _TRANSPOSED[x.ndim](
        x,
        weight,
        stride=strides,
        padding=_padding("conv_transpose", padding_algorithm, paddings),
        output_padding=output_padding or 0,
        dilation=dilations,
        groups=groups,
        output_size=(output_size if size is None else as_ints(size)) or None,
        data_format=layout("conv_transpose", data_format, x),
    )


@maps("pool2d", "pool3d")
def _pool(
    x: Tensor,
    window: Tensor | None = None,
    *,
    strides: list[int],
    paddings: list[int],
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
    pooling_type: str,
    global_pooling: bool,
    adaptive: bool,
    padding_algorithm: str,
    kernel_size: list[int] | None = None,
) -> Any:
    """The window is an operand for images, and an attribute for volumes."""
    require("pool", "pooling_type", pooling_type, "avg", "max")
    sizes, order = (
        kernel_size if window is None else as_ints(window),
        layout("pool", data_format, x),
    )
    if not (adaptive or global_pooling):
        options = {"exclusive": exclusive} if pooling_type == "avg" else {}
        padding = _padding("pool", padding_algorithm, paddings)
        return _POOLS[pooling_type, x.ndim](
            x, sizes, strides, padding, ceil_mode=ceil_mode, data_format=order, **options
        )
    if pooling_type == "avg":
        return _ADAPTIVE_MEANS[x.ndim](x, 1 if global_pooling else sizes, order)
    require("adaptive max pool", "data_format", order, "NCHW", "NCDHW")
    return _ADAPTIVE_MAXIMA[x.ndim](x, 1 if global_pooling else sizes)


@maps("max_pool2d_with_index", "max_pool3d_with_index")
def _max_pool_with_index(
    x: Tensor,
    *,
    kernel_size: list[int],
    strides: list[int],
    paddings: list[int],
    global_pooling: bool,
    adaptive: bool,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    if adaptive or global_pooling:
        maxima, mask = _ADAPTIVE_MAXIMA[x.ndim](x, 1 if global_pooling else kernel_size, True)
    else:
        maxima, mask = _POOLS["max", x.ndim](x, kernel_size, strides, paddings, True, ceil_mode)
    return maxima, mask.astype("int32")


@maps("nearest_interp", "linear_interp", "bilinear_interp", "bicubic_interp", "trilinear_interp")
def _interpolate(
    x: Tensor,
    size: Tensor | None,
    listed_size: list[Tensor] | None,
    factors: Tensor | None,
    *,
    data_format: str,
    out_d: int,
    out_h: int,
    out_w: int,
    scale: list[float],
    interp_method: str,
    align_corners: bool,
    align_mode: int,
) -> Tensor:
    count, order = x.ndim - 2, layout("interpolate", data_format, x)
    # Paddle 3.0 stores float32s, and 10 times its 0.7 must still come to 7.
    scales: Any = [float(str(np.float32(s))) if np.float32(s).item() == s else s for s in scale]
    if factors is not None:
        scales = factors.reshape([-1]).tolist() * (count if factors.size == 1 else 1)
    given = listed_size or size
    sizes = [out_d, out_h, out_w][-count:] if given is None else as_ints(given)
    if not scales:
        return F.interpolate(x, sizes, None, interp_method, align_corners, align_mode, order)
    if given is not None:
        raise unsupported("interpolate", "a size together with a scale")
    return F.interpolate(x, None, scales, interp_method, align_corners, align_mode, order)


@maps("unfold")
def _unfold(
    x: Tensor,
    *,
    kernel_sizes: list[int],
    strides: list[int],
    paddings: list[int],
    dilations: list[int],
) -> Tensor:
    return F.unfold(x, kernel_sizes, strides, paddings, dilations)


@maps("grid_sample")
def _grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    return F.grid_sample(x, grid, mode, padding_mode, align_corners)


@maps("affine_grid")
def _affine_grid(theta: Tensor, shape: Tensor, *, align_corners: bool) -> Tensor:
    return F.affine_grid(theta, as_ints(shape), align_corners)

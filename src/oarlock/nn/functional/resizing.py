"""Resizing signals, images and volumes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from oarlock.backends.shared.resampling import Filter, Grid
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Symbolic, if_negative, is_negative, same
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn import geometry, pools
from oarlock.nn.signatures import accepts_other_order
from oarlock.ops import resampling as ops
from oarlock.ops.memory import clone
from oarlock.tensor.arguments import accepts_aliases, shape_of

__all__ = ["interpolate", "upsample"]

T = TypeVar("T")
Sizes: TypeAlias = int | Sequence[int | Tensor] | Tensor | None
Scales: TypeAlias = float | Sequence[float] | Tensor | None

# Each mode's filter, and the numbers of dimensions that its input may have.
_MODES: dict[str, tuple[Filter, tuple[int, ...]]] = {
    "nearest": ("nearest", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "area": ("nearest", (3, 4, 5)),
}
_FORMATS = {3: ("NCW", "NWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


@accepts_aliases(input="x")
@accepts_other_order(5, bool | None, "recompute_scale_factor", "antialias")
def interpolate(
    x: Tensor,
    size: Sizes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the spatial axes to `size`, or by `scale_factor`.

    `mode` is "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area". Input and output
    cover the same extent; with `align_corners` they share their first and last samples instead, and
    in the linear modes with `align_mode=1` only their first. `recompute_scale_factor` spaces the
    samples by the ratio of the sizes rather than by `scale_factor`. With `antialias`, "bilinear"
    and "bicubic" blend all the pixels that a shrunken one covers.
    """
    shape = shape_of("interpolate", x)
    grid = _grid(mode := str(mode).lower(), x.ndim, align_corners, align_mode)
    if antialias and mode not in ("bilinear", "bicubic"):
        raise invalid("interpolate", "the mode 'bilinear' or 'bicubic' to antialias", repr(mode))
    axes = _spatial_axes(x.ndim, data_format)
    if (size is None) == (scale_factor is None):
        got = "neither" if size is None else "both"
        raise invalid("interpolate", "one of 'size' and 'scale_factor'", got)

    old_sizes, grids = [shape[axis] for axis in axes], [grid] * len(axes)
    if scale_factor is None:
        if recompute_scale_factor:
            raise invalid("interpolate", "a 'scale_factor' to recompute", "a 'size'")
        sizes = _per_axis("size", size, len(axes), _as_size)
    else:
        scales = _per_axis("scale_factor", scale_factor, len(axes), _as_scale)
        sizes = list(map(_scaled, old_sizes, scales))
        if not recompute_scale_factor:
            grids = [grid._replace(scale=scale) for scale in _effective(scales, old_sizes, sizes)]
    if any(is_negative(size - 1) for size in sizes):
        raise invalid("interpolate", "an output of positive size", sizes)
    if all(map(same, sizes, old_sizes)):
        return clone(x)
    if mode == "area":
        layout = geometry.FORMATS[len(axes)][axes[0] == 1]
        return pools.means(x, pools.adaptive("interpolate", len(axes), x, sizes, layout))
    resample = ops.antialias if antialias else ops.resample
    # The last axis first: the later passes are then the ones that copy long runs of memory.
    for axis, length, axis_grid in reversed(list(zip(axes, sizes, grids, strict=True))):
        x = resample(x, axis, length, axis_grid)
    return x


def upsample(
    x: Tensor,
    size: Sizes = None,
    scale_factor: Scales = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Another name for `interpolate`."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def _grid(mode: str, ndim: int, align_corners: bool, align_mode: int) -> Grid:
    if mode not in _MODES:
        raise invalid("interpolate", f"one of the modes {list(_MODES)}", repr(mode))
    filter, ranks = _MODES[mode]
    if ndim not in ranks:
        needs = f"an input with {' or '.join(map(str, ranks))} dimensions in the mode {mode!r}"
        raise invalid("interpolate", needs, ndim)
    if not isinstance(align_corners, bool):
        raise wrong_type("interpolate", "True or False for 'align_corners'", repr(align_corners))
    if align_mode not in (0, 1):
        raise invalid("interpolate", "an align_mode of 0 or 1", repr(align_mode))
    if align_corners and filter == "nearest":
        raise invalid("interpolate", "a mode that blends samples for 'align_corners'", repr(mode))
    if align_corners:
        return Grid(filter, "corners")
    starts_at_origin = filter == "nearest" or (filter == "linear" and align_mode == 1)
    return Grid(filter, "origin" if starts_at_origin else "centres")


def _spatial_axes(ndim: int, data_format: str | None) -> range:
    first, last = _FORMATS[ndim]
    chosen = first if data_format is None else str(data_format).upper()
    if chosen not in (first, last):
        raise invalid("interpolate", f"the data_format {first!r} or {last!r}", repr(data_format))
    return range(2, ndim) if chosen == first else range(1, ndim - 1)


def _per_axis(option: str, given: Any, count: int, convert: Callable[[Any], T]) -> list[T]:
    if isinstance(given, Tensor | np.ndarray):
        given = given.tolist()
    items = given if isinstance(given, list | tuple) else [given] * count
    if len(items) != count:
        raise invalid("interpolate", f"a {option} for each of {count} spatial axes", given)
    try:
        return [convert(item) for item in items]
    except (TypeError, ValueError, OverflowError):
        raise wrong_type("interpolate", f"numbers for {option!r}", repr(given)) from None


def _as_size(size: Any) -> Any:
    size = size.item() if isinstance(size, Tensor) else size
    return math.trunc(size) if isinstance(size, Symbolic) else int(size)


def _as_scale(scale: Any) -> Any:
    scale = scale.item() if isinstance(scale, Tensor) else scale
    return scale * 1.0 if isinstance(scale, Symbolic) else float(scale)


def _scaled(size: int, scale: float) -> int:
    if not isinstance(scale, Symbolic) and not 0 < scale < math.inf:
        raise invalid("interpolate", "a positive scale_factor", scale)
    return math.trunc(size * scale)


def _effective(scales: list[float], old_sizes: list[int], sizes: list[int]) -> list[float]:
    """As in Paddle, scales that change no size change nothing."""
    if not all(isinstance(scale, Symbolic) or 1 <= scale < 2 for scale in scales):
        return scales
    change = sum(abs(new - old) for new, old in zip(sizes, old_sizes, strict=True))
    return [if_negative(-change, scale, 1.0) for scale in scales]

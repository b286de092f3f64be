"""Copying out the windows of images and of signals, and adding them back."""

from __future__ import annotations

from oarlock.backends.cuda.copies import row_major_copy
from oarlock.backends.cuda.runtime.memory import empty
from oarlock.backends.cuda.runtime.walk import Along, Walk, only, steps_of
from oarlock.backends.cuda.table import kernel_for
from oarlock.backends.shared.arrays import restrided
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import Window

_take = Walk(
    "take_patches",
    "B& out, const B& image, at padded_row, at padded_column, int64 top, int64 left, "
    "int64 height, int64 width, int64 row_step, int64 column_step",
    """
    const int64 row = padded_row - top, column = padded_column - left;
    const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
    if (is_inside) out = beyond(image, row * row_step + column * column_step); else out = {};
    """,
)


@kernel_for("take_patches")
def take_patches(x: Array, size: Shape, window: Window) -> Array:
    out = empty((*x.shape[:2], *size, *window.positions(x.shape[2:], size)), x.dtype)
    steps, gaps, strides = steps_of(x), window.dilation, window.stride
    image = Along(x, (*steps[:2], 0, 0, 0, 0))
    rows, columns = (0, 0, gaps[0], 0, strides[0], 0), (0, 0, 0, gaps[1], 0, strides[1])
    _take(out.shape, out, image, rows, columns, *window.pad_before, *x.shape[2:], *steps[2:])
    return out


_AXIS = "int64 pad{0}, int64 taps{0}, int64 gap{0}, int64 windows{0}, int64 stride{0}, "
_add = Walk(
    "add_patches",
    "T& out, const T& patches, at row, at column, "
    + "".join(map(_AXIS.format, range(2)))
    + "int64 tap_step0, int64 tap_step1, int64 window_step0, int64 window_step1",
    """
    Work<T> total = {};
    for (int64 i = 0; i < taps0; ++i) {
        const int64 down = window_at(row + pad0 - i * gap0, stride0, windows0);
        for (int64 j = 0; j < taps1 && down >= 0; ++j) {
            const int64 across = window_at(column + pad1 - j * gap1, stride1, windows1);
            if (across < 0) continue;
            const int64 tap = i * tap_step0 + j * tap_step1;
            const int64 window = down * window_step0 + across * window_step1;
            total = total + Work<T>(beyond(patches, tap + window));
        }
    }
    out = T(total);
    """,
    """
    // The window that starts at `start`, or -1.
    __device__ inline int64 window_at(int64 start, int64 stride, int64 windows) {
        if (start < 0) return -1;
        const int64 window = start >> 32 ? start / stride : (uint32)start / (uint32)stride;
        return window * stride == start && window < windows ? window : -1;
    }
    """,
)


@kernel_for("add_patches")
def add_patches(patches: Array, shape: Shape, window: Window) -> Array:
    out, steps = empty(shape, patches.dtype), steps_of(patches)
    geometry = (
        window.pad_before,
        patches.shape[2:4],
        window.dilation,
        patches.shape[4:],
        window.stride,
    )
    down, across = zip(*geometry, strict=True)
    image = Along(patches, (*steps[:2], 0, 0))
    _add(shape, out, image, only(2, 4), only(3, 4), *down, *across, *steps[2:])
    return out


@kernel_for("frames")
def frames(x: Array, width: int, hop: int) -> Array:
    (*batch, length), (*outer, stride) = x.shape, x.strides
    shape = (*batch, (length - width) // hop + 1, width)
    return row_major_copy(restrided(x, shape, (*outer, stride * hop, stride)))


_overlap_add = Walk(
    "overlap_add",
    "T& out, const T& frames, at place, int64 rows, int64 width, int64 hop, int64 row_step, "
    "int64 step",
    """
    Work<T> total = {};
    const int64 nearest = place / hop;
    for (int64 row = nearest < rows ? nearest : rows - 1; row >= 0; --row) {
        const int64 within = place - row * hop;
        if (within >= width) break;
        total = total + Work<T>(beyond(frames, row * row_step + within * step));
    }
    out = T(total);
    """,
)


@kernel_for("overlap_add")
def overlap_add(x: Array, hop: int, length: int) -> Array:
    out, steps = empty((*x.shape[:-2], length), x.dtype), steps_of(x)
    signal, places = Along(x, (*steps[:-2], 0)), only(out.ndim - 1, out.ndim)
    _overlap_add(out.shape, out, signal, places, *x.shape[-2:], hop, *steps[-2:])
    return out

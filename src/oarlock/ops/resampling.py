"""Resizing along one axis. It is linear, so the op and its adjoint are each other's gradient."""

from __future__ import annotations

from oarlock.backends.cpu import resampling as kernels
from oarlock.backends.shared.resampling import Grid
from oarlock.core.declare import primitive
from oarlock.core.op import Function, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_axes, require_dtype


def _resized(op: str, smooth: bool = False) -> Function:
    def infer(x: Typed, axis: int, size: int, grid: Grid) -> TensorType:
        require_axes(op, (axis,), x.ndim)
        require_dtype(
            op, "a tensor", x, dtypes.ANY if grid.filter == "nearest" else dtypes.FLOATING
        )
        if smooth and grid.filter == "nearest":
            raise invalid(op, "a filter that blends samples", repr(grid.filter))
        if size < 1 or x.shape[axis] < 1:
            raise invalid(op, "positive sizes", f"{x.shape[axis]} and {size}")
        return TensorType((*x.shape[:axis], size, *x.shape[axis + 1 :]), x.dtype)

    return infer


@primitive(
    infer=_resized("resample"),
    kernel=kernels.resample,
    grads={
        "x": lambda grad, x_shape, axis, grid: resample_adjoint(grad, axis, x_shape[axis], grid)
    },
)
def resample(x: Tensor, axis: int, size: int, grid: Grid) -> Tensor:
    """`x` sampled at `size` places along `axis`."""


@primitive(
    infer=_resized("resample_adjoint"),
    kernel=kernels.resample_adjoint,
    grads={"x": lambda grad, x_shape, axis, grid: resample(grad, axis, x_shape[axis], grid)},
)
def resample_adjoint(x: Tensor, axis: int, size: int, grid: Grid) -> Tensor:
    """Samples spread back over the `size` inputs that `resample` would take them from."""


@primitive(
    infer=_resized("antialias", smooth=True),
    kernel=lambda x, axis, size, grid: kernels.resample(x, axis, size, grid, True),
    grads={
        "x": lambda grad, x_shape, axis, grid: antialias_adjoint(grad, axis, x_shape[axis], grid)
    },
)
def antialias(x: Tensor, axis: int, size: int, grid: Grid) -> Tensor:
    """`resample`, with a filter that widens by as much as the axis shrinks."""


@primitive(
    infer=_resized("antialias_adjoint", smooth=True),
    kernel=lambda x, axis, size, grid: kernels.resample_adjoint(x, axis, size, grid, True),
    grads={"x": lambda grad, x_shape, axis, grid: antialias(grad, axis, x_shape[axis], grid)},
)
def antialias_adjoint(x: Tensor, axis: int, size: int, grid: Grid) -> Tensor:
    """Samples spread back over the `size` inputs that `antialias` would take them from."""

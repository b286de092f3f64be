"""Convolution and its adjoints. Results are channels-last in memory."""

from __future__ import annotations

import warnings

from oarlock.backends.cuda import direct_convolution, elementwise
from oarlock.backends.cuda.channels.pixels import from_nhwc, nhwc_shape, to_nhwc
from oarlock.backends.cuda.cudnn import convolution as graphs
from oarlock.backends.cuda.cudnn import plans
from oarlock.backends.cuda.cudnn.operands import images
from oarlock.backends.cuda.runtime import memory
from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array
from oarlock.foundation.windows import Window

_GRAPHS = {
    "y": (graphs.forward, ("x", "weight")),
    "x": (graphs.input_grad, ("y", "weight")),
    "weight": (graphs.weight_grad, ("x", "y")),
}

_add_in_place = elementwise.update_kernel(lambda y, bias: y + bias, 1)


def _compute(result: str, x: Array, weight: Array, y: Array, window: Window, groups: int) -> None:
    """Fill the array named `result` from the other two."""
    if x.size and weight.size and y.size:
        arrays = {"x": x, "weight": weight, "y": y}
        build, given = _GRAPHS[result]
        inputs = [images(arrays[name]) for name in given]
        if plans.run(build, inputs, [images(arrays[result])], window):
            return
        warnings.warn(
            f"conv2d: cuDNN has no engine for {x.dtype} filters {list(weight.shape)}, channels "
            "last, so a much slower kernel runs. OARLOCK_DEBUG=cuda prints cuDNN's reason.",
            RuntimeWarning,
            stacklevel=1,
        )
    direct_convolution.compute(result, x, weight, y, window, groups)


@kernel_for("conv2d")
def conv2d(
    x: Array, weight: Array, bias: Array | None, window: Window, groups: int, channels_last: bool
) -> Array:
    x, weight = to_nhwc(x, channels_last), to_nhwc(weight, False)
    positions = window.positions(x.shape[1:3], weight.shape[1:3])
    y = memory.empty((len(x), *positions, len(weight)), x.dtype)
    _compute("y", x, weight, y, window, groups)
    if bias is not None:
        _add_in_place(y, bias)
    return from_nhwc(y, channels_last)


@kernel_for("conv2d_input_grad")
def conv2d_input_grad(
    dy: Array, weight: Array, x_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Array:
    dx = memory.empty(nhwc_shape(x_shape, channels_last), dy.dtype)
    _compute("x", dx, to_nhwc(weight, False), to_nhwc(dy, channels_last), window, groups)
    return from_nhwc(dx, channels_last)


@kernel_for("conv2d_weight_grad")
def conv2d_weight_grad(
    x: Array, dy: Array, weight_shape: Shape, window: Window, groups: int, channels_last: bool
) -> Array:
    grad = memory.empty(nhwc_shape(weight_shape, False), x.dtype)
    x, dy = to_nhwc(x, channels_last), to_nhwc(dy, channels_last)
    _compute("weight", x, grad, dy, window, groups)
    return from_nhwc(grad, False)

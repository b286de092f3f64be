"""Matrix products and convolutions."""

from __future__ import annotations

from typing import Any

from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape, largest, same
from oarlock.foundation.windows import Window
from oarlock.nn.geometry import same_padding
from oarlock.onnx.mappings.layouts import channels_back, channels_first
from oarlock.onnx.schemas import is_variable
from oarlock.onnx.translator import Translator, maps
from oarlock.onnx.wires import Wire


@maps("matmul")
def _matmul(g: Translator, x: Wire, y: Wire, transpose_x: bool, transpose_y: bool) -> Wire:
    def turned(z: Wire) -> Wire:
        return g.op("transpose", z, (*range(z.ndim - 2), z.ndim - 1, z.ndim - 2))

    return g.node("MatMul", turned(x) if transpose_x else x, turned(y) if transpose_y else y)


@maps("linear")
def _linear(g: Translator, x: Wire, weight: Wire, bias: Wire | None) -> Wire:
    if bias is None:
        return g.node("MatMul", x, weight)
    if x.ndim == 2 and x.dtype in dtypes.FLOATING:
        return g.node("Gemm", x, weight, bias)
    return g.node("MatMul", x, weight) + bias


@maps("conv2d")
def _conv2d(
    g: Translator,
    x: Wire,
    weight: Wire,
    bias: Wire | None,
    window: Window,
    groups: int,
    channels_last: bool,
) -> Wire:
    axis = 3 if channels_last else 1
    x, pads = channels_first(g, x, axis), [*window.pad_before, *window.pad_after]
    options = _geometry(weight, window, groups)
    if not is_variable(pads):
        options["pads"] = pads
    elif _is_same_padding(x.shape[2:], weight.shape[2:], window):
        options["auto_pad"] = "SAME_UPPER"
    else:
        x = g.node("Pad", x, pads=[0, 0, *pads[:2], 0, 0, *pads[2:]])
    y = g.node("Conv", x, weight, *([bias] if bias else []), **options)
    return channels_back(g, y, axis)


@maps("conv2d_input_grad")
def _transposed_conv2d(
    g: Translator,
    y: Wire,
    weight: Wire,
    x_shape: Shape,
    window: Window,
    groups: int,
    channels_last: bool,
) -> Wire:
    axis = 3 if channels_last else 1
    y, image = channels_first(g, y, axis), x_shape[1:3] if channels_last else x_shape[2:]
    stride, before, _, dilation = window
    # How far the last window reaches beyond the image, which may be less than nothing.
    excess = [
        (y.shape[2 + i] - 1) * stride[i]
        + dilation[i] * (weight.shape[2 + i] - 1)
        + 1
        - before[i]
        - image[i]
        for i in (0, 1)
    ]
    geometry = _geometry(weight, window, groups)
    if is_variable([before, excess]):
        x = g.node("ConvTranspose", y, weight, **geometry)
        x = g.node("Pad", x, pads=[0] * 6 + [largest(-each, 0) for each in excess])
        ends = [start + size for start, size in zip(before, image, strict=True)]
        x = g.node("Slice", x, starts=before, ends=ends, axes=[2, 3])
    else:
        pads = [*before, *(max(each, 0) for each in excess)]
        extra = [max(-each, 0) for each in excess]
        x = g.node("ConvTranspose", y, weight, pads=pads, output_padding=extra, **geometry)
    return channels_back(g, x, axis)


def _geometry(weight: Wire, window: Window, groups: int) -> dict[str, Any]:
    return {
        "kernel_shape": None if is_variable(weight.shape[2:]) else weight.shape[2:],
        "strides": window.stride,
        "dilations": window.dilation,
        "group": groups,
    }


def _is_same_padding(image: Shape, size: Shape, window: Window) -> bool:
    """Runtimes disagree about "SAME" for a dilated filter, or one shorter than its stride."""
    if is_variable([size, window.stride, window.dilation]) or window.dilation != (1, 1):
        return False
    is_covering = all(each >= stride for each, stride in zip(size, window.stride, strict=True))
    sides = window.pad_before, window.pad_after
    return is_covering and same(same_padding(image, size, window.stride), sides)

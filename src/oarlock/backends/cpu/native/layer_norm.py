"""Layer normalisation of the rows of a row-major float32 matrix."""

from __future__ import annotations

import numpy as np

from oarlock.backends.cpu.native.rows import (
    LANES,
    Rows,
    Sum,
    centring,
    each_row,
    load,
    split_rows,
    standardizing,
    to_float,
)
from oarlock.backends.cpu.runtime.allocator import empty
from oarlock.backends.cpu.runtime.builder import Builder, Pointer, Value
from oarlock.backends.cpu.runtime.kernel import Kernel, Task
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, Array

# A task sums its rows' shares of the parameters' gradients in float32.
_MOST_ROWS_SUMMED = 512


def layer_norm(
    x: Array, weight: Array | None, bias: Array | None, epsilon: float
) -> tuple[Array, Array, Array]:
    rows, out = split_rows(x.size, x.shape[1]), empty(x.shape)
    centre, scale = empty((len(x), 1), FLOAT64), empty((len(x), 1), FLOAT64)
    _layer_norm(rows.tasks, rows, float(epsilon), x, weight, bias, out, centre, scale)
    return out, centre, scale


def layer_norm_grad(
    upstream: Array, x: Array, weight: Array | None, centre: Array, scale: Array
) -> tuple[Array, Array, Array]:
    rows, x_grad = split_rows(x.size, x.shape[1], _MOST_ROWS_SUMMED), empty(x.shape)
    sums = np.zeros((rows.tasks, 2, rows.width), FLOAT32)
    _layer_norm_grad(rows.tasks, rows, upstream, x, weight, centre, scale, x_grad, sums)
    weight_grad, bias_grad = np.add.reduce(sums, 0, FLOAT64)
    return x_grad, weight_grad.astype(FLOAT32), bias_grad.astype(FLOAT32)


@Kernel
def _layer_norm(
    b: Builder,
    task: Task,
    rows: Rows,
    epsilon: Value,
    x: Pointer,
    weight: Pointer | None,
    bias: Pointer | None,
    out: Pointer,
    centre: Pointer,
    scale: Pointer,
) -> None:
    with each_row(b, task, rows) as row:
        x, out = x + row * rows.width, out + row * rows.width
        centre[row], scale[row], standardized = standardizing(b, x, rows.width, epsilon)
        for offset, count in b.pieces(rows.width, LANES):
            y = standardized(offset, count)
            if weight is not None:
                y *= load(weight, offset, count)
            if bias is not None:
                y += load(bias, offset, count)
            (out + offset).store(y, count)


@Kernel
def _layer_norm_grad(
    b: Builder,
    task: Task,
    rows: Rows,
    upstream: Pointer,
    x: Pointer,
    weight: Pointer | None,
    centre: Pointer,
    scale: Pointer,
    x_grad: Pointer,
    sums: Pointer,
) -> None:
    width = rows.width.to("sitofp", "double")
    weight_grad = sums + task.number * 2 * rows.width
    bias_grad = weight_grad + rows.width

    def weighted(grad: Value, offset: Value, count: Value | None) -> Value:
        return grad if weight is None else grad * load(weight, offset, count)

    with each_row(b, task, rows) as row:
        upstream, x, x_grad = (each + row * rows.width for each in (upstream, x, x_grad))
        centred, factor = centring(x, centre[row]), to_float(scale[row])
        grads, products = Sum(b), Sum(b)
        for offset, count in b.pieces(rows.width, LANES):
            grad, unit = load(upstream, offset, count), centred(offset, count) * factor
            for total, term in ((weight_grad, grad * unit), (bias_grad, grad)):
                (total + offset).store(load(total, offset, count) + term, count)
            grad = weighted(grad, offset, count)
            grads.add(grad)
            products.add(grad * unit, count)
        mean_grad, mean_product = (to_float(each.total() / width) for each in (grads, products))
        for offset, count in b.pieces(rows.width, LANES):
            grad = weighted(load(upstream, offset, count), offset, count)
            unit = centred(offset, count) * factor
            (x_grad + offset).store((grad - mean_grad - unit * mean_product) * factor, count)

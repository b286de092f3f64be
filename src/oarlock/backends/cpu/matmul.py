"""Matrix products, as the ops call them."""

from __future__ import annotations

from oarlock.backends.cpu.copies import row_major
from oarlock.backends.cpu.native import matmul as native
from oarlock.backends.cpu.runtime.scripts import scripted
from oarlock.backends.shared.channel_maps import Rectifier
from oarlock.backends.shared.precision import widening_halves
from oarlock.foundation.dtypes import FLOAT32, Array

# Multiply-adds below which NumPy is faster. Its BLAS does these without waking threads of its own.
LEAST_NATIVE_WORK = 2**18
LONGEST_SUM = native.LONGEST_SUM

_native_matmul = scripted(native.matmul)
_product_and_sums = scripted(native.product_and_sums)


def _is_native(x: Array, y: Array) -> bool:
    if x.dtype != FLOAT32 or not x.size or not y.size:
        return False
    return (
        max(x.size * y.shape[-1], y.size * (x.shape[-2] if x.ndim > 1 else 1)) >= LEAST_NATIVE_WORK
    )


@widening_halves
def matmul(x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    x, y = x.mT if transpose_x else x, y.mT if transpose_y else y
    return _native_matmul(x, y) if _is_native(x, y) else x @ y


@widening_halves
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    if _is_native(x, weight):
        return _native_matmul(x, weight, None if bias is None else row_major(bias))
    product: Array = x @ weight
    if bias is not None:
        product += bias
    return product


def finished_product(
    x: Array,
    weight: Array,
    bias: Array | None,
    residual: Array | None,
    transposed: bool,
    rectifier: Rectifier | None,
) -> Array:
    bias, residual = (None if each is None else row_major(each) for each in (bias, residual))
    return _native_matmul(x, weight.T if transposed else weight, bias, residual, rectifier)


def weight_and_bias_grads(x: Array, upstream: Array) -> tuple[Array, Array]:
    stacked = _product_and_sums(x, upstream)
    return stacked[:-1], stacked[-1].copy()

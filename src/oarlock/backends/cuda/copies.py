"""Copying arrays on the GPU, between any two layouts and dtypes, bfloat16 among them.

A source may be a 0-d array on the host.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
import numpy as np

from oarlock.backends.cuda.loops import layouts
from oarlock.backends.cuda.loops.formula import copying, formula_of
from oarlock.backends.cuda.loops.layouts import Key, Layout, keys_of
from oarlock.backends.cuda.loops.maps import plan_map
from oarlock.backends.cuda.loops.transposes import as_bits, plan_transpose
from oarlock.backends.cuda.runtime.kernel import Launch
from oarlock.backends.shared.expressions import converted
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import COMPLEX, Array, NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.foundation.scalar import Expr

_MOST_PLANS = 4096


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`, which is broadcast and cast. The two may overlap."""
    if target.dtype != source.dtype and not COMPLEX.isdisjoint((target.dtype, source.dtype)):
        source = cast(source, target.dtype)
    launch, overlaps = _plan_copy_into(*keys_of((target, source)))
    if overlaps and _address(source) - _address(target) in overlaps:
        copy_into(target, clone(source))
    else:
        launch(target, source)


def clone(x: Array) -> Array:
    """A copy with its axes in the same order in memory."""
    return _copied(x, x.dtype, None)


def row_major_copy(x: Array) -> Array:
    return _copied(x, x.dtype, layouts.row_major(x.ndim))


def row_major(x: Array) -> Array:
    return x if x.flags.c_contiguous else row_major_copy(x)


def cast(x: Array, dtype: NumpyDType) -> Array:
    """A copy in `dtype`, with its axes in the same order. Real numbers drop imaginary parts."""
    if x.dtype == dtype or COMPLEX.isdisjoint((x.dtype, dtype)):
        return _copied(x, dtype, None)
    if x.dtype in COMPLEX and dtype in dtypes.REAL:
        return cast(x.real, dtype)
    # CuPy does the rest, which then involves no half.
    source = x if type(x) is cupy.ndarray else clone(x)
    return (cast(source, dtypes.FLOAT32) if x.dtype in dtypes.HALF else source).astype(dtype)


def fill(target: Array, value: Any) -> None:
    copy_into(target, np.array(value, target.dtype))


def full(shape: Shape, value: Array) -> Array:
    """An array in which every element is the 0-d `value`."""
    result: Array = cupy.empty(shape, value.dtype)
    copy_into(result, value)
    return result


def zeros(shape: Shape, dtype: NumpyDType) -> Array:
    return full(shape, np.zeros((), dtype))


def empty_in_order_of(x: Array, shape: Shape, dtype: NumpyDType) -> Array:
    """Dense memory whose axes are in the order of those of `x`, or row-major if `x` repeats."""
    return _allocator(dtype, tuple(shape), _order_of(x.shape, x.strides))()


def empty_like(x: Array, shape: Shape | None = None, dtype: NumpyDType | None = None) -> Array:
    """Dense memory in the order of that of `x`, or row-major if `x` is broadcast to `shape`."""
    dtype = x.dtype if dtype is None else dtype
    if shape is None or shape == x.shape:
        return empty_in_order_of(x, x.shape, dtype)
    result: Array = cupy.empty(shape, dtype)
    return result


@functools.lru_cache(maxsize=_MOST_PLANS)
def _allocator(dtype: NumpyDType, shape: Shape, order: Shape) -> Callable[[], Array]:
    return layouts.dense(dtypes.numpy_dtype(dtype), shape, order).allocator()


@functools.lru_cache(maxsize=_MOST_PLANS)
def _order_of(shape: Shape, strides: Shape) -> Shape:
    """Axes of size one keep their places too, since a result may be longer along them."""
    order = layouts.row_major(len(shape))
    longer = [abs(strides[axis]) for axis in order if shape[axis] > 1]
    if 0 in longer or longer == sorted(longer):
        return order
    return tuple(sorted(order, key=lambda axis: abs(strides[axis])))


def _address(x: Any) -> int:
    return int(x.data.ptr)


def _copied(x: Array, dtype: NumpyDType, order: Shape | None) -> Array:
    allocate, launch = _plan_new_copy(*keys_of((x,)), dtype, order)
    copy = allocate()
    launch(copy, x)
    return copy


@functools.lru_cache(maxsize=_MOST_PLANS)
def _plan_new_copy(
    key: Key, dtype: NumpyDType, order: Shape | None
) -> tuple[Callable[[], Array], Launch]:
    (source,) = layouts.layouts_from([key])
    order = _order_of(source.shape, source.strides) if order is None else order
    target = layouts.dense(dtypes.numpy_dtype(dtype), source.shape, order)
    return target.allocator(), _plan_copy(target, source)


class _CopyInto(NamedTuple):
    launch: Launch
    # The distances from the target to the source at which the two may share a byte.
    overlaps: range


@functools.lru_cache(maxsize=_MOST_PLANS)
def _plan_copy_into(*keys: Key) -> _CopyInto:
    target, source = layouts.layouts_from(keys)
    # As in NumPy, the source may have more axes, of size one.
    extra = max(len(source.shape) - len(target.shape), 0)
    sizes = zip(reversed(source.shape), (*reversed(target.shape), *[1] * extra), strict=False)
    if target.is_on_host or any(size not in (1, full) for size, full in sizes):
        needs = f"a target on the GPU, and a source that broadcasts to {list(target.shape)}"
        raise invalid("copy", needs, list(source.shape))
    source = source._replace(shape=source.shape[extra:], strides=source.strides[extra:])
    launch = _plan_copy(target, source)
    if source.is_on_host or not math.prod(target.shape):
        return _CopyInto(launch, range(0))
    (target_start, target_stop), (source_start, source_stop) = map(_span, (target, source))
    return _CopyInto(launch, range(target_start - source_stop + 1, target_stop - source_start))


def _span(x: Layout) -> tuple[int, int]:
    """The bytes that `x` lies within, counted from its first element."""
    reaches = [(size - 1) * stride for size, stride in zip(x.shape, x.strides, strict=True)]
    return sum(min(n, 0) for n in reaches), sum(max(n, 0) for n in reaches) + x.dtype.itemsize


def _plan_copy(target: Layout, source: Layout) -> Launch:
    if target.dtype == source.dtype:
        formula = copying(as_bits(target.dtype))
        return plan_transpose(target, source) or plan_map(formula, [target], [source])
    formula = formula_of([converted(Expr("input", value=0), target.dtype)], [source.dtype])
    return plan_map(formula, [target], [source])

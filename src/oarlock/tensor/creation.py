"""Making tensors from data, from a constant or from a progression."""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from oarlock.backends import devices
from oarlock.core.known_values import is_tracing
from oarlock.core.rebinding import adopt_memory
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import array_on, beside_inputs
from oarlock.core.views import Step
from oarlock.foundation import dtypes, promotion
from oarlock.foundation.dims import (
    Dim,
    Real,
    Symbolic,
    as_float32,
    as_float64,
    is_negative,
    largest,
    same,
)
from oarlock.foundation.dtypes import DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import memory, views
from oarlock.ops.comparison import where
from oarlock.tensor.arguments import (
    Int,
    Ints,
    Number,
    accepts_loose_sizes,
    as_dtype,
    dtype_of,
    dtype_or,
    extent,
    integer,
    integers,
    number,
    scalar,
    shape_of,
)
from oarlock.tensor.assembly import assembled
from oarlock.tensor.binding import method
from oarlock.tensor.devices import Device, moved_to, resolved
from oarlock.tensor.placement import Placement, placed, shows_placement, shows_placement_but

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "to_tensor",
    "zeros",
    "zeros_like",
]


def to_tensor(
    data: Any, dtype: DTypeLike | None = None, place: Device = None, stop_gradient: bool = True
) -> Tensor:
    """A new tensor with a copy of `data`: a number, an array, a Tensor, or nested lists of them."""
    chosen = None if dtype is None else dtypes.numpy_dtype(dtype, "to_tensor")
    if place is None and not devices.gpu_is_started():
        tensor = _copy_of(data, chosen)
    else:
        device = resolved("to_tensor", place)
        with devices.using(device):
            if device is devices.Device.GPU and _is_ready(data, chosen):
                tensor = wrap(array_on("to_tensor", data.view(dtypes.numpy_dtype(data.dtype))))
            else:
                tensor = _copy_of(data, chosen)
        tensor = moved_to("to_tensor", tensor, place)
    if stop_gradient is not True:
        tensor.stop_gradient = stop_gradient
    return tensor


def _copy_of(data: Any, dtype: NumpyDType | None) -> Tensor:
    if not isinstance(data, Tensor):
        return assembled("to_tensor", data, dtype)
    return wrap((memory.clone(data) if dtype is None else memory.cast(data, dtype))._data)


def _is_ready(data: Any, dtype: NumpyDType | None) -> bool:
    """Whether `data` can be uploaded as it is, which spares a batch one copy on the host."""
    if type(data) is not np.ndarray or data.dtype not in dtypes.ANY or is_tracing():
        return False
    return dtype is None or dtype == data.dtype


@method
def __init__(
    self: Tensor, value: Any = (), *sizes: int, place: Device = None, stop_gradient: bool = True
) -> None:
    """A Tensor's memory; a copy of an array; float32 from a list; or zeros of the given sizes."""
    if isinstance(value, int | Dim):
        value = zeros(integers("Tensor", "a size", (value, *sizes)), dtypes.FLOAT32)
    elif sizes:
        raise wrong_type("Tensor", "either data or sizes", "both")
    if not isinstance(value, Tensor):
        value = to_tensor(value, None if isinstance(value, np.ndarray) else dtypes.FLOAT32, place)
    elif place is not None:
        value = moved_to("Tensor", value, place)
    self._data, self._edge, self._storage = value._data, None, None
    adopt_memory("Tensor", self, value)
    self.stop_gradient = stop_gradient


@shows_placement
def full(
    shape: Ints,
    fill_value: Number | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A tensor filled with one value. Integers too give the default floating dtype."""
    value = float(fill_value) if isinstance(fill_value, str) else fill_value
    sizes = integers("full", "a size", shape)
    if isinstance(value, Tensor) and is_tracing():
        own = value._data.dtype
        kind = False if own == dtypes.BOOL else 0j if own in dtypes.COMPLEX else 0.0
        chosen = dtype_or("full", dtype, promotion.dtype_of_number(kind))
        filled = memory.broadcast(scalar("full", "the value", value, chosen), sizes)
        return placed("full", filled, **placement)
    value = number("full", "the value", value)
    natural = promotion.dtype_of_number(value if isinstance(value, bool | complex) else 0.0)
    return placed("full", memory.full(sizes, value, dtype_or("full", dtype, natural)), **placement)


@accepts_loose_sizes(0)
@shows_placement
def zeros(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0, dtype, **placement)


@accepts_loose_sizes(0)
@shows_placement
def ones(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1, dtype, **placement)


@accepts_loose_sizes(0)
@shows_placement
def empty(
    shape: Ints,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A tensor whose elements are yet to be written."""
    return full(shape, 0, dtype, **placement)


@beside_inputs
@shows_placement_but("out")
def full_like(
    x: Tensor,
    fill_value: Number | complex | str,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A tensor filled with one value, with the shape of `x` and by default its dtype."""
    chosen = dtype_or("full_like", dtype, dtype_of("full_like", x))
    return full(x.shape, fill_value, chosen, **placement)


@beside_inputs
@shows_placement_but("out")
def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Zeros with the shape of `x` and by default its dtype."""
    return full_like(x, 0, dtype, **placement)


@beside_inputs
@shows_placement_but("out")
def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """Ones with the shape of `x` and by default its dtype."""
    return full_like(x, 1, dtype, **placement)


@beside_inputs
@shows_placement_but("out")
def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """An unwritten tensor with the shape of `x` and by default its dtype."""
    return full_like(x, 0, dtype, **placement)


@shows_placement
def arange(
    start: Number = 0,
    end: Number | None = None,
    step: Number = 1,
    dtype: DTypeLike | None = None,
    *,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """The numbers from `start` up to but not including `end`, `step` apart."""
    return placed("arange", progression("arange", start, end, step, dtype), **placement)


def progression(
    op: str,
    start: Number,
    end: Number | None,
    step: Number,
    dtype: DTypeLike | None,
    *,
    closed: bool = False,
) -> Tensor:
    """What `arange` gives. If `closed`, it may reach `end`."""
    bounds = (0, extent(start), step) if end is None else (extent(start), extent(end), step)
    first, stop, stride = (number(op, "start, end and step", bound) for bound in bounds)
    has_floats = any(isinstance(value, float | Real) for value in (first, stop, stride))
    chosen = dtype_or(op, dtype, dtypes.default_float() if has_floats else dtypes.INT64)
    if has_floats:
        if not all(isinstance(x, Symbolic) or math.isfinite(x) for x in (first, stop, stride)):
            raise invalid(op, "finite bounds", (first, stop, stride))
        if chosen in dtypes.EXACT:
            first, stop, stride = map(math.trunc, (first, stop, stride))
    if same(stride, 0):
        raise invalid(op, f"a step that is not zero in {chosen}", step)
    if has_floats and chosen in dtypes.INEXACT:
        # Rounding decides whether `end` is reached, so count in the precision that Paddle does.
        real = as_float64 if chosen == dtypes.FLOAT64 else as_float32
        steps = real(real(real(stop) - real(first)) / real(stride))
        length = math.floor(steps) + 1 if closed else math.ceil(steps)
    else:
        length = (stop - first) // stride + 1 if closed else -((first - stop) // stride)
    return memory.count(largest(length, 0), first, stride, chosen)


@shows_placement_but("pin_memory")
def linspace(
    start: Number,
    stop: Number,
    num: Int,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    first, last = number("linspace", "start", start), number("linspace", "stop", stop)
    length = integer("linspace", "num", num)
    if is_negative(length):
        raise invalid("linspace", "a number of points that is not negative", length)
    chosen = dtype_or("linspace", dtype, dtypes.default_float())
    if chosen in dtypes.EXACT:
        first, last = math.trunc(first), math.trunc(last)
    points = memory.count(length, 0, 1, dtypes.FLOAT64)
    if not is_negative(length - 2):
        steps = memory.full((), largest(length - 1, 1), dtypes.FLOAT64)
        values = where(points == steps, last, points * (last - first) / steps + first)
    else:
        values = points + first
    return placed("linspace", as_dtype(values, chosen), **placement)


@shows_placement
def eye(
    num_rows: Int,
    num_columns: Int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    **placement: Unpack[Placement],
) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    matrix = zeros((num_rows, num_rows if num_columns is None else num_columns), dtype)
    one = memory.full((), 1, matrix._data.dtype)
    return placed("eye", views.write_view(matrix, one, (Step("diagonal", (0,)),)), **placement)


def meshgrid(*args: Any, name: str | None = None, indexing: str | None = "ij") -> list[Tensor]:
    """For k vectors, k tensors with k axes, of which each repeats its vector along the others."""
    vectors = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    shapes = [shape_of("meshgrid", vector) for vector in vectors]
    if not shapes or any(len(shape) > 1 for shape in shapes):
        raise invalid("meshgrid", "tensors with at most one axis", [list(s) for s in shapes])
    if indexing not in ("ij", "xy", None):
        raise invalid("meshgrid", "indexing 'ij' or 'xy'", repr(indexing))
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    grid = tuple(vectors[axis].size for axis in axes)
    return [
        memory.broadcast(views.reshaped(vector, (vector.size, *[1] * (len(grid) - 1 - axis))), grid)
        for vector, axis in zip(vectors, axes, strict=True)
    ]

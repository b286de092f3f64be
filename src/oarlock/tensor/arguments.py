"""Reading the many spellings that Paddle accepts for numbers, axes and shapes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from oarlock.backends import devices
from oarlock.core.convert import elements_of
from oarlock.core.known_values import is_tracing, known_contents
from oarlock.core.mode import announce_change
from oarlock.core.mutation import deliver
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Real, Shape, Symbolic
from oarlock.foundation.dtypes import Array, DTypeLike, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops import graph_marks, memory, views

F = TypeVar("F", bound=Callable[..., Any])

# Wherever Paddle takes a number it also takes a tensor or an array with one element.
Int: TypeAlias = "int | Tensor"
Ints: TypeAlias = "Int | Sequence[Int] | Array"
Number: TypeAlias = "float | Tensor"


def shape_of(op: str, x: object) -> Shape:
    """The shape of an argument that must be a Tensor."""
    if not isinstance(x, Tensor):
        raise invalid(op, "a Tensor", type(x).__name__)
    shape: Shape = x._data.shape
    return shape


def dtype_of(op: str, x: object) -> NumpyDType:
    """The dtype of an argument that must be a Tensor."""
    if not isinstance(x, Tensor):
        raise invalid(op, "a Tensor", type(x).__name__)
    dtype: NumpyDType = x._data.dtype
    return dtype


def dtype_or(op: str, dtype: DTypeLike | None, default: NumpyDType) -> NumpyDType:
    return default if dtype is None else dtypes.numpy_dtype(dtype, op)


def as_dtype(x: Tensor, dtype: NumpyDType) -> Tensor:
    """`x` itself if it has `dtype`, and otherwise a copy that does."""
    return x if x._data.dtype == dtype else memory.cast(x, dtype)


def widened(x: Tensor) -> Tensor:
    """`x` in a dtype fit for a computation of several steps: float32 for the half types."""
    return memory.cast(x, dtypes.FLOAT32) if x._data.dtype in dtypes.HALF else x


def number(op: str, what: str, value: Any) -> Any:
    """A Python number, or a symbolic one."""
    if isinstance(value, Tensor):
        value = elements_of(op, value)
    if isinstance(value, np.ndarray | np.generic):
        if value.size != 1:
            raise invalid(op, f"one number for {what}", f"shape {list(value.shape)}")
        value = value.item()
    if not isinstance(value, int | float | complex | Symbolic):
        raise wrong_type(op, f"a number for {what}", type(value).__name__)
    return value


def scalar(op: str, what: str, value: Any, dtype: NumpyDType) -> Tensor:
    """A `number` as a 0-d tensor with no gradient. Neither a trace nor a GPU has to read it.

    Outside a trace a plain number stays on the host, where it goes with tensors of either device.
    """
    if not (isinstance(value, Tensor) and (is_tracing() or value.is_cuda)):
        if devices.current() is devices.Device.CPU or is_tracing():
            return memory.full((), number(op, what, value), dtype)
        with devices.using(devices.Device.CPU):
            return scalar(op, what, value, dtype)
    if any(not isinstance(size, Dim) and size != 1 for size in value._data.shape):
        raise invalid(op, f"one number for {what}", f"shape {list(value.shape)}")
    return as_dtype(views.reshaped(graph_marks.stop_gradient(value), ()), dtype)


def integer(op: str, what: str, value: Any) -> int:
    """A Python integer, or a symbolic size, which acts like one."""
    if type(value) is int:
        return value
    value = number(op, what, value)
    if isinstance(value, float | complex | Real):
        raise wrong_type(op, f"an integer for {what}", value)
    return cast(int, value + 0)  # Makes a bool an int.


def extent(value: Any) -> Any:
    """A symbolic size for a traced tensor that holds one integer; anything else as it is."""
    if not (isinstance(value, Tensor) and is_tracing()) or value._is_number:
        return value
    # The trace takes over a tensor from outside, whose value the next call may not share.
    announce_change(value, is_write=False)
    data = value._data
    is_one = all(not isinstance(size, Dim) and size == 1 for size in data.shape)
    if not is_one or data.dtype not in dtypes.INTEGER or known_contents(value) is not None:
        return value
    count = as_dtype(views.reshaped(value, ()), dtypes.INT64)
    return graph_marks.empty_rows(count).shape[0] - graph_marks.empty_rows(-count).shape[0]


def integers(op: str, what: str, values: Any) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    if isinstance(values, Tensor):
        values = elements_of(op, values)
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple | range):
        values = (values,)
    return tuple([value if type(value) is int else integer(op, what, value) for value in values])


def is_listing(value: object) -> bool:
    """Whether an argument that may be one number or several is the second, even if it has one."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def axis_of(op: str, axis: Int, ndim: int) -> int:
    """An axis counted from the front. A 0-d tensor counts as having one."""
    position = axis if type(axis) is int else int(integer(op, "the axis", axis))
    limit = ndim or 1
    if not -limit <= position < limit:
        raise invalid(op, f"an axis from {-limit} to {limit - 1}", position)
    return position % limit


def axis_and_size(op: str, x: Tensor, axis: Int) -> tuple[int, int]:
    """An axis that `x` really has, counted from the front, and its size."""
    shape = shape_of(op, x)
    if not shape:
        raise invalid(op, "a tensor with at least one axis", "a 0-d tensor")
    position = axis_of(op, axis, len(shape))
    return position, shape[position]


def axes_of(op: str, axes: Ints | None, ndim: int) -> tuple[int, ...]:
    """Distinct axes in rising order. None, or an empty list, means all of them."""
    given = () if axes is None else integers(op, "the axis", axes)
    positions = sorted([axis_of(op, axis, ndim) for axis in given])
    if len(set(positions)) != len(positions):
        raise invalid(op, "distinct axes", list(given))
    return tuple(positions if positions and ndim else range(ndim))


def delivered(op: str, result: Tensor, out: Tensor | None) -> Tensor:
    """`result`, written into `out` if there is one."""
    return result if out is None else deliver(op, result, out)


def accepts_aliases(**names: str) -> Callable[[F], F]:
    """`accepts_aliases(eps="epsilon")` lets `eps=` stand for `epsilon=`.

    The functions of this package list theirs in `keywords.py` instead.
    """

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def renaming(*args: Any, **kwargs: Any) -> Any:
            if not kwargs:
                return function(*args)
            for alias in names.keys() & kwargs:
                if names[alias] in kwargs:
                    needs = f"one of {names[alias]!r} and {alias!r}"
                    raise wrong_type(function.__qualname__, needs, "both")
                kwargs[names[alias]] = kwargs.pop(alias)
            return function(*args, **kwargs)

        return cast(F, renaming)

    return decorate


def accepts_dim(function: F) -> F:
    """Let `dim=` stand for `axis=`."""
    return accepts_aliases(dim="axis")(function)


def accepts_loose_sizes(position: int) -> Callable[[F], F]:
    """Let the list at `position` be spread over the arguments from there on: `zeros(2, 3)`."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def gathering(*args: Any, **kwargs: Any) -> Any:
            if len(args) > position + 1 and isinstance(args[-1], int | np.integer | Dim | Tensor):
                return function(*args[:position], args[position:], **kwargs)
            return function(*args, **kwargs)

        return cast(F, gathering)

    return decorate


def or_with_dim_first(other_form: Callable[..., Tensor] | None = None) -> Callable[[F], F]:
    """Let a function of `(x, index, ...)` also be called as PyTorch's is: `(x, dim, index, ...)`.

    Such a call goes to `other_form`. Without one, the function's third parameter is that axis.
    """

    def decorate(function: F) -> F:
        def reordered(x: Tensor, dim: int, /, *rest: Any, **kwargs: Any) -> Any:
            if rest:
                return function(x, rest[0], dim, *rest[1:], **kwargs)
            return function(x, axis=dim, **kwargs)

        @functools.wraps(function)
        def choosing(*args: Any, **kwargs: Any) -> Any:
            has_dim = type(args[1]) is int if len(args) > 1 else "dim" in kwargs
            return ((other_form or reordered) if has_dim else function)(*args, **kwargs)

        return cast(F, choosing)

    return decorate

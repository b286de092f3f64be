"""The views that CuPy does not make as NumPy does."""

from __future__ import annotations

from oarlock.backends.cuda.table import kernel_for
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid


@kernel_for("diagonal")
def diagonal(x: Array, offset: int) -> Array:
    return x.diagonal(offset, -2, -1)


@kernel_for("reinterpret")
def reinterpret(x: Array, dtype: NumpyDType, itemsize: int) -> Array:
    view = x.view(dtype)
    # A GPU cannot read a misaligned element, and would lose all its memory at the attempt.
    moves = [stride for size, stride in zip(view.shape, view.strides, strict=True) if size > 1]
    if view.size and any(n % dtype.itemsize for n in (view.data.ptr, *moves)):  # type: ignore[attr-defined]
        needs = f"rows that start at multiples of {dtype.itemsize} bytes on a GPU (clone it first)"
        raise invalid("view", needs, f"a slice of {x.dtype}{list(x.shape)} whose rows do not")
    return view

"""Taking complex numbers apart, and putting them together."""

from __future__ import annotations

import numpy as np

from oarlock.backends.shared.arrays import library_of
from oarlock.core.declare import primitive
from oarlock.core.op import Api, ComplexGrads, TensorType, Typed
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.ops.elementwise import elementwise
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import broadcast_shapes, require_dtype, shared_dtype

PART_DTYPES: dtypes.DTypeSet = frozenset({dtypes.FLOAT32, dtypes.FLOAT64})


@elementwise(
    np.conjugate,
    grads={"x": lambda grad: conj(grad)},
    operand_dtypes=dtypes.NUMERIC,
    complex_grads=ComplexGrads.AS_WRITTEN,
    api=Api(),
)
def conj(x: Operand) -> Tensor:
    """Each element with the sign of its imaginary part flipped."""


def conjugated(x: Tensor) -> Tensor:
    """`conj`, without the copy if `x` is real."""
    return conj(x) if x._data.dtype in dtypes.COMPLEX else x


def _infer_imaginary_part(x: Typed) -> TensorType:
    require_dtype("imag", "a tensor", x, dtypes.COMPLEX)
    return TensorType(x.shape, dtypes.real_dtype(x.dtype))


@primitive(
    infer=_infer_imaginary_part,
    kernel=lambda x: x.imag.copy("K"),
    grads={"x": lambda grad: from_parts(zeros((), grad._data.dtype), grad)},
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def imaginary_part(x: Tensor) -> Tensor:
    """The imaginary part of each element. `cast` gives the real one."""


def _infer_from_parts(real: Typed, imag: Typed) -> TensorType:
    dtype = dtypes.complex_dtype(shared_dtype("complex", PART_DTYPES, real, imag))
    return TensorType(broadcast_shapes("complex", real.shape, imag.shape), dtype)


def _from_parts_kernel(real: Array, imag: Array) -> Array:
    # `real + 1j * imag` would turn an infinite part into NaN.
    result: Array = library_of(real).empty(*_infer_from_parts(real, imag))
    result.real, result.imag = real, imag
    return result


@primitive(
    infer=_infer_from_parts,
    kernel=_from_parts_kernel,
    grads={"real": lambda grad: grad, "imag": lambda grad: imaginary_part(grad)},
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    """The complex numbers that have these parts."""

"""Ops that say in a graph what eager code says with grad modes, `assert` and `print`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn, TypeAlias

import numpy as np

from oarlock.backends.cpu import copies
from oarlock.backends.shared.arrays import library_of
from oarlock.core.declare import primitive
from oarlock.core.op import ComplexGrads, Effect, Fusion, TensorType, Typed
from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.shape_rules import require_dtype, require_shape, shared_dtype

Pieces: TypeAlias = tuple[str | int | tuple[str, ...] | None, ...]

_NOTHING = TensorType((0,), dtypes.BOOL)


@primitive(
    infer=lambda x: TensorType(x.shape, x.dtype),
    kernel=copies.clone,
    grads=None,
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x: x,
    only_moves=True,
)
def stop_gradient(x: Tensor) -> Tensor:
    """The values of `x`, as a constant."""


def _infer_rerouted(x: Typed, carrier: Typed) -> TensorType:
    require_shape("with_gradient_of", "a carrier", carrier, x.shape)
    return TensorType(x.shape, shared_dtype("with_gradient_of", dtypes.INEXACT, x, carrier))


@primitive(
    infer=_infer_rerouted,
    kernel=lambda x, carrier: copies.clone(x),
    grads={"x": None, "carrier": lambda grad: grad},
    fusion=Fusion.ELEMENTWISE,
    scalar=lambda x, carrier: x,
    complex_grads=ComplexGrads.AS_WRITTEN,
)
def with_gradient_of(x: Tensor, carrier: Tensor) -> Tensor:
    """The values of `x`, at the place of `carrier` in the autograd graph."""


def _refuse(reason: str) -> NoReturn:
    raise RuntimeError(reason)


@primitive(
    infer=lambda x, sources, reason: TensorType(x.shape, x.dtype),
    kernel=lambda x, sources, reason: copies.clone(x),
    grads={"x": None, "sources": _refuse},
)
def without_derivative(x: Tensor, sources: Sequence[Tensor], reason: str) -> Tensor:
    """The values of `x`, which depend on `sources` in a way that nothing recorded."""


def _infer_check(condition: Typed, message: str) -> TensorType:
    require_shape("check", "a condition", condition, ())
    require_dtype("check", "a condition", condition, frozenset({dtypes.BOOL}))
    return _NOTHING


def _check_kernel(condition: Array, message: str) -> Array:
    if not condition:
        raise AssertionError(message)
    return np.empty(*_NOTHING)


@primitive(infer=_infer_check, kernel=_check_kernel, grads=None, effects=Effect.REPORTING)
def check(condition: Tensor, message: str) -> Tensor:
    """Raise an AssertionError unless `condition` is true."""


def _infer_empty_rows(count: Typed) -> TensorType:
    require_shape("empty_rows", "a count", count, ())
    require_dtype("empty_rows", "a count", count, frozenset({dtypes.INT64}))
    return TensorType((None, 0), dtypes.BOOL)


@primitive(
    infer=_infer_empty_rows,
    kernel=lambda count: np.empty((max(int(count), 0), 0), dtypes.BOOL),
    grads=None,
)
def empty_rows(count: Tensor) -> Tensor:
    """`count` rows of nothing, or none if it is negative. This makes a size out of data."""


def _infer_show(tensors: Sequence[Typed], pieces: Pieces) -> TensorType:
    if sum(piece is None or isinstance(piece, tuple) for piece in pieces) != len(tensors):
        raise invalid("show", "a gap in the text for each tensor", pieces)
    return _NOTHING


def _show_kernel(tensors: Sequence[Array], pieces: Pieces) -> Array:
    shown = (wrap(array) for array in tensors)

    def text_of(piece: str | int | tuple[str, ...] | None) -> str:
        if isinstance(piece, tuple):
            return format(next(shown), *piece)
        return str(next(shown) if piece is None else piece)

    print("".join(map(text_of, pieces)), end="")
    nothing: Array = (library_of(tensors[0]) if tensors else np).empty(*_NOTHING)
    return nothing


@primitive(infer=_infer_show, kernel=_show_kernel, grads=None, effects=Effect.REPORTING)
def show(tensors: Sequence[Tensor], pieces: Pieces) -> Tensor:
    """Print the pieces, with the next tensor in place of each None or `(format_spec,)`."""

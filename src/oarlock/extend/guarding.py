"""Holding users' kernels and shape rules to the contract that built-in ones keep by review.

Generated loops trust the shapes and dtypes that they are promised, and the engine trusts that
a kernel leaves its inputs alone. A slip in either would give wrong numbers far from its cause.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cpu import copies
from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.backends.devices import by_way_of_host
from oarlock.core import op as ops
from oarlock.core.op import Function, Kind, Op, Typed
from oarlock.foundation import dtypes
from oarlock.foundation.dims import Dim, Symbolic
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.ops.shape_rules import broadcast_shapes, require_sizes

_ACCEPTED: dict[str, Any] = {
    "int": int | np.integer | Dim,
    "float": float | int | np.floating | np.integer | Symbolic,
    "bool": bool | np.bool_,
    "str": str,
}


class TensorType(NamedTuple):
    """What a shape rule knows of a tensor. While tracing, a size may be symbolic."""

    shape: tuple[Any, ...]
    dtype: NumpyDType


def guard_elementwise(declaration: Function, rule: Function) -> Op:
    name = declaration.__name__
    apply = map_kernel(rule, declaration.__code__.co_argcount)

    def infer(*operands: Typed) -> ops.TensorType:
        return ops.TensorType(
            broadcast_shapes(name, *(x.shape for x in operands)), operands[0].dtype
        )

    def kernel(*arrays: Array) -> Array:
        shape, dtype = infer(*arrays)
        result = _real_array(name, apply(*map(_read_only, arrays)))
        if result.shape == shape and result.dtype == dtype and result.flags.writeable:
            return result
        # The rule returned an input, ignored one, or changed the dtype on the way.
        if broadcast_shapes(name, result.shape, shape) != shape:
            raise invalid(name, f"its rule to give shape {list(shape)}", list(result.shape))
        return np.broadcast_to(result, shape).astype(dtype)

    fusion = ops.Fusion.ELEMENTWISE
    return Op(
        declaration,
        infer,
        by_way_of_host(kernel),
        False,
        fusion=fusion,
        scalar=rule,
        operand_dtypes=dtypes.FLOATING,
    )


def _real_array(name: str, result: Any) -> Array:
    array = np.asarray(result)
    if array.dtype not in dtypes.REAL | {dtypes.BOOL} or isinstance(result, tuple):
        raise wrong_type(name, "its rule to give real numbers", f"{result!r:.100}")
    return array


def guard_primitive(declaration: Function, run: Function, shape_rule: Function) -> Op:
    name = declaration.__name__

    def infer(*arguments: Any) -> ops.TensorType:
        for (parameter, kind), value in zip(op.parameters.items(), arguments, strict=True):
            annotation = declaration.__annotations__[parameter]
            if kind is Kind.ATTRIBUTE and not _fits(value, annotation):
                raise wrong_type(name, f"{annotation} for {parameter!r}", repr(value))
        types = op.map_inputs(lambda x: TensorType(x.shape, x.dtype), arguments)
        return _read_type(name, shape_rule(*types))

    def kernel(*arguments: Any) -> Array:
        shape, dtype = infer(*arguments)
        result = run(*op.map_inputs(_read_only, arguments))
        if not isinstance(result, np.ndarray | np.generic):
            raise wrong_type(name, "its kernel to return an array", type(result).__name__)
        if (result.shape, result.dtype) != (shape, dtype):
            needs = f"its kernel to return {dtype}{list(shape)}, as its shape rule says"
            raise invalid(name, needs, f"{result.dtype}{list(result.shape)}")
        # The kernel may have returned a view of an input, or an array that it keeps.
        return copies.clone(np.asarray(result).view(dtype))

    op = Op(declaration, infer, by_way_of_host(kernel), is_composite=False)
    return op


def _fits(value: Any, annotation: str) -> bool:
    required = annotation.removesuffix(" | None")
    if value is None:
        return required != annotation
    if required.startswith("tuple["):
        item = required.removeprefix("tuple[").removesuffix(", ...]")
        return isinstance(value, tuple) and all(_fits(each, item) for each in value)
    return isinstance(value, _ACCEPTED[required])


def _read_type(name: str, answer: Any) -> ops.TensorType:
    try:
        sizes, dtype = answer
        shape: tuple[Any, ...] = tuple(
            size if isinstance(size, Dim) else operator.index(size) for size in sizes
        )
    except (TypeError, ValueError):
        raise wrong_type(name, "its shape rule to return (shape, dtype)", repr(answer)) from None
    require_sizes(name, shape)
    return ops.TensorType(shape, dtypes.numpy_dtype(dtype, name))


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view

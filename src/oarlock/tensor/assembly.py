"""Making a tensor from Python data, which in a trace may hold sizes and other tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.core.convert import is_typed, to_array
from oarlock.core.known_values import MOST_ELEMENTS, is_tracing
from oarlock.core.tensor import Tensor, wrap
from oarlock.core.transfer import array_on
from oarlock.foundation.dims import Dim, Symbolic
from oarlock.foundation.dtypes import NumpyDType
from oarlock.foundation.errors import invalid
from oarlock.ops import graph_marks, joining, memory, views
from oarlock.tensor.arguments import as_dtype


def assembled(
    op: str, data: Any, dtype: NumpyDType | None = None, *, keep_precision: bool = False
) -> Tensor:
    """What `to_array` makes of `data`, as a tensor with no gradient."""
    if not is_tracing():
        return wrap(to_array(op, data, dtype, keep_precision=keep_precision))
    if not any(isinstance(leaf, Tensor | Symbolic) for leaf in _leaves(data)):
        return _literal(to_array(op, data, dtype, keep_precision=keep_precision))
    samples = list(map(_sample_of, _leaves(data)))
    chosen = to_array(op, samples, dtype, keep_precision=keep_precision or is_typed(data)).dtype
    return _built(op, data, chosen)


def _is_nested(data: Any) -> bool:
    return isinstance(data, list | tuple) or (
        isinstance(data, np.ndarray) and data.dtype == object and data.ndim > 0
    )


def _leaves(data: Any) -> Iterator[Any]:
    if _is_nested(data):
        for item in data:
            yield from _leaves(item)
    else:
        yield data


def _sample_of(leaf: Any) -> Any:
    """A number that has the same say in the dtype."""
    if isinstance(leaf, Symbolic):
        return 0 if isinstance(leaf, Dim) else 0.0
    if isinstance(leaf, Tensor | np.ndarray):
        return np.zeros((), leaf._data.dtype if isinstance(leaf, Tensor) else leaf.dtype)
    return leaf


def _literal(array: Any) -> Tensor:
    if array.size > MOST_ELEMENTS:
        return wrap(array_on("to_tensor", array))
    return memory.listed(tuple(array.ravel().tolist()), array.shape, array.dtype)


def _built(op: str, data: Any, dtype: NumpyDType) -> Tensor:
    if isinstance(data, Tensor):
        return as_dtype(graph_marks.stop_gradient(data), dtype)
    if isinstance(data, Symbolic):
        return memory.listed((data,), (), dtype)  # type: ignore[arg-type]
    if not _is_nested(data) or not len(data):
        return _literal(to_array(op, data, dtype))
    if all(isinstance(item, int | float | Symbolic) for item in data):
        return memory.listed(tuple(data), (len(data),), dtype)
    parts = [_built(op, item, dtype) for item in data]
    try:
        return joining.concat([views.reshaped(x, (1, *x._data.shape)) for x in parts], 0)
    except ValueError as error:
        raise invalid(op, "nested lists of equal lengths", error) from None

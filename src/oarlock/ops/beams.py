"""Reading the results of a beam search."""

from __future__ import annotations

import numpy as np

from oarlock.core.declare import primitive
from oarlock.core.op import TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.ops.labels import require_below
from oarlock.ops.shape_rules import require_dtype, require_shape


def _infer_gather_tree(ids: Typed, parents: Typed) -> TensorType:
    if ids.ndim != 3:
        raise invalid("gather_tree", "ids of shape [steps, batch, beams]", list(ids.shape))
    require_shape("gather_tree", "parents", parents, ids.shape)
    require_dtype("gather_tree", "ids", ids, dtypes.INTEGER)
    require_dtype("gather_tree", "parents", parents, dtypes.INTEGER)
    return TensorType(ids.shape, ids.dtype)


def _gather_tree_kernel(ids: Array, parents: Array) -> Array:
    steps, batch, width = ids.shape
    require_below("gather_tree", "parents", parents[1:], width)
    paths = np.empty(ids.shape, ids.dtype)
    rows, beams = np.indices((batch, width))
    for time in reversed(range(steps)):
        paths[time], beams = ids[time, rows, beams], parents[time, rows, beams]
    return paths


@primitive(infer=_infer_gather_tree, kernel=_gather_tree_kernel, grads=None)
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The ids along the path that leads to each beam of the last step."""

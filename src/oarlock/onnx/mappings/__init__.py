"""How each of our ops is written in ONNX, by topic. Importing a module registers its mappings.

An op with a composite body or a scalar expression needs one only to become a standard node.
"""

from oarlock.onnx.mappings import (
    creation,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    recurrence,
    reductions,
    resizing,
    shapes,
)

"""What each of Paddle's ops means, as a function of ours."""

from oarlock.jit.paddle_exports.mappings import (
    creation,
    elementwise,
    indexing,
    lists,
    normalization,
    recurrence,
    reductions,
    shapes,
    windows,
)
from oarlock.jit.paddle_exports.mappings.table import MAPPINGS

__all__ = ["MAPPINGS"]

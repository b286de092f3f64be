"""Mixed precision for static graphs. Dynamic graphs have `paddle.amp`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oarlock.foundation.left_out import STATIC_GRAPHS

__all__ = ["fp16_guard"]

__getattr__ = STATIC_GRAPHS.lookup(
    "static.amp",
    """
    AutoMixedPrecisionLists CustomOpLists bf16 cast_model_to_fp16 cast_parameters_to_fp16 decorate
    """,
)


@contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks a static graph's ops for float16. As in Paddle, dynamic graphs are unaffected."""
    yield

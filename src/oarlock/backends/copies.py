"""Copies of arrays on either device, for code that serves both."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.backends import devices
from oarlock.backends.cpu import copies as on_cpu
from oarlock.foundation.dtypes import Array


def copies_for(x: Array) -> Any:
    """The module `copies` of the back end that holds `x`. Both have the same functions."""
    if type(x) is np.ndarray or isinstance(x, np.generic):
        return on_cpu
    gpu = devices.gpu()
    gpu.enter()
    return gpu.copies


def clone(x: Array) -> Array:
    copy: Array = copies_for(x).clone(x)
    return copy


def row_major_copy(x: Array) -> Array:
    copy: Array = copies_for(x).row_major_copy(x)
    return copy


def copy_into(target: Array, source: Array) -> None:
    """`target[...] = source`. The two may overlap, and a 0-d source may be on the host."""
    copies_for(target).copy_into(target, source)

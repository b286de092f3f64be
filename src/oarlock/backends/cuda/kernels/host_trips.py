"""The ops that run on the CPU, between a download and an upload. docs/gpu.md lists them.

Their algorithms are serial, or CuPy lacks them. Each would wait for the GPU anyway, to learn a size
or to check its input.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.backends import devices
from oarlock.backends.cpu import box_bins, lapack, suppression
from oarlock.backends.cuda.table import kernel_for

ON_HOST: dict[str, Callable[..., Any]] = {
    "box_links": box_bins.box_links,
    "decay_by_class": suppression.decay_by_class,
    "eig": lapack.eig,
    "lstsq": lapack.lstsq,
    "propose_boxes": suppression.propose_boxes,
    "suppress": suppression.suppress,
    "suppress_by_class": suppression.suppress_by_class,
}

for _op, _kernel in ON_HOST.items():
    kernel_for(_op)(devices.by_way_of_host(_kernel))

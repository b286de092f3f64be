"""The table of samples that drives the generic tests of every op.

Each module here holds the `ROWS` of one family, and is found without being listed:

    from tests.ops.samples import Row, integers, positive, real

    ROWS = [
        Row("divide", np.divide, (real(2, 3), positive(3)), (real(), positive(2))),
        Row("cumsum", np.cumsum, (real(2, 3), 1), (integers(0, 9, 4), 0)),
    ]

A sample is a tuple of the op's arguments, with a small array for each tensor. Floating arrays are
float64 and stay clear of kinks. The reference takes the same arguments and shares no code with the
op. For several outputs it returns a tuple, with `...` for one that has no independent value.

From these `test_table.py` derives other dtypes, other layouts, empty and 0-d inputs, gradients and
traces. Run one op's tests with `pytest tests/ops -k divide`.
"""

import importlib
import pkgutil
import sys
import zlib

import numpy as np

from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32


class Row:
    """One op's reference and samples. An op may have several rows.

    reference: None only for a random op.
    derivatives: the highest order that is checked.
    dtypes: what the float64 arrays are narrowed to. A half of which the op takes none is left out.
    single: the parameters that stay float32 when the others are narrowed to a half.
    slack: multiplies every tolerance, for an op that is badly conditioned.
    along: restricts a direction of finite differences, for an op whose input has a symmetry.
    invariant: from the results, a tensor that is unique although their complex phases are not.
    """

    def __init__(
        self,
        op,
        reference,
        *samples,
        derivatives=3,
        dtypes=(FLOAT32, FLOAT16, BFLOAT16),
        single=(),
        slack=1,
        along=np.asarray,
        invariant=lambda *results: results[0],
    ):
        self.op = op
        self.reference = reference
        self.samples = samples
        self.derivatives = derivatives
        self.dtypes = dtypes
        self.single = single
        self.slack = slack
        self.along = along
        self.invariant = invariant


_generators = {}


def _generator():
    """One generator per calling module, so that no family's numbers depend on another's."""
    frame = sys._getframe(1)
    while frame.f_globals["__name__"] == __name__:
        frame = frame.f_back
    module = frame.f_globals["__name__"]
    return _generators.setdefault(module, np.random.default_rng(zlib.crc32(module.encode())))


def between(low, high, *shape):
    """Numbers spread evenly over [low, high)."""
    return np.asarray(_generator().uniform(low, high, shape))


def positive(*shape):
    """Numbers from 0.5 to 2."""
    return between(0.5, 2, *shape)


def real(*shape):
    """Numbers of either sign that stay away from zero."""
    return np.asarray(between(0.2, 1.5, *shape) * _generator().choice([-1, 1], shape))


def integers(low, high, *shape):
    """int64 numbers in [low, high)."""
    return np.asarray(_generator().integers(low, high, shape))


def mask(*shape):
    """Truth values."""
    return np.asarray(between(0, 1, *shape) < 0.5)


def all_rows():
    """The rows of every family."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    return [row for name in names for row in importlib.import_module(name).ROWS]

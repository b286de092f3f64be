"""One op's scalar rule as a vectorised, threaded loop."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from oarlock.backends.cpu.native import formula_loop
from oarlock.backends.cpu.native.formula import LANES, Formula, formula_of
from oarlock.backends.cpu.native.tiling import Tiling, plan_tiles
from oarlock.backends.cpu.runtime.kernel import Launch
from oarlock.backends.shared.expressions import NoFormula
from oarlock.backends.shared.strides import broadcast_strides, memory_order
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array, NumpyDType
from oarlock.foundation.scalar import ScalarRule, expressions


@functools.lru_cache(maxsize=1024)
def formula_for(rule: ScalarRule, *dtypes: NumpyDType) -> Formula | None:
    """None if the rule uses more of NumPy than loops have."""
    try:
        return formula_of(expressions(rule, len(dtypes)), dtypes)
    except (NoFormula, TypeError, AttributeError):
        return None


@functools.cache
def can_compile(rule: ScalarRule, arity: int) -> bool:
    """Whether a loop takes and gives float32 alone, and has NumPy's bits."""
    formula = formula_for(rule, *[FLOAT32] * arity)
    return formula is not None and formula.is_exact and {*formula.result_dtypes} == {FLOAT32}


def plan(shape: Shape, arrays: Sequence[Array]) -> Tiling:
    """A loop over `arrays`, broadcast to `shape`, in the order of the first one's memory."""
    return _plan(
        shape,
        *[
            (a.itemsize, a.strides if a.shape == shape else broadcast_strides(a, len(shape)))
            for a in arrays
        ],
    )


@functools.lru_cache(maxsize=1024)
def _plan(shape: Shape, *layouts: tuple[int, Shape]) -> Tiling:
    strides = [tuple(stride // itemsize for stride in each) for itemsize, each in layouts]
    return plan_tiles(shape, memory_order(strides[0]), strides)


def is_vectorisable(loop: Tiling) -> bool:
    is_worth_it = loop.sizes.length >= LANES or loop.sizes.rows == 1
    return is_worth_it and loop.steps[0] == 1 and {*loop.steps} <= {0, 1}


def plan_dense(size: int, arrays: int) -> Tiling:
    """A loop over arrays that have no gaps, and are laid out alike."""
    return _plan((size,), *[(1, (1,))] * arrays)


def prepare(
    rule: ScalarRule, loop: Tiling, outputs: list[Array], inputs: list[Array | float]
) -> Launch:
    """`loop` must be vectorisable, and planned for the outputs and then the input arrays."""
    formula = formula_for(rule, *map(dtype_of, inputs))
    assert formula is not None
    return formula_loop.prepare(formula, loop, outputs, inputs)


def dtype_of(operand: Array | float) -> NumpyDType:
    return FLOAT32 if isinstance(operand, float) else operand.dtype

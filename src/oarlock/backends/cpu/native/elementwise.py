"""One op's scalar rule as a vectorised, threaded loop."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from oarlock.backends.cpu.native import formula_loop
from oarlock.backends.cpu.native.formula import LANES, Formula, NoFormula, formula_of
from oarlock.backends.cpu.native.strided import broadcast_strides, memory_order
from oarlock.backends.cpu.native.tiling import Tiling, plan_tiles
from oarlock.backends.cpu.runtime.kernel import Launch
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32, Array
from oarlock.foundation.scalar import ScalarRule, expressions


@functools.cache
def rule_formula(rule: ScalarRule, arity: int) -> Formula:
    return formula_of(expressions(rule, arity), [FLOAT32] * arity)


@functools.cache
def can_compile(rule: ScalarRule, arity: int) -> bool:
    """Only if the loop gives NumPy's bits, so that a result never depends on an array's size."""
    try:
        formula = rule_formula(rule, arity)
    except (NoFormula, TypeError, AttributeError):  # The rule uses more of NumPy than loops have.
        return False
    return formula.is_exact and {*formula.result_dtypes} == {FLOAT32}


def plan(shape: Shape, arrays: Sequence[Array]) -> Tiling:
    """A loop over `arrays`, broadcast to `shape`, in the order of the first one's memory."""
    return _plan(
        shape,
        *[a.strides if a.shape == shape else broadcast_strides(a, len(shape)) for a in arrays],
    )


@functools.lru_cache(maxsize=1024)
def _plan(shape: Shape, *byte_strides: Shape) -> Tiling:
    strides = [tuple(stride // FLOAT32.itemsize for stride in each) for each in byte_strides]
    return plan_tiles(shape, memory_order(strides[0]), strides)


def is_vectorisable(loop: Tiling) -> bool:
    is_worth_it = loop.sizes.length >= LANES or loop.sizes.rows == 1
    return is_worth_it and loop.steps[0] == 1 and {*loop.steps} <= {0, 1}


def plan_dense(size: int, arrays: int) -> Tiling:
    """A loop over arrays that have no gaps, and are laid out alike."""
    return _plan((size,), *[(FLOAT32.itemsize,)] * arrays)


def prepare(
    rule: ScalarRule, loop: Tiling, outputs: list[Array], inputs: list[Array | float]
) -> Launch:
    """`loop` must be vectorisable, and planned for the outputs and then the input arrays."""
    return formula_loop.prepare(rule_formula(rule, len(inputs)), loop, outputs, inputs)

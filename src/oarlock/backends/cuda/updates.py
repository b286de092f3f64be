"""One scalar rule over many sets of arrays in a few launches: an optimizer's step."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import cupy

from oarlock.backends.cuda import reductions
from oarlock.backends.cuda.elementwise import formula_for
from oarlock.backends.cuda.loops.formula import Formula, formula_of
from oarlock.backends.cuda.loops.layouts import Key, Layout, dense
from oarlock.backends.cuda.loops.sets import OverSets, blocks_for, over_sets
from oarlock.backends.cuda.runtime import memory, session
from oarlock.backends.cuda.runtime.prelude import computed_as
from oarlock.backends.shared.expressions import converted
from oarlock.backends.shared.strides import memory_order
from oarlock.foundation.dtypes import FLOAT64, FLOATING, Array, NumpyDType
from oarlock.foundation.scalar import Expr, ScalarRule, expressions


def can_update(rule: ScalarRule, arity: int, arrays: Sequence[Any], updated: int) -> bool:
    """Whether they are dense, laid out alike, and of one floating dtype once halves are widened."""
    keys = [(x.dtype, x.shape, x.strides) for x in arrays if type(x) is cupy.ndarray]
    return len(keys) == len(arrays) and _can_update(rule, arity, updated, *keys)


@functools.lru_cache(maxsize=4096)
def _can_update(rule: ScalarRule, arity: int, updated: int, *keys: Key) -> bool:
    first, *others = arrays = [Layout(*key) for key in keys]
    dtype, shape, ndim = computed_as(first.dtype), first.shape, len(first.shape)
    if dtype not in FLOATING or any(
        (computed_as(x.dtype), x.shape) != (dtype, shape) for x in others
    ):
        return False
    steps = dense(dtype, shape, memory_order(first.strides)).steps(ndim)
    is_dense = not math.prod(shape) or all(x.steps(ndim) == steps for x in arrays)
    dtypes = tuple(x.dtype for x in arrays)
    return is_dense and _formula(rule, arity, updated, dtypes) is not None


def _formula(
    rule: ScalarRule, arity: int, updated: int, dtypes: tuple[NumpyDType, ...]
) -> Formula | None:
    numbers = (computed_as(dtypes[0]),) * (arity - len(dtypes))
    return formula_for(rule, dtypes + numbers, dtypes[:updated])


def update(rule: ScalarRule, updated: int, sets: list[list[Array]], numbers: list[float]) -> None:
    """Each set of arrays, and then its share of `numbers`, are the arguments of `rule`.

    Its results replace the leading arrays. Each set passes `can_update`, and no array that is
    replaced overlaps another.
    """
    session.enter()
    share = len(numbers) // len(sets)
    for dtypes, positions in _by_dtypes(sets).items():
        formula = _formula(rule, len(dtypes) + share, updated, dtypes)
        over_sets(formula, len(dtypes), updated)(
            [sets[n] for n in positions], [numbers[n * share : (n + 1) * share] for n in positions]
        )


def can_measure(x: Array) -> bool:
    return can_update(_unchanged, 1, [x], 1)


def measure(
    term: ScalarRule, arrays: Sequence[Array], change: ScalarRule | None = None, *numbers: float
) -> float:
    """The sum of `term` over all the elements, in float64. It waits for the GPU once.

    Each array passes `can_measure`. With `change`, it is first replaced by `change(x, *numbers)`.
    """
    totals = _totals_by_block(term, [[x] for x in arrays], change, numbers)
    return float(memory.download(reductions.sum_over(totals, (0,), False)))


def measure_each(term: ScalarRule, arrays: Sequence[Array]) -> list[float]:
    """`measure` for each array, with one wait for them all."""
    sets = [[x] for x in arrays]
    totals = memory.download(_totals_by_block(term, sets, None, ()))
    sums, start = [0.0] * len(sets), 0
    for position in itertools.chain(*_by_dtypes(sets).values()):
        end = start + blocks_for([sets[position]])
        sums[position], start = float(totals[start:end].sum()), end
    return sums


def _totals_by_block(
    term: ScalarRule, sets: list[list[Array]], change: ScalarRule | None, numbers: Sequence[float]
) -> Array:
    """The sets' blocks lie in the order of `_by_dtypes`."""
    session.enter()
    totals, start = memory.empty((blocks_for(sets),), FLOAT64), 0
    for (dtype,), positions in _by_dtypes(sets).items():
        own = [sets[n] for n in positions]
        _measuring(term, change, dtype, len(numbers))(own, [numbers] * len(own), totals[start:])
        start += blocks_for(own)
    return totals


def _unchanged(x: Any) -> Any:
    return x


def _by_dtypes(sets: Sequence[Sequence[Array]]) -> dict[tuple[NumpyDType, ...], list[int]]:
    positions: dict[tuple[NumpyDType, ...], list[int]] = {}
    for position, arrays in enumerate(sets):
        positions.setdefault(tuple([x.dtype for x in arrays]), []).append(position)
    return positions


@functools.lru_cache(maxsize=64)
def _measuring(
    term: ScalarRule, change: ScalarRule | None, dtype: NumpyDType, numbers: int
) -> OverSets:
    changed = [converted(x, dtype) for x in expressions(change, 1 + numbers)] if change else []
    wide = converted(changed[0] if changed else Expr("input", value=0), FLOAT64)
    results = [*changed, converted(term(wide), FLOAT64)]
    return over_sets(formula_of(results, [dtype, *[computed_as(dtype)] * numbers]), 1, len(changed))

"""A formula over broadcast arrays, some of whose results are reduced along some axes.

The threads of a block form `slots` groups, each of which shares a vector of totals. When there are
too few totals to fill the GPU, several blocks share them too, and a second launch joins their
parts. Nothing is atomic, so results repeat exactly.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock.backends.cuda.loops import walks
from oarlock.backends.cuda.loops.formula import Formula, formula_of
from oarlock.backends.cuda.loops.layouts import Layout, dense
from oarlock.backends.cuda.loops.operands import Staging
from oarlock.backends.cuda.loops.reduction_source import Total, Variant, accumulator, kernel_of
from oarlock.backends.cuda.loops.walks import THREADS, Access, ceil_div
from oarlock.backends.cuda.runtime import session
from oarlock.backends.cuda.runtime.kernel import Launch
from oarlock.backends.shared.expressions import converted
from oarlock.backends.shared.strides import joined_axes
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT64, FLOATING
from oarlock.foundation.scalar import Expr

_WARP = 32
_AXES_OF_SMALL_LOOPS = 3
_BLOCKS_PER_MULTIPROCESSOR = 4
_MOST_SPLITS = 65535
# What one thread adds in a row: so many that a second launch pays, the fewest that are worth a
# block, and the most that float32 takes without drifting.
_TERMS_WORTH_SPLITTING = 32
_FEWEST_TERMS = 8
_MOST_TERMS = 256
# With fewer vectors than this, waiting for memory takes longer than reading it.
_FEW_VECTORS = 2**18


class _Tiling(NamedTuple):
    # The threads of a block that share a total, and how far apart they are.
    sharing: int
    spacing: int
    blocks: int
    splits: int


def plan_reduction(
    formula: Formula,
    totals: Sequence[Total],
    shape: Shape,
    order: Shape,
    axes: Sequence[int],
    outputs: Sequence[Layout],
    inputs: Sequence[Layout],
    count: int,
) -> Launch:
    """A launch on the outputs, the inputs, and then a dense array for each total.

    The formula gives the outputs, and then each total's term in the dtype of its accumulator.
    The axes that remain are laid out in `order`, innermost first. A mean is divided by `count`.
    """
    staging = Staging(shape, order, outputs, inputs)
    arrays = staging.layouts
    steps = [x.steps(len(shape)) for x in arrays]
    is_small = math.prod(shape) <= walks.SMALL
    kept, reduced = (
        walks.padded(
            joined_axes(shape, tuple(axis for axis in order if (axis in axes) == side), steps),
            _AXES_OF_SMALL_LOOPS if is_small else 1,
            len(arrays),
        )
        for side in (False, True)
    )
    results, terms = (math.prod(axis.size for axis in side) for side in (kept, reduced))
    if not results:
        return lambda *arrays: None
    is_inner = next((axis in axes for axis in order if shape[axis] > 1), True)
    along = [*reduced, *kept] if is_inner else [*kept, *reduced]
    lanes = 1 if is_small else math.gcd(along[0].size, walks.most_lanes(arrays))
    accesses = tuple(
        walks.access_along(x, [axis.strides[array] for axis in along], lanes)
        for array, x in enumerate(arrays)
    )
    loads = sum(access is not Access.VALUE for access in accesses[len(outputs) :])
    batch = 1 if is_small or loads > 4 else 2 if loads > 2 else 4
    if is_inner:
        tiling = _split(results, terms // lanes, _sharing_rows(results, terms // lanes), 1)
    else:
        sharing = _sharing_columns(results // lanes, terms)
        tiling = _split(results // lanes, terms, sharing, THREADS // sharing)
    is_wide = walks.needs_wide_index(shape, steps)
    words = [tiling.sharing, tiling.spacing, *walks.walk_words(kept), *walks.walk_words(reduced)]
    members = struct.pack("d", count) + walks.packed_words(words, is_wide)
    plan = walks.as_struct(members + bytes(-len(members) % 8))
    parts = [_part_of(total) for total in totals] if tiling.splits > 1 else totals
    variant = Variant(
        accesses, len(kept), len(reduced), lanes, is_inner or lanes == 1, batch, is_wide
    )
    kernel = kernel_of(formula, tuple(parts), variant)
    launch = staging.before(kernel.prepared((tiling.blocks, tiling.splits), THREADS, plan))
    if tiling.splits == 1:
        return launch
    layouts = [dense(part.dtype, (tiling.splits, results), (1, 0)) for part in parts]
    return _in_two_launches(launch, totals, layouts, count)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _sharing_rows(rows: int, vectors: int) -> int:
    """Neighbours read neighbours. Within one warp they join their totals without a barrier."""
    sharing = max(_power_of_two(min(vectors, 8)), _power_of_two(vectors // 4))
    fills_gpu = rows * _WARP >= _most_blocks() * THREADS and vectors <= _WARP * _MOST_TERMS
    return min(sharing, _WARP if fills_gpu else THREADS)


def _sharing_columns(vectors: int, rows: int) -> int:
    width = min(_power_of_two(vectors), 4 if vectors * rows < _FEW_VECTORS else _WARP)
    return min(THREADS // width, _power_of_two(rows // 4))


def _most_blocks() -> int:
    return _BLOCKS_PER_MULTIPROCESSOR * session.multiprocessors()


def _split(slots: int, terms: int, sharing: int, spacing: int) -> _Tiling:
    blocks, each = ceil_div(slots, THREADS // sharing), ceil_div(terms, sharing)
    splits = 1
    if each > _TERMS_WORTH_SPLITTING:
        filling = min(_most_blocks() // blocks, each // _FEWEST_TERMS)
        splits = min(max(filling, ceil_div(each, _MOST_TERMS)), _MOST_SPLITS)
    return _Tiling(sharing, spacing, blocks, splits)


def _part_of(total: Total) -> Total:
    dtype = FLOAT64 if total.dtype in FLOATING else accumulator(total.dtype, total.dtype)
    return Total(total.function, dtype, is_mean=False)


def _in_two_launches(
    first: Launch, totals: Sequence[Total], parts: Sequence[Layout], count: int
) -> Launch:
    terms = [converted(Expr("input", value=n), part.dtype) for n, part in enumerate(parts)]
    formula = formula_of(terms, [part.dtype for part in parts])
    second = plan_reduction(formula, totals, parts[0].shape, (1, 0), (0,), [], parts, count)
    allocators = [part.allocator() for part in parts]

    def launch(*arrays: Any) -> None:
        partial = [allocate() for allocate in allocators]
        first(*arrays[: -len(partial)], *partial)
        second(*partial, *arrays[-len(partial) :])

    return launch

"""A formula over broadcast arrays. Each thread takes one vector of neighbouring elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from oarlock.backends.cuda.loops import walks
from oarlock.backends.cuda.loops.formula import STORED_TYPES, Formula
from oarlock.backends.cuda.loops.functions import helpers_for
from oarlock.backends.cuda.loops.layouts import Layout
from oarlock.backends.cuda.loops.operands import Staging, parameters
from oarlock.backends.cuda.loops.walks import THREADS, Access
from oarlock.backends.cuda.runtime.kernel import Kernel, Launch
from oarlock.backends.shared.strides import Axis, joined_axes, memory_order

_AXES_OF_SMALL_LOOPS = 4

_SOURCE = """
typedef Walk<{axes}, {arrays}> Plan;

template <int N>
__device__ __forceinline__ void elements({parameters}, const Plan& walk, Index i) {{
    {vectors}
#pragma unroll
    for (int lane = 0; lane < N; ++lane) formula({arguments});
    {stores}
}}

extern "C" __global__ void __launch_bounds__({threads})
map({parameters}, const Plan walk) {{
    Index i = ((Index)blockIdx.x * {threads} + threadIdx.x) * {lanes};
    if (i + {lanes} <= walk.size) return elements<{lanes}>({pointers}, walk, i);
    {tail}
}}
"""
_TAIL = """
#pragma unroll 1
    for (; i < walk.size; ++i) elements<1>({pointers}, walk, i);"""


def plan_map(formula: Formula, outputs: Sequence[Layout], inputs: Sequence[Layout]) -> Launch:
    """A launch on the outputs, which have one shape, and then on inputs that broadcast to it.

    An output may also be an input, but may not overlap one in any other way.
    """
    shape = outputs[0].shape
    if not (size := math.prod(shape)):
        return lambda *arrays: None
    order = memory_order(outputs[0].steps(len(shape)))
    staging = Staging(shape, order, outputs, inputs)
    arrays = staging.layouts
    steps = [x.steps(len(shape)) for x in arrays]
    axes = joined_axes(shape, order, steps)
    if size <= walks.SMALL:
        lanes, axes = 1, walks.padded(axes, _AXES_OF_SMALL_LOOPS, len(arrays))
    else:
        lanes = walks.most_lanes(arrays)
    accesses = tuple(_access(x, array, axes, lanes) for array, x in enumerate(arrays))
    is_wide = walks.needs_wide_index(shape, steps)
    walk = walks.as_struct(walks.packed_words(walks.walk_words(axes), is_wide))
    kernel = _kernel(formula, accesses, len(axes), lanes, is_wide)
    return staging.before(kernel.prepared(walks.ceil_div(size, lanes * THREADS), THREADS, walk))


def _access(x: Layout, array: int, axes: Sequence[Axis], lanes: int) -> Access:
    steps = [axis.strides[array] for axis in axes]
    if lanes > 1 and not x.is_on_host:
        flat = [math.prod(axis.size for axis in axes[:inner]) for inner in range(len(axes))]
        if steps == flat and walks.is_aligned(x, lanes):
            return Access.DENSE
        if len(axes) > 1 and axes[0].size % lanes and any(steps):
            return Access.SCATTERED
    return walks.access_along(x, steps, lanes)


@functools.cache
def _kernel(
    formula: Formula, accesses: tuple[Access, ...], axes: int, lanes: int, is_wide: bool
) -> Kernel:
    dtypes, stored = (*formula.result_dtypes, *formula.input_dtypes), len(formula.results)
    vectors, stores, lane_of = [], [], []
    for array, (dtype, access) in enumerate(zip(dtypes, accesses, strict=True)):
        place = access.value.format(
            pointer=f"p{array}", walk="walk", index="i", array=array,
            offset=f"walk.offset(i, {array})",
        )  # fmt: skip
        if array < stored:
            vectors.append(f"Vector<{STORED_TYPES[dtype]}, N> v{array};")
            stores.append(f"store<N>(v{array}, {place});")
        elif access is not Access.VALUE:
            vectors.append(f"const auto v{array} = load<N>({place});")
        lane_of.append(f"p{array}" if access is Access.VALUE else f"v{array}.at[lane]")
    pointers = ", ".join(f"p{array}" for array in range(len(accesses)))
    loop = _SOURCE.format(
        axes=axes,
        arrays=len(accesses),
        threads=THREADS,
        lanes=lanes,
        parameters=", ".join(parameters(formula, accesses)),
        pointers=pointers,
        vectors="\n    ".join(vectors),
        arguments=", ".join(lane_of[stored:] + lane_of[:stored]),
        stores="\n    ".join(stores),
        tail=_TAIL.format(pointers=pointers) if lanes > 1 else "",
    )
    function = formula.function("formula")
    return Kernel(walks.declarations(is_wide) + helpers_for(function) + function + loop)

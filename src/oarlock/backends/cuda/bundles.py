"""One launch for many small arrays, such as a network's weights or its running statistics."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import cupy
import numpy as np

from oarlock.backends.cuda import copies
from oarlock.backends.cuda.loops.formula import STORED_TYPES, Formula, copying, formula_of
from oarlock.backends.cuda.loops.functions import helpers_for
from oarlock.backends.cuda.loops.layouts import VECTOR_BYTES
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.shared.expressions import converted
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT64, UINT8, Array, NumpyDType
from oarlock.foundation.scalar import Expr

# The count of elements, and the addresses of the result and of two operands.
_Row: TypeAlias = tuple[int, int, int, int]

# The table is a kernel's argument, which a CUDA graph records by value. It must fit in 4 KiB.
_MOST_ROWS = 112
_TABLE = np.dtype([("rows", np.uint64, (_MOST_ROWS, 4)), ("ends", np.uint32, _MOST_ROWS)])
_THREADS = 256

_SOURCE = """
struct Table {{ uint64 rows[{rows}][4]; uint32 ends[{rows}]; }};

template <int N>
__device__ __forceinline__ void elements(const uint64* row, uint64 i) {{
    {loads}
    Vector<{result}, N> y;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) formula({arguments}, y.at[lane]);
    *(Vector<{result}, N>*)(({result}*)row[1] + i) = y;
}}

extern "C" __global__ void __launch_bounds__({threads})
bundle(const __grid_constant__ Table table, int count) {{
    int low = 0, high = count - 1;
    while (low < high) {{
        int middle = (low + high) / 2;
        if (blockIdx.x < table.ends[middle]) high = middle; else low = middle + 1;
    }}
    const uint64* row = table.rows[low];
    uint32 block = blockIdx.x - (low ? table.ends[low - 1] : 0);
    uint64 i = ((uint64)block * {threads} + threadIdx.x) * {lanes};
    if (i + {lanes} <= row[0]) return elements<{lanes}>(row, i);
#pragma unroll 1
    for (; i < row[0]; ++i) elements<1>(row, i);
}}
"""
_LOAD = "const Vector<{type}, N> x{n} = *(const Vector<{type}, N>*)((const {type}*)row[{at}] + i);"


def is_packed(x: Any) -> bool:
    """Whether `x` is aligned and fills its memory, with its axes in any order."""
    return not x.data.ptr % VECTOR_BYTES and (
        x.flags.c_contiguous or _has_no_gaps(x.shape, x.strides, x.itemsize)
    )


def packed(x: Array) -> Array:
    return x if is_packed(x) else copies.clone(x)


def copy_each(targets: Sequence[Any], sources: Sequence[Any]) -> None:
    """`target[...] = source` for each pair, of one shape and dtype. No two arrays overlap."""
    rows = []
    for target, source in zip(targets, sources, strict=True):
        if _lie_alike(target, source) and is_packed(target):
            rows.append((target.nbytes, target.data.ptr, source.data.ptr, 0))
        else:
            copies.copy_into(target, source)
    _launch(copying(UINT8), rows)


def cast_each(arrays: Sequence[Array], dtype: NumpyDType) -> list[Array]:
    """For real floating arrays of one dtype."""
    formula = formula_of([converted(Expr("input", value=0), dtype)], [arrays[0].dtype])
    return _map_each(formula, [[packed(x)] for x in arrays])


def moving_averages(
    runnings: Sequence[Array], batches: Sequence[Array], momentum: float
) -> list[Array]:
    """New running statistics. The old ones have one dtype, and so have the batch's."""
    old, batch = (converted(Expr("input", value=n), FLOAT64) for n in range(2))
    average = converted(momentum * old + (1 - momentum) * batch, runnings[0].dtype)
    formula = formula_of([average], [runnings[0].dtype, batches[0].dtype])
    pairs = zip(runnings, batches, strict=True)
    return _map_each(formula, [[packed(copies.row_major(x)) for x in pair] for pair in pairs])


def _map_each(formula: Formula, calls: list[list[Any]]) -> list[Array]:
    """Each result lies in memory as its operands do, which are packed."""
    (dtype,) = formula.result_dtypes
    results: list[Any] = []
    rows: list[_Row] = []
    for operands in calls:
        first, last = operands[0], operands[-1]
        results.append(copies.empty_like(first, dtype=dtype))
        rows.append((first.size, results[-1].data.ptr, first.data.ptr, last.data.ptr))
    _launch(formula, rows)
    return results


def _lie_alike(target: Any, source: Any) -> bool:
    return (
        type(source) is cupy.ndarray
        and not source.data.ptr % VECTOR_BYTES
        and (
            target.strides == source.strides
            or (target.flags.c_contiguous and source.flags.c_contiguous)
        )
    )


@functools.lru_cache(maxsize=4096)
def _has_no_gaps(shape: Shape, strides: Shape, itemsize: int) -> bool:
    covered = itemsize
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride != covered:
            return False
        covered *= size
    return True


def _launch(formula: Formula, rows: list[_Row]) -> None:
    for start in range(0, len(rows), _MOST_ROWS):
        (kernel, per_block), some = _kernel(formula), rows[start : start + _MOST_ROWS]
        ends = list(itertools.accumulate(-(-row[0] // per_block) for row in some))
        table = np.zeros(1, _TABLE)
        table["rows"][0, : len(some)], table["ends"][0, : len(some)] = some, ends
        kernel(ends[-1], _THREADS, table, len(some))


@functools.cache
def _kernel(formula: Formula) -> tuple[Kernel, int]:
    """The kernel, and the elements that one of its blocks takes."""
    inputs, (result,) = formula.input_dtypes, formula.result_dtypes
    lanes = VECTOR_BYTES // max(dtype.itemsize for dtype in (*inputs, result))
    loads = (_LOAD.format(type=STORED_TYPES[x], n=n, at=n + 2) for n, x in enumerate(inputs))
    source = formula.function("formula") + _SOURCE.format(
        rows=_MOST_ROWS,
        threads=_THREADS,
        lanes=lanes,
        result=STORED_TYPES[result],
        loads="\n    ".join(loads),
        arguments=", ".join(f"x{n}.at[lane]" for n in range(len(inputs))),
    )
    return Kernel(helpers_for(source) + source), _THREADS * lanes

"""One formula over many sets of dense arrays, in as few launches as their table needs.

The table travels as an argument, so nothing is uploaded. Each block takes a chunk of one set.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import Any

from oarlock.backends.cuda.loops import walks
from oarlock.backends.cuda.loops.formula import STORED_TYPES, Formula
from oarlock.backends.cuda.loops.functions import helpers_for
from oarlock.backends.cuda.loops.reduction_source import JOINING
from oarlock.backends.cuda.loops.walks import THREADS, ceil_div
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.foundation.dtypes import Array

_CHUNK = 4096
# Every driver takes 4096 bytes of arguments.
_TABLE_BYTES = 4064

_SOURCE = """
struct Set {{
    int64 first_block, size;
    {members}
}};
struct Table {{
    int64 count;
    Set sets[{capacity}];
}};
struct Sum {{ __device__ static double of(double x, double y) {{ return x + y; }} }};

template <typename T> __device__ __forceinline__ bool is_aligned(const T* p) {{
    return (uint64)p % alignof(Vector<T, 4>) == 0;
}}

template <int N> __device__ __forceinline__ void elements(const Set& set, int64 i, double& total) {{
    {vectors}
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {{
        double term = 0;
        formula({arguments});
        total += term;
    }}
    {stores}
}}

extern "C" __global__ void __launch_bounds__({threads})
over_sets(double* totals, const __grid_constant__ Table table) {{
    const int64 block = table.sets[0].first_block + blockIdx.x;
    int low = 0, high = table.count;
    while (high - low > 1) {{
        const int middle = (low + high) / 2;
        if (table.sets[middle].first_block <= block) low = middle;
        else high = middle;
    }}
    const Set set = table.sets[low];
    const int64 start = (block - set.first_block) * {chunk};
    const int count = set.size - start < {chunk} ? set.size - start : {chunk};
    const int whole = {is_aligned} ? count / 4 * 4 : 0;
    double total = 0;
    for (int i = threadIdx.x * 4; i < whole; i += THREADS * 4) elements<4>(set, start + i, total);
#pragma unroll 1
    for (int i = whole + threadIdx.x; i < count; i += THREADS) elements<1>(set, start + i, total);
    {summing}
}}
"""
_SUMMING = """__shared__ double scratch[THREADS];
    join_threads<Sum, 1>(&total, THREADS, 1, scratch);
    if (threadIdx.x == 0) totals[block] = total;"""


def blocks_for(sets: Sequence[Sequence[Array]]) -> int:
    return sum(ceil_div(arrays[0].size, _CHUNK) for arrays in sets)


class OverSets:
    """The formula takes `arrays` arrays and then numbers, and replaces the first `updated` arrays.

    It may have one more result, of dtype float64. Then each block writes its sum of that.
    """

    def __init__(self, formula: Formula, arrays: int, updated: int) -> None:
        numbers = len(formula.input_dtypes) - arrays
        self._row = struct.Struct(f"2q{arrays}Q{numbers}d")
        self._capacity = _TABLE_BYTES // self._row.size
        self._kernel = Kernel(_source(formula, arrays, updated, self._capacity))

    def __call__(
        self,
        sets: Sequence[Sequence[Any]],
        numbers: Sequence[Sequence[float]],
        totals: Array | None = None,
    ) -> None:
        """The arrays of a set are dense and laid out alike. `totals` has `blocks_for` elements."""
        pack, rows, first, end = self._row.pack, [], 0, 0
        for arrays, own in zip(sets, numbers, strict=True):
            if size := arrays[0].size:
                rows.append(pack(end, size, *[x.data.ptr for x in arrays], *own))
                end += ceil_div(size, _CHUNK)
                if len(rows) == self._capacity:
                    self._launch(rows, end - first, totals)
                    rows, first = [], end
        self._launch(rows, end - first, totals)

    def _launch(self, rows: list[bytes], blocks: int, totals: Array | None) -> None:
        table = b"".join(rows).ljust(self._capacity * self._row.size, b"\0")
        self._kernel(blocks, THREADS, totals, walks.as_struct(struct.pack("q", len(rows)) + table))


# A CUDA graph may hold any of these kernels, so none is dropped.
over_sets = functools.cache(OverSets)


def _source(formula: Formula, arrays: int, updated: int, capacity: int) -> str:
    types = [STORED_TYPES[dtype] for dtype in formula.input_dtypes]
    each, numbers = range(arrays), range(arrays, len(types))
    has_total = len(formula.results) > updated
    arguments = [f"v{n}.at[lane]" for n in each] + [f"({types[n]})set.x{n}" for n in numbers]
    arguments += [f"new{n}.at[lane]" for n in range(updated)] + ["term"] * has_total
    vectors = [f"const auto v{n} = load<N>(set.p{n} + i);" for n in each]
    vectors += [f"Vector<{types[n]}, N> new{n};" for n in range(updated)]
    loop = _SOURCE.format(
        members=" ".join(
            [*(f"{types[n]}* p{n};" for n in each), *(f"double x{n};" for n in numbers)]
        ),
        capacity=capacity,
        threads=THREADS,
        chunk=_CHUNK,
        vectors=" ".join(vectors),
        arguments=", ".join(arguments),
        stores=" ".join(f"store<N>(new{n}, set.p{n} + i);" for n in range(updated)),
        is_aligned=" && ".join(f"is_aligned(set.p{n})" for n in each),
        summing=_SUMMING if has_total else "",
    )
    function = formula.function("formula")
    threads = f"constexpr int THREADS = {THREADS};\n"
    return walks.declarations(False) + threads + JOINING + helpers_for(function) + function + loop

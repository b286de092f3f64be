"""The CUDA C of a loop that reduces."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from oarlock.backends.cuda.loops import functions, walks
from oarlock.backends.cuda.loops.formula import STORED_TYPES, Formula, formula_of, literal
from oarlock.backends.cuda.loops.operands import parameters
from oarlock.backends.cuda.loops.walks import THREADS, Access
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.shared.expressions import converted
from oarlock.foundation.dtypes import FLOAT32, FLOAT64, FLOATING, INT32, INT64, NumpyDType
from oarlock.foundation.scalar import Expr


class Total(NamedTuple):
    # "add", "bitwise_or", "maximum" or "minimum".
    function: str
    dtype: NumpyDType
    is_mean: bool


class Variant(NamedTuple):
    accesses: tuple[Access, ...]
    kept_axes: int
    reduced_axes: int
    lanes: int
    # Whether the lanes are terms of one total, and not of one each.
    is_inner: bool
    # The vectors that a thread loads before it uses the first.
    batch: int
    is_wide: bool


JOINING = """
// Gives all of `sharing` threads, which are `spacing` apart, the same totals.
template <typename Join, int N, typename T>
__device__ __forceinline__ void join_threads(T* totals, int sharing, int spacing, void* scratch) {
    T* shared = (T*)scratch;
    for (int far = sharing * spacing / 2; far >= spacing; far /= 2) {
        if (far >= 32) {
            __syncthreads();
#pragma unroll
            for (int n = 0; n < N; ++n) shared[n * THREADS + threadIdx.x] = totals[n];
            __syncthreads();
        }
#pragma unroll
        for (int n = 0; n < N; ++n) {
            const T other = far >= 32 ? shared[n * THREADS + (threadIdx.x ^ far)]
                                      : __shfl_xor_sync(0xffffffff, totals[n], far);
            totals[n] = Join::of(totals[n], other);
        }
    }
}
"""
_JOIN = "struct Join{n} {{ __device__ static {T} of({T} x, {T} y) {{ return {text}; }} }};\n"
_SOURCE = """
struct Plan {{
    double count;
    Index sharing, spacing;
    Walk<{kept_axes}, {arrays}> kept;
    Walk<{reduced_axes}, {arrays}> reduced;
}};

extern "C" __global__ void __launch_bounds__({threads})
reduce({parameters}, const Plan plan) {{
    __shared__ {scratch_type} scratch[TOTALS * THREADS];
    const uint32 sharing = plan.sharing, spacing = plan.spacing, slots = THREADS / sharing;
    const uint32 part = threadIdx.x / spacing & (sharing - 1);
    const uint32 slot = spacing == 1 ? threadIdx.x / sharing : threadIdx.x & (slots - 1);
    const Index kept = ((Index)blockIdx.x * slots + slot) * TOTALS;
    const Index step = gridDim.y * sharing * TERMS;
    const Index end = kept < plan.kept.size ? plan.reduced.size : 0;
    {totals}
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {{ {starts} }}
#pragma unroll 1
    for (Index first = (blockIdx.y * sharing + part) * TERMS; first < end; first += BATCH * step) {{
        {vectors}
#pragma unroll
        for (int b = 0; b < BATCH; ++b) {{
            const Index i = first + b * step;
            if (i < end) {{
                {loads}
            }}
        }}
#pragma unroll
        for (int b = 0; b < BATCH; ++b) {{
            const Index i = first + b * step;
            if (i < end) {{
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane) {{
                    {terms}
                    formula({arguments});
                    {additions}
                }}
                {stores}
            }}
        }}
    }}
#pragma unroll
    for (int lane = 1; lane < TERMS; ++lane) {{ {folds} }}
    {joins}
    if (part != 0 || kept >= plan.kept.size) return;
#pragma unroll
    for (int lane = 0; lane < TOTALS; ++lane) {{
        const Index at = blockIdx.y * plan.kept.size + kept + lane;
        finish({finished});
    }}
}}
"""


def accumulator(term: NumpyDType, total: NumpyDType) -> NumpyDType:
    """Each is a type that threads can exchange."""
    if total in FLOATING:
        return FLOAT64 if FLOAT64 in (term, total) else FLOAT32
    return INT64 if total == INT64 else INT32


@functools.cache
def kernel_of(formula: Formula, totals: tuple[Total, ...], variant: Variant) -> Kernel:
    accesses, stored = variant.accesses, len(formula.results) - len(totals)
    dtypes = (*formula.result_dtypes[:stored], *formula.input_dtypes)
    accumulators = formula.result_dtypes[stored:]
    vectors, loads, stores, lane_of = [], [], [], []
    for array, (dtype, access) in enumerate(zip(dtypes, accesses, strict=True)):
        if access is Access.VALUE:
            lane_of.append(f"p{array}")
            continue
        place = access.value.format(
            pointer=f"p{array} + plan.kept.offset(kept, {array})",
            offset=f"plan.reduced.offset(i, {array})",
            walk="plan.reduced" if variant.is_inner else "plan.kept",
            array=array,
        )
        vectors.append(f"Vector<{STORED_TYPES[dtype]}, LANES> v{array}[BATCH];")
        lane_of.append(f"v{array}[b].at[lane]")
        if array < stored:
            stores.append(f"store<LANES>(v{array}[b], {place});")
        else:
            loads.append(f"v{array}[b] = load<LANES>({place});")

    def for_totals(text: str, separator: str = " ") -> str:
        return separator.join(
            text.format(
                n=n,
                T=STORED_TYPES[dtype],
                result=STORED_TYPES[total.dtype],
                start=_start(total.function, dtype),
                text=_joined(total.function, dtype),
            )
            for n, (total, dtype) in enumerate(zip(totals, accumulators, strict=True))
        )

    loop = _SOURCE.format(
        **variant._asdict(),
        arrays=len(accesses),
        threads=THREADS,
        parameters=", ".join([*parameters(formula, accesses), for_totals("{result}* r{n}", ", ")]),
        scratch_type="double" if any(x.itemsize == 8 for x in accumulators) else "float",
        totals=for_totals("{T} total{n}[LANES];"),
        starts=for_totals("total{n}[lane] = {start};"),
        vectors="\n        ".join(vectors),
        loads="\n                ".join(loads),
        terms=for_totals("{T} term{n};"),
        arguments=", ".join([*lane_of[stored:], *lane_of[:stored], for_totals("term{n}", ", ")]),
        additions=for_totals("total{n}[lane] = Join{n}::of(total{n}[lane], term{n});"),
        stores="\n                ".join(stores),
        folds=for_totals("total{n}[0] = Join{n}::of(total{n}[0], total{n}[lane]);"),
        joins=for_totals("join_threads<Join{n}, TOTALS>(total{n}, sharing, spacing, scratch);"),
        finished=", ".join(
            [for_totals("total{n}[lane]", ", "), "plan.count", for_totals("r{n}[at]", ", ")]
        ),
    )
    lanes = variant.lanes
    terms, results = (lanes, 1) if variant.is_inner else (1, lanes)
    constants = (
        f"constexpr int THREADS = {THREADS}, BATCH = {variant.batch};\n"
        f"constexpr int LANES = {lanes}, TERMS = {terms}, TOTALS = {results};\n"
    )
    own = formula.function("formula") + _finishing(totals, accumulators).function("finish")
    return Kernel(
        walks.declarations(variant.is_wide)
        + constants
        + functions.helpers_for(own)
        + own
        + for_totals(_JOIN, "")
        + JOINING
        + loop
    )


def _joined(function: str, dtype: NumpyDType) -> str:
    table = functions.ON_FLOATS if dtype in FLOATING else functions.ON_INTEGERS
    return table[function].format("x", "y", U="uint64" if dtype == INT64 else "uint32")


def _start(function: str, dtype: NumpyDType) -> str:
    limits = np.iinfo(dtype) if dtype not in FLOATING else None
    least, most = (limits.min, limits.max) if limits else (-math.inf, math.inf)
    return literal({"maximum": least, "minimum": most}.get(function, 0), dtype)


def _finishing(totals: tuple[Total, ...], accumulators: tuple[NumpyDType, ...]) -> Formula:
    """From the accumulators, and then the number of terms, to the results."""
    count, results = Expr("input", value=len(totals)), []
    for n, (total, dtype) in enumerate(zip(totals, accumulators, strict=True)):
        value = Expr("input", value=n)
        results.append(
            converted(value / converted(count, dtype) if total.is_mean else value, total.dtype)
        )
    return formula_of(results, [*accumulators, FLOAT64])

"""How a thread finds its elements: from a flat index to each array's offset, and then a vector.

Sizes and strides are arguments, so a kernel depends only on how each array is reached.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence

import numpy as np

from oarlock.backends.cuda.loops.layouts import VECTOR_BYTES, Layout
from oarlock.backends.shared.strides import Axis
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import Array

THREADS = 256
# So few elements take less time than a launch. One general kernel serves all their layouts.
SMALL = 2**12
_MOST_LANES = 8

_NARROW_INDEX = """
typedef uint32 Index;
typedef int Offset;
struct Divisor {
    Index size, multiplier, shift;
    __device__ Index into(Index x) const { return (__umulhi(x, multiplier) + x) >> shift; }
};
"""
_WIDE_INDEX = """
typedef uint64 Index;
typedef int64 Offset;
struct Divisor {
    Index size, multiplier, shift;
    __device__ Index into(Index x) const { return x / size; }
};
"""
_WALK = """
typedef Vector<int64, 2> complex128;

// The innermost axis is first.
template <int AXES, int ARRAYS> struct Walk {
    Index size;
    Divisor axes[AXES];
    Offset strides[AXES][ARRAYS];

    __device__ __forceinline__ Offset offset(Index i, int array) const {
        Offset sum = 0;
#pragma unroll
        for (int axis = 0; axis < AXES - 1; ++axis) {
            Index outer = axes[axis].into(i);
            sum += (Offset)(i - outer * axes[axis].size) * strides[axis][array];
            i = outer;
        }
        return sum + (Offset)i * strides[AXES - 1][array];
    }
};

template <int N, typename T> __device__ __forceinline__ Vector<T, N> load(const T* p) {
    return *(const Vector<T, N>*)p;
}
template <int N, typename T> __device__ __forceinline__ Vector<T, N> load(const T* p, Offset step) {
    Vector<T, N> v;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) v.at[lane] = p[lane * step];
    return v;
}
template <int N, typename T, typename W>
__device__ __forceinline__ Vector<T, N> load(const T* p, const W& walk, Index i, int array) {
    Vector<T, N> v;
#pragma unroll
    for (int lane = 0; lane < N; ++lane) v.at[lane] = p[walk.offset(i + lane, array)];
    return v;
}
template <int N, typename T> __device__ __forceinline__ void store(const Vector<T, N>& v, T* p) {
    if constexpr (sizeof(T) < 4 && sizeof v == 8) {  // NVRTC may store these lanes one by one.
        uint64 word;
        memcpy(&word, &v, sizeof word);
        *(uint64*)p = word;
    } else {
        *(Vector<T, N>*)p = v;
    }
}
template <int N, typename T>
__device__ __forceinline__ void store(const Vector<T, N>& v, T* p, Offset step) {
#pragma unroll
    for (int lane = 0; lane < N; ++lane) p[lane * step] = v.at[lane];
}
template <int N, typename T, typename W>
__device__ __forceinline__ void store(const Vector<T, N>& v, T* p, const W& w, Index i, int array) {
#pragma unroll
    for (int lane = 0; lane < N; ++lane) p[w.offset(i + lane, array)] = v.at[lane];
}
"""


class Access(enum.Enum):
    """Where a thread's neighbouring elements are. The value is the end of `load`'s arguments."""

    # On the host, and passed by value.
    VALUE = ""
    # In one aligned vector, at the flat index.
    DENSE = "{pointer} + {index}"
    # In one aligned vector.
    VECTOR = "{pointer} + {offset}"
    REPEATED = "{pointer} + {offset}, 0"
    SPACED = "{pointer} + {offset}, {walk}.strides[0][{array}]"
    # The innermost axis may end between two of them.
    SCATTERED = "{pointer}, {walk}, {index}, {array}"


def declarations(is_wide: bool) -> str:
    return (_WIDE_INDEX if is_wide else _NARROW_INDEX) + _WALK


def needs_wide_index(shape: Shape, steps: Sequence[Shape]) -> bool:
    reaches = [sum(abs(step) * size for step, size in zip(x, shape, strict=True)) for x in steps]
    return max(math.prod(shape), *reaches, 0) >= 2**31


def most_lanes(arrays: Sequence[Layout]) -> int:
    widest = max((x.dtype.itemsize for x in arrays if not x.is_on_host), default=1)
    return min(VECTOR_BYTES // widest, _MOST_LANES)


def is_aligned(x: Layout, lanes: int) -> bool:
    return (x.phase or 0) % (lanes * x.dtype.itemsize) == 0


def access_along(x: Layout, steps: Sequence[int], lanes: int) -> Access:
    """For lanes that stay within the axis of the first of `steps`."""
    if x.is_on_host:
        return Access.VALUE
    if lanes == 1:
        return Access.VECTOR
    if steps[0] == 1 and is_aligned(x, lanes) and not any(step % lanes for step in steps[1:]):
        return Access.VECTOR
    return Access.SPACED if steps[0] else Access.REPEATED


def padded(axes: Sequence[Axis], count: int, arrays: int) -> list[Axis]:
    return [*axes, *[Axis(1, (0,) * arrays)] * (count - len(axes))]


def walk_words(axes: Sequence[Axis]) -> list[int]:
    """The members of a `Walk`. Dividing an index below 2**31 becomes a product and a shift."""
    words = [math.prod(axis.size for axis in axes)]
    for size in (max(axis.size, 1) for axis in axes):
        shift = (size - 1).bit_length()
        words += size, 2**32 * (2**shift - size) // size + 1, shift
    return words + [stride for axis in axes for stride in axis.strides]


def packed_words(words: Sequence[int], is_wide: bool) -> bytes:
    return np.array(words, np.int64).astype(np.int64 if is_wide else np.int32).tobytes()


def as_struct(members: bytes) -> Array:
    """An argument that is passed by value. Named fields would slow every launch."""
    return np.frombuffer(members, f"V{len(members)}")


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)

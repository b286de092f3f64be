"""Kernels in which a thread serves each position of a shape, over arrays in any layout."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.cuda.runtime import faults, replay
from oarlock.backends.cuda.runtime.kernel import Kernel
from oarlock.backends.cuda.runtime.prelude import C_TYPES
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import COMPLEX64, COMPLEX128, Array, NumpyDType

_THREADS = 256
_MOST_BLOCKS = 2**16
# Layouts with up to this many axes, once neighbours are merged, share their machine code.
_USUAL_AXES = 6
_PACK_BYTES = 16
# Fewer elements are not worth compiling a second kernel for.
_FEWEST_PACKED = 2**10

_TYPES = C_TYPES | {COMPLEX64: "Parts<float>", COMPLEX128: "Parts<double>"}
_BITS = {1: "uint8", 2: "short", 4: "int", 8: "int64", 16: "Parts<double>"}
_PARAMETER = re.compile(r"(const )?(Pack<)?(\w+)>?([&*]?) (\w+)")

_SUPPORT = r"""
template <typename R>
struct alignas(2 * sizeof(R)) Parts {
    R real, imag;
    Parts() = default;
    __device__ Parts(R real, R imag = 0) : real(real), imag(imag) {}
    template <typename Other>
    __device__ explicit Parts(Parts<Other> z) : real(z.real), imag(z.imag) {}
    __device__ Parts operator+(Parts z) const { return {real + z.real, imag + z.imag}; }
    __device__ Parts operator*(Parts z) const {
        return {real * z.real - imag * z.imag, real * z.imag + imag * z.real};
    }
};

// The type in which arithmetic on T is done.
template <typename T> struct Computed { typedef T type; };
template <> struct Computed<float16> { typedef float type; };
template <> struct Computed<bfloat16> { typedef float type; };
template <typename T> using Work = typename Computed<T>::type;

// What lies `elements` further on in memory.
template <typename T>
__device__ inline T& beyond(T& x, int64 elements) { return (&x)[elements]; }
template <typename T, int N>
__device__ inline Vector<T, N>& beyond(Vector<T, N>& x, int64 elements) {
    return *(Vector<T, N>*)(x.at + elements);
}
template <typename T, int N>
__device__ inline const Vector<T, N>& beyond(const Vector<T, N>& x, int64 elements) {
    return *(const Vector<T, N>*)(x.at + elements);
}
"""

_KERNEL = r"""
struct Course {
    int64 count, axes, sizes[AXES], multipliers[AXES], shifts[AXES];
    int64 steps[WALKED][AXES], lane_steps[WALKED];
};

extern "C" __global__ void __launch_bounds__(%(threads)d) %(name)s(Course course, %(heading)s) {
    const int64 stride_ = (int64)gridDim.x * blockDim.x;
    int64 item_ = (int64)blockIdx.x * blockDim.x + threadIdx.x;
    for (; item_ < course.count; item_ += stride_) {
        int64 offsets_[WALKED] = {}, rest_ = item_;
        #pragma unroll
        for (int axis = 0; axis < AXES; ++axis) {
            if (axis == course.axes) break;
            int64 outer;
            if (course.count < (1LL << 31)) {
                uint32 high = (uint64)(uint32)rest_ * (uint32)course.multipliers[axis] >> 32;
                outer = (high + (uint32)rest_) >> (int)course.shifts[axis];
            } else {
                outer = rest_ / course.sizes[axis];
            }
            const int64 position = rest_ - outer * course.sizes[axis];
            #pragma unroll
            for (int k = 0; k < WALKED; ++k) offsets_[k] += position * course.steps[k][axis];
            rest_ = outer;
        }
        %(bindings)s
        [&] {%(body)s}();
    }
}
"""


class Along(NamedTuple):
    """An array's first element, and how many elements each axis of the walk moves on from it."""

    array: Array
    steps: Shape


def steps_of(x: Array) -> Shape:
    """Strides in elements."""
    return tuple([stride // x.itemsize for stride in x.strides])


def broadcast_steps(x: Array, ndim: int) -> Shape:
    steps = [
        0 if n == 1 else step // x.itemsize for n, step in zip(x.shape, x.strides, strict=True)
    ]
    return (0,) * (ndim - len(steps)) + tuple(steps)


def dense_steps(shape: Shape) -> Shape:
    """Those of a row-major array."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def only(axis: int, ndim: int, step: int = 1) -> Shape:
    """Steps that count along one axis."""
    return (0,) * axis + (step,) + (0,) * (ndim - axis - 1)


def replaced(items: Shape, axis: int, *new: int) -> Shape:
    return (*items[:axis], *new, *items[axis + 1 :])


class _Parameter(NamedTuple):
    const: str
    pack: str
    type: str
    mark: str
    name: str

    @property
    def is_walked(self) -> bool:
        return self.mark == "&" or self.type == "at"


class Walk:
    """Runs the CUDA C `body` at each position. Neighbouring threads follow the first parameter.

    | Parameter | Argument | In the body |
    |---|---|---|
    | `T& x` | An array that broadcasts to the shape, an `Along`, or None | Its element; `has_x` |
    | `Pack<T>& x` | The same | `x.at[N]`: 16 bytes of neighbours if layouts allow, or else one |
    | `T* x` | An array, or None | A pointer; `has_x` |
    | `at i` | A step for each axis | Their sum over the position; `i_lane` within a pack |
    | `int64 n`, `double p`... | A number | The same |

    A capital letter names the type of the first array that has it, and `auto` is any type. `B` is
    an integer as wide as the array's elements. `helpers` go before the kernel, and may use these.
    """

    def __init__(self, name: str, parameters: str, body: str, helpers: str = "") -> None:
        self._name, self._body, self._helpers = name, body, helpers
        self._parameters = [_Parameter(*found) for found in _PARAMETER.findall(parameters)]
        self._kernels: dict[tuple[Any, ...], Kernel] = {}

    def __call__(self, shape: Shape, *arguments: Any, grain: int = 0, **macros: object) -> None:
        """`grain` divides each distance that the body moves a pack by. `macros` are defined."""
        if 0 in shape:
            return
        passed, dtypes, steps, lanes = [], [], [], 1
        packed: list[int] = []
        others: list[int] = []
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            if parameter.type == "at":
                steps.append(argument)
                continue
            if parameter.mark == "&":
                if type(argument) is Along:
                    argument, moves = argument
                elif argument is None:
                    moves = (0,) * len(shape)
                else:
                    moves = broadcast_steps(argument, len(shape))
                if parameter.pack:
                    lanes = _PACK_BYTES // argument.itemsize
                    grain = math.gcd(grain, argument.data.ptr // argument.itemsize)
                (packed if parameter.pack else others).append(len(steps))
                steps.append(moves)
            if parameter.mark:
                dtypes.append(None if argument is None else argument.dtype)
            passed.append(argument)
        lanes = 1 if grain % lanes else lanes
        course = _course(tuple(shape), tuple(steps), lanes, tuple(packed), tuple(others))
        key = (course.axes, course.lanes, *dtypes, *macros.items())
        if (kernel := self._kernels.get(key)) is None:
            kernel = self._kernels[key] = Kernel(self._source(course, dtypes, macros))
        replay.keep(kernel)(course.blocks, _THREADS, course.struct, *passed)

    def _source(
        self, course: _Course, dtypes: Sequence[NumpyDType | None], macros: dict[str, object]
    ) -> str:
        named: dict[str, str] = {}
        heading, bindings, walked, remaining = [], [], 0, iter(dtypes)
        for parameter in self._parameters:
            const, pack, kind, mark, name = parameter
            if kind == "at":
                bindings += [f"const int64 {name} = offsets_[{walked}];"]
                bindings += [f"const int64 {name}_lane = course.lane_steps[{walked}];"]
            elif not mark:
                heading.append(f"{kind} {name}")
            else:
                dtype = next(remaining)
                c_type = self._c_type(parameter, dtype, named)
                pointer = f"({const}{c_type}*){name}_memory"
                heading.append(f"void* {name}_memory")
                bindings.append(f"constexpr bool has_{name} = {int(dtype is not None)};")
                if mark == "*":
                    bindings.append(f"{const}{c_type}* const {name} = {pointer};")
                elif dtype is None:
                    bindings.append(f"{const}{c_type} {name}{{}};")
                else:
                    whole = f"{const}Vector<{c_type}, N>" if pack else f"{const}{c_type}"
                    bindings.append(
                        f"{whole}& {name} = *({whole}*)({pointer} + offsets_[{walked}]);"
                    )
            walked += parameter.is_walked
        lines = [f"typedef {c_type} {letter};" for letter, c_type in named.items()]
        lines += [f"constexpr int N = {course.lanes}, AXES = {course.axes}, WALKED = {walked};"]
        lines += [f"#define {name} {value}" for name, value in macros.items()]
        kernel = _KERNEL % {
            "threads": _THREADS,
            "name": self._name,
            "heading": ", ".join(heading),
            "bindings": "\n        ".join(bindings),
            "body": self._body,
        }
        reporting = faults.SOURCE if "faults_memory" in kernel else ""
        return "\n".join([_SUPPORT, reporting, *lines, self._helpers, kernel])

    def _c_type(
        self, parameter: _Parameter, dtype: NumpyDType | None, named: dict[str, str]
    ) -> str:
        kind = parameter.type
        if dtype is None:
            return "float" if kind == "auto" else kind
        c_type = _BITS[dtype.itemsize] if kind == "B" else _TYPES[dtype]
        if c_type != (named.setdefault(kind, c_type) if len(kind) == 1 else kind) != "auto":
            raise TypeError(f"kernel {self._name}: `{kind} {parameter.name}` cannot take {dtype}")
        return c_type


class _Course(NamedTuple):
    struct: Array
    blocks: int
    axes: int
    lanes: int


@functools.lru_cache(maxsize=4096)
def _course(
    shape: Shape, steps: tuple[Shape, ...], lanes: int, packed: Shape, others: Shape
) -> _Course:
    """`packed` and `others` number the arrays among the walked parameters."""
    # Each axis as its size and every parameter's step, from the innermost.
    given = [(size, moves) for size, *moves in zip(shape, *steps, strict=True) if size > 1]
    axes: list[tuple[int, list[int]]] = []
    given.sort(key=lambda axis: -abs(axis[1][0]) or -math.inf)
    for size, moves in reversed(given):
        if axes and moves == [step * axes[-1][0] for step in axes[-1][1]]:
            axes[-1] = (axes[-1][0] * size, axes[-1][1])
        else:
            axes.append((size, moves))
    length, lane_steps = axes[0] if axes else (1, [0] * len(steps))
    if (
        math.prod(shape) >= _FEWEST_PACKED
        and length % lanes == 0
        and all(lane_steps[k] == 1 for k in packed)
        and all(moves[k] % lanes == 0 for _, moves in axes[1:] for k in packed)
        and not any(lane_steps[k] for k in others)
    ):
        axes[0] = (length // lanes, [step * lanes for step in lane_steps])
    else:
        lanes = 1
    count, used = math.prod(shape) // lanes, len(axes)
    axes += [(1, [0] * len(steps))] * (_USUAL_AXES - used)
    sizes = [size for size, _ in axes]
    # Division by a multiplication and a shift, which is exact below 2**31.
    shifts = [(size - 1).bit_length() for size in sizes]
    multipliers = [(((1 << s) - n) << 32) // n + 1 for n, s in zip(sizes, shifts, strict=True)]
    table = [moves[k] for k in range(len(steps)) for _, moves in axes]
    words = np.array([count, used, *sizes, *multipliers, *shifts, *table, *lane_steps], np.int64)
    struct = words.view([("words", np.int64, words.shape)])
    return _Course(struct, min(-(-count // _THREADS), _MOST_BLOCKS), len(axes), lanes)

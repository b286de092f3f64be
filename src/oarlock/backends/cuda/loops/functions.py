"""NumPy's functions in CUDA C, for arguments that already have the type of NumPy's loop.

In each text, `{0}` and `{1}` are the arguments, `{T}` is their type, `{U}` is an unsigned type at
least as wide, and `{f}` ends the name of a mathematical function.
"""

from __future__ import annotations

_ORDER = {
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "logical_and": "({0} != 0) & ({1} != 0)",
    "logical_or": "({0} != 0) | ({1} != 0)",
    "logical_xor": "({0} != 0) ^ ({1} != 0)",
    "logical_not": "{0} == 0",
    "positive": "{0}",
    "conjugate": "{0}",
}
_WHOLE = {
    **_ORDER,
    **dict.fromkeys(("floor", "ceil", "trunc"), "{0}"),
    **dict.fromkeys(("maximum", "fmax"), "{0} > {1} ? {0} : {1}"),
    **dict.fromkeys(("minimum", "fmin"), "{0} < {1} ? {0} : {1}"),
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "isnan": "false",
    "isinf": "false",
    "isfinite": "true",
}

ON_BOOLS = {**_WHOLE, "add": "{0} | {1}", "multiply": "{0} & {1}", "invert": "!{0}"}

# Signed overflow is undefined in C++, and unsigned numbers wrap as NumPy's do.
ON_INTEGERS = {
    **_WHOLE,
    "add": "({U}){0} + ({U}){1}",
    "subtract": "({U}){0} - ({U}){1}",
    "multiply": "({U}){0} * ({U}){1}",
    "square": "({U}){0} * ({U}){0}",
    "negative": "0 - ({U}){0}",
    "absolute": "{0} < 0 ? 0 - ({U}){0} : ({U}){0}",
    "sign": "({0} > 0) - ({0} < 0)",
    "invert": "~{0}",
    "left_shift": "({U}){1} < 8 * sizeof({T}) ? ({U}){0} << {1} : 0",
    "right_shift": "({U}){1} < 8 * sizeof({T}) ? {0} >> {1} : -({0} < 0)",
    "floor_divide": "whole_quotient<{T}, {U}>({0}, {1})",
    "remainder": "whole_remainder<{T}>({0}, {1})",
    "power": "whole_power<{U}>({0}, {1})",
    "gcd": "common_divisor<{T}, {U}>({0}, {1})",
    "lcm": "common_multiple<{T}, {U}>({0}, {1})",
}

_SAME_NAME = (
    "sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan",
    "sinh", "cosh", "tanh", "erf", "erfc", "erfinv", "rint", "floor", "ceil", "trunc",
)  # fmt: skip

ON_FLOATS = {
    **_ORDER,
    **{name: name + "{f}({0})" for name in _SAME_NAME},
    **{f"arc{name}": "a" + name + "{f}({0})" for name in _SAME_NAME if name[:3] in "sin cos tan"},
    **{name: name + "{f}({0}, {1})" for name in ("hypot", "copysign", "fmod", "fmax", "fmin")},
    **dict.fromkeys(("absolute", "fabs"), "fabs{f}({0})"),
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "square": "{0} * {0}",
    "reciprocal": "1 / {0}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : fabs{f}({0})",
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "isnan": "{0} != {0}",
    "isinf": "fabs{f}({0}) == __uint_as_float(0x7f800000)",
    "isfinite": "fabs{f}({0}) < __uint_as_float(0x7f800000)",
    "signbit": "copysign{f}(1.0{f}, {0}) < 0",
    "arctan2": "atan2{f}({0}, {1})",
    "power": "pow{f}({0}, {1})",
    "gammaln": "lgamma{f}({0})",
    "ndtr": "normcdf{f}({0})",
    "gaussian": "exp{f}(-0.5{f} * {0} * {0})",
    "floor_divide": "floor_quotient{f}({0}, {1})",
    "remainder": "floor_remainder{f}({0}, {1})",
}

# Powers that need no logarithm, by their exponent.
POWERS = {
    0.0: "1",
    1.0: "{0}",
    2.0: "{0} * {0}",
    3.0: "{0} * {0} * {0}",
    -1.0: "1 / {0}",
    0.5: "sqrt{f}({0})",
    -0.5: "1 / sqrt{f}({0})",
}

_FLOOR_DIVISION = """
__device__ inline {T} floor_remainder{f}({T} x, {T} y) {{
    {T} rest = fmod{f}(x, y);
    return rest == 0 ? copysign{f}(0.0{f}, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}}
__device__ inline {T} floor_quotient{f}({T} x, {T} y) {{
    if (y == 0) return x / y;
    {T} rest = fmod{f}(x, y), near = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0)) near -= 1;
    if (near == 0) return copysign{f}(0.0{f}, x / y);
    {T} below = floor{f}(near);
    return near - below > 0.5{f} ? below + 1 : below;
}}
"""

# Each text is added to a kernel that calls one of the functions named.
HELPERS = {
    ("floor_quotient", "floor_remainder"): _FLOOR_DIVISION.format(T="float", f="f")
    + _FLOOR_DIVISION.format(T="double", f=""),
    ("whole_quotient", "whole_remainder"): """
template <typename T, typename U> __device__ inline T whole_quotient(T x, T y) {
    if (y == 0) return 0;
    if (y == -1) return 0 - (U)x;
    return x / y - (x % y != 0 && (x < 0) != (y < 0));
}
template <typename T> __device__ inline T whole_remainder(T x, T y) {
    if (y == 0 || y == -1) return 0;
    T rest = x % y;
    return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
""",
    ("whole_power",): """
template <typename U> __device__ inline U whole_power(U x, U exponent) {
    U result = 1;
    for (; exponent; exponent >>= 1, x *= x)
        if (exponent & 1) result *= x;
    return result;
}
""",
    ("common_divisor", "common_multiple"): """
template <typename T, typename U> __device__ inline U magnitude(T x) {
    return x < 0 ? 0 - (U)x : (U)x;
}
template <typename T, typename U> __device__ inline U common_divisor(T x, T y) {
    U a = magnitude<T, U>(x), b = magnitude<T, U>(y);
    while (b) {
        U rest = a % b;
        a = b, b = rest;
    }
    return a;
}
template <typename T, typename U> __device__ inline U common_multiple(T x, T y) {
    U divisor = common_divisor<T, U>(x, y);
    return divisor ? magnitude<T, U>(x) / divisor * magnitude<T, U>(y) : 0;
}
""",
    ("rounded_to_odd",): """
// A float that rounds to the same half as `x` does. The nearest one may land on a tie.
__device__ inline float rounded_to_odd(double x) {
    float near = (float)x;
    uint32 bits = __float_as_uint(near);
    if (bits & 1 || !(near < x || near > x)) return near;
    return __uint_as_float(fabs((double)near) < fabs(x) ? bits + 1 : bits - 1);
}
""",
}


def helpers_for(source: str) -> str:
    return "".join(text for names, text in HELPERS.items() if any(x in source for x in names))

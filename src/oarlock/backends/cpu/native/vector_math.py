"""Elementary functions of float32 vectors, in plain arithmetic: the loader links no library.

Each reduces its argument to a short interval, where a polynomial takes over. The polynomials are
fitted here, when a kernel is built. `docs/compiler.md` lists the errors.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oarlock.backends.cpu.runtime.builder import Number, Type, Value

_FRACTION_BITS = 23
_EXPONENT_BIAS = 127
# Adding this rounds a small number to an integer, which is then the sum's low bits.
_ROUNDER = 1.5 * 2**_FRACTION_BITS
# So short that its product with any exponent is exact.
_LN2_HIGH = round(math.log(2) * 2**12) / 2**12
_LN2_LOW = math.log(2) - _LN2_HIGH
# 2**203 / (2 * pi), which is enough to find the phase of the largest float32.
_TURNS_PER_RADIAN = 0x145F306DC9C882A53F84EAFA3EA69BB81B6C52B3278872083FC
_TURN_BITS = 203
# A double holds the product of a float32 and this many bits exactly.
_DIGIT_BITS = 29


class _Polynomial(NamedTuple):
    """Meets `function` at the Chebyshev points of an interval, which is nearly the best fit."""

    function: Callable[[float], float]
    low: float
    high: float
    degree: int

    def __call__(self, x: Value) -> Value:
        total: Number
        total, *others = reversed(_coefficients(self))
        for coefficient in others:
            total = x.builder.multiply_add(total, x, coefficient)
        return x.builder.lift(total, x.type)


@functools.cache
def _coefficients(polynomial: _Polynomial) -> list[float]:
    function, low, high, degree = polynomial
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, (low, high))
    return [float(each) for each in series.convert(kind=np.polynomial.Polynomial).coef]


def _bits_of(number: float) -> int:
    return int(np.float32(number).view(np.int32))


def _at_most(x: Value, bound: float) -> Value:
    """Like `_at_least`, it lets a NaN through."""
    return x.builder.select(x > bound, bound, x)


def _at_least(x: Value, bound: float) -> Value:
    return x.builder.select(x < bound, bound, x)


def _with_sign_of(x: Value, magnitude: Number) -> Value:
    return x.builder.intrinsic("copysign", magnitude, x)


def rint(x: Value) -> Value:
    """Also for doubles. LLVM's own rounding functions are library calls on SSE2."""
    size, whole = abs(x), 2.0 ** (_FRACTION_BITS if x.type.element == "float" else 52)
    return _with_sign_of(x, x.builder.select(size < whole, size + whole - whole, size))


def floor(x: Value) -> Value:
    nearest = rint(x)
    return x.builder.select(nearest > x, nearest - 1, nearest)


def ceil(x: Value) -> Value:
    return -floor(-x)


def trunc(x: Value) -> Value:
    return _with_sign_of(x, floor(abs(x)))


def has_power(exponent: float) -> bool:
    return abs(exponent) <= 16 and (2 * exponent).is_integer()


def power(x: Value, exponent: float) -> Value:
    """For exponents that pass `has_power`."""
    b = x.builder
    if exponent == 2:
        return x * x
    if exponent == -1:
        return 1 / x
    if exponent == 0.5:
        return b.intrinsic("sqrt", x)
    # In doubles, neither rounding nor an overflow on the way shows in the result.
    base = x.to("fpext", "double")
    result = b.constant(1, base.type)
    if not exponent.is_integer():
        # IEEE 754 drops the signs of -0 and -inf here.
        base = b.select(base.equals(-math.inf), math.inf, base + 0)
        result = b.intrinsic("sqrt", base)
    for bit in reversed(f"{int(abs(exponent)):b}"):
        result = result * base if bit == "1" else result
        base *= base
    return (1 / result if exponent < 0 else result).to("fptrunc", "float")


_EXP_CURVE = _Polynomial(lambda r: (math.expm1(r) - r) / r**2, -0.35, 0.35, 5)


def _split_exp(x: Value, correction: Value | None = None) -> tuple[Value, Value]:
    """Integers `n` and small floats `q`, such that `exp(x + correction)` is `2**n * (1 + q)`."""
    b = x.builder
    shifted = b.multiply_add(x if correction is None else x + correction, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = b.multiply_add(n, -_LN2_HIGH, x)
    r = b.multiply_add(n, -_LN2_LOW, r if correction is None else r + correction)
    q = b.multiply_add(r * r, _EXP_CURVE(r), r)
    return shifted.to("bitcast", "i32") - _bits_of(_ROUNDER), q


def _two_to(n: Value) -> Value:
    return ((n + _EXPONENT_BIAS) << _FRACTION_BITS).to("bitcast", "float")


def _scaled(x: Value, n: Value) -> Value:
    """`x * 2**n`, in two steps that can reach both denormals and infinity."""
    half = n >> 1
    return x * _two_to(half) * _two_to(n - half)


def exp(x: Value) -> Value:
    n, q = _split_exp(_at_least(_at_most(x, 89), -104))
    return _scaled(q + 1, n)


def exp_of_negative(x: Value) -> Value:
    """`exp` for `x <= 0`, but zero near the denormals, which some processors are slow at."""
    n, q = _split_exp(x)
    return x.builder.select(x < -80, 0, (q + 1) * _two_to(n))


def expm1(x: Value) -> Value:
    n, q = _split_exp(_at_least(_at_most(x, 89), -20))
    # 2**n itself may overflow where the result does not.
    half = _two_to(n - 1)
    return x.builder.select(abs(x) < 2**-25, x, 2 * x.builder.multiply_add(half, q, half - 0.5))


def tanh(x: Value) -> Value:
    n, q = _split_exp(2 * _at_most(abs(x), 10))
    scale = _two_to(n)
    grown = x.builder.multiply_add(scale, q, scale - 1)
    return _with_sign_of(x, grown / (grown + 2))


_LOG_CURVE = _Polynomial(lambda f: (math.log1p(f) - f + f**2 / 2) / f**3, -0.293, 0.415, 8)


def _split_log(x: Value) -> tuple[Value, Value, Value]:
    """For positive finite `x`, floats such that `log(x)` is `n * log(2) + f + rest`."""
    b = x.builder
    is_denormal = x < 2.0 ** (1 - _EXPONENT_BIAS)
    bits = b.select(is_denormal, x * 2**_FRACTION_BITS, x).to("bitcast", "i32")
    n = (bits - _bits_of(math.sqrt(0.5))) >> _FRACTION_BITS
    f = (bits - (n << _FRACTION_BITS)).to("bitcast", "float") - 1
    n = b.select(is_denormal, n - _FRACTION_BITS, n)
    return n.to("sitofp", "float"), f, f * f * b.multiply_add(f, _LOG_CURVE(f), -0.5)


def _joined_log(n: Value, f: Value, rest: Value) -> Value:
    b = n.builder
    return b.multiply_add(n, _LN2_HIGH, f + b.multiply_add(n, _LN2_LOW, rest))


def _with_log_limits(x: Value, logarithm: Value) -> Value:
    b = x.builder
    limit = b.select(x.equals(0), -math.inf, b.select(x < 0, math.nan, x))
    return b.select((x > 0) & (x < math.inf), logarithm, limit)


def log(x: Value) -> Value:
    return _with_log_limits(x, _joined_log(*_split_log(x)))


def log1p(x: Value) -> Value:
    rounded = x + 1
    n, f, rest = _split_log(rounded)
    logarithm = _joined_log(n, f, rest + (x - (rounded - 1)) / rounded)
    return x.builder.select(x.equals(0), x, _with_log_limits(rounded, logarithm))


def log_to_base(base: int, x: Value) -> Value:
    # In doubles, so that the powers of the base give whole numbers.
    n, f, rest = (part.to("fpext", "double") for part in _split_log(x))
    logarithm = x.builder.multiply_add(n, math.log(2, base), (f + rest) * (1 / math.log(base)))
    return _with_log_limits(x, logarithm.to("fptrunc", "float"))


_ERF_NEAR = _Polynomial(lambda square: math.erf(square**0.5) / square**0.5 - 1, 0, 1, 6)
_ERF_FAR = _Polynomial(lambda beyond: math.log(math.erfc(1 + beyond)), 0, 3, 8)


def erf(x: Value) -> Value:
    b, size = x.builder, _at_most(abs(x), 4)
    near = b.multiply_add(size, _ERF_NEAR(size * size), size)
    n, q = _split_exp(_ERF_FAR(size - 1))
    return _with_sign_of(x, b.select(size < 1, near, 1 - (q + 1) * _two_to(n)))


# Beyond this many deviations, the normal distribution's tail is zero in float32.
_TAIL_END = 14.5
_TAIL_BEND = 3
# Times this power of two, no part of the tail is a denormal.
_TAIL_LIFT = 64


def _tail_factor(u: float) -> float:
    """What is left of the tail beyond `a` after `exp(-a**2 / 2) / (a + _TAIL_BEND)`."""
    a = _TAIL_BEND * u / (1 - u)
    return math.erfc(a / math.sqrt(2)) / 2 * math.exp(a * a / 2) * (a + _TAIL_BEND)


_TAIL_FACTOR = _Polynomial(lambda v: _tail_factor(v + 0.5), -0.5, 0.33, 9)


def _split_gaussian(x: Value) -> tuple[Value, Value, Value]:
    """A bounded `abs(x)`; and `q` and `p`, such that `(1 + q) * p` is a lifted `exp(-x**2 / 2)`."""
    a = _at_most(abs(x), _TAIL_END)
    # The exponential would magnify the rounding of `a * a`. Half of the bits square exactly.
    high = (a.to("bitcast", "i32") & -(2**12)).to("bitcast", "float")
    n, q = _split_exp(-0.5 * high * high, -0.5 * (a - high) * (a + high))
    return a, q, _two_to(n + _TAIL_LIFT)


def gaussian(x: Value) -> Value:
    """`exp(-x**2 / 2)`. LLVM shares the work with an `ndtr` of the same `x`."""
    _, q, lifted = _split_gaussian(x)
    return x.builder.multiply_add(lifted, q, lifted) * 2.0**-_TAIL_LIFT


def ndtr(x: Value) -> Value:
    """The normal distribution function, with a small relative error far into the left tail."""
    b, (a, q, lifted) = x.builder, _split_gaussian(x)
    bent = a + _TAIL_BEND
    factor = _TAIL_FACTOR(0.5 * (a - _TAIL_BEND) / bent) / bent
    tail = b.multiply_add(factor, q, factor) * lifted * 2.0**-_TAIL_LIFT
    return b.select(x > 0, 1 - tail, tail)


_SINE = _Polynomial(lambda square: math.sin(math.tau * square**0.5) / square**0.5, 0, 1 / 16, 5)


def _phase(x: Value) -> Value:
    """`x / (2 * pi)` less the nearest integer, in doubles."""
    b, wide = x.builder, x.to("fpext", "double")
    first, *others = (
        math.ldexp((_TURNS_PER_RADIAN >> low) % 2**_DIGIT_BITS, low - _TURN_BITS)
        for low in reversed(range(0, _TURN_BITS, _DIGIT_BITS))
    )

    def fraction(turns: Value) -> Value:
        return turns - rint(turns)

    leading = fraction(wide * first)
    phase = b.variable(b.multiply_add(wide, math.fsum(others), leading))
    are_huge = (abs(x) > 2**20).convert("bitcast", Type(f"i{x.type.lanes}"))
    with b.when(~are_huge.equals(0)):
        exact = leading
        for digit in others:
            exact = fraction(exact + fraction(wide * digit))
        # A result must not depend on its neighbours.
        phase.value = b.select(abs(x) > 2**20, exact, phase.value)
    return phase.value


def _sine_of_turns(turns: Value) -> Value:
    """For a quarter of a turn at most."""
    return (turns * _SINE(turns * turns)).to("fptrunc", "float")


def sin(x: Value) -> Value:
    b, phase = x.builder, _phase(x)
    folded = b.select(abs(phase) > 0.25, _with_sign_of(phase, 0.5) - phase, phase)
    return b.select(x.equals(0), x, _sine_of_turns(folded))


def cos(x: Value) -> Value:
    return _sine_of_turns(0.25 - abs(_phase(x)))

"""The functions of fused loops against float64. `docs/compiler.md` states the same bounds."""

import re

import numpy as np
import pytest
from scipy import special

from oarlock.backends.cpu.fused import FusedKernel
from oarlock.backends.cpu.runtime import machine_code
from oarlock.backends.cpu.runtime.target import describe_target
from oarlock.foundation.scalar import expressions, gaussian
from tests.backends.test_targets import BUILDS

ULPS = {
    np.exp: 1.5,
    np.expm1: 2,
    np.log: 1,
    np.log1p: 1.5,
    np.log2: 1.5,
    np.log10: 1,
    np.tanh: 3,
    special.erf: 1.5,
    special.ndtr: 6,
    gaussian: 2,
    np.sin: 1,
    np.cos: 1,
}
EXACT = [np.floor, np.ceil, np.trunc, np.rint, np.sign, np.reciprocal, np.sqrt, np.absolute]
EXPONENTS = [0, 1, 2, 3, 7, 16, -1, -2, -16, 0.5, -0.5, 1.5, -2.5]


def arguments():
    """Every binade, the range of everyday values, and the neighbours of every edge."""
    rng, info = np.random.default_rng(0), np.finfo(np.float32)
    edges = [0, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan, 0.5, 1, 1.5, 2.5]
    edges += [2**20, 2**23, 2**24, np.log(info.max), 87.3365, 103.972, 14.17, 2**-25, 2**0.5]
    edges += [*np.arange(1, 200) * np.pi / 2, 16367173 * 2.0**72]  # Close to a multiple of pi / 2.
    near = np.array(edges, np.float32).view(np.int32)[:, None] + np.arange(-3, 4, dtype=np.int32)
    bits = rng.integers(0, 2**31, 60_000, np.int32)
    everyday = rng.uniform(0, [[2], [15], [110]], (3, 20_000)).astype(np.float32)
    x = np.concatenate([near.ravel().view(np.float32), bits.view(np.float32), everyday.ravel()])
    return np.concatenate([x, -x])


def looped(function, x):
    return FusedKernel(x.shape, [x.dtype], expressions(function, 1))(x)


def assert_within(ulps, actual, exact):
    rounded = exact.astype(np.float32)
    is_special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(actual[is_special], rounded[is_special])
    is_number = ~np.isnan(rounded)
    np.testing.assert_array_equal(np.signbit(actual[is_number]), np.signbit(rounded[is_number]))
    errors = np.abs(actual - exact) / np.spacing(np.abs(rounded))
    assert errors[~is_special].max() <= ulps


@pytest.fixture(autouse=True)
def _quietly():
    with np.errstate(all="ignore"):
        yield


def test_errors_stay_within_their_bounds(any_target):
    x = arguments()
    for function, ulps in ULPS.items():
        assert_within(ulps, looped(function, x), function(x.astype(np.float64)))


def test_exact_functions_give_numpys_bits(any_target):
    x = arguments()
    results = looped(lambda x: tuple(function(x) for function in EXACT), x)
    for function, result in zip(EXACT, results, strict=True):
        assert_within(0, result, function(x))


def test_powers_are_rounded_once(any_target):
    x = arguments()
    results = looped(lambda x: tuple(x**exponent for exponent in EXPONENTS), x)
    for exponent, result in zip(EXPONENTS, results, strict=True):
        assert_within(0.501, result, np.power(x.astype(np.float64), np.array(float(exponent))))


def test_powers_of_the_base_have_whole_logarithms(any_target):
    for function, base, powers in [(np.log2, 2.0, range(-149, 128)), (np.log10, 10.0, range(39))]:
        x = np.array([base**power for power in powers], np.float32)
        assert looped(function, x).tolist() == list(powers)


def test_bounded_functions_stay_in_range(any_target):
    x = arguments()
    x = x[np.isfinite(x)]
    for function in (np.tanh, special.erf, special.ndtr, np.sin, np.cos):
        assert np.abs(looped(function, x)).max() == 1


@pytest.mark.parametrize("unit", [*BUILDS, "SSE2"])
def test_no_function_calls_a_library(launches, unit):
    avx2 = BUILDS["AVX2"][0]
    target = BUILDS[unit][0] if unit in BUILDS else describe_target(avx2.triple, "x86-64", "")
    looped(lambda x: (x**-2.5, *(f(x) for f in [*ULPS, *EXACT])), np.ones(20, np.float32))
    (launch,) = launches
    source = launch.kernel.source(target, launch.arguments, launch.constants)
    assert not re.search(r"^\s+(callq?|bl)\s", machine_code.assembly(source, target), re.MULTILINE)

"""Generated maps, copies and reductions against NumPy, in every layout that picks other code."""

import numpy as np
import pytest

from oarlock.backends import devices
from oarlock.backends.cuda import copies, reductions
from oarlock.backends.cuda.elementwise import map_kernel, try_map, update_kernel
from oarlock.backends.cuda.fused import FusedKernel, can_emit
from oarlock.backends.cuda.loops import walks
from oarlock.backends.shared.expressions import Reduced, converted
from oarlock.foundation.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT8, INT32, INT64
from oarlock.foundation.scalar import Expr, averaging, expressions

down = devices.on_host
X, Y, Z = (Expr("input", value=position) for position in range(3))


def up(x):
    return devices.moved(np.asarray(x), devices.Device.GPU)


def drawn(*shape, dtype=FLOAT32, seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 3).astype(dtype)


def both(x, view=lambda x: x):
    return view(x), view(up(x))


def channels_last(x):
    return x.transpose(0, 3, 1, 2)


def assert_same(got, expected, *labels):
    """NaN equals NaN, and the zeros differ."""
    got, expected = down(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), labels
    got, expected = (x.astype(FLOAT32) if x.dtype == BFLOAT16 else x for x in (got, expected))
    np.testing.assert_array_equal(got, expected, str(labels))
    if got.dtype.kind == "f":
        assert np.array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0])), labels


def all_results(functions, x, y):
    """One kernel for them all, since compiling takes most of the time."""
    results = expressions(lambda a, b: tuple(f(*(a, b)[: f.nin]) for f in functions), 2)
    x, y = x[:, None], y[None, :]
    got = FusedKernel((x.size, y.size), [x.dtype, y.dtype], results)(up(x), up(y))
    with np.errstate(all="ignore"):
        expected = [f(*np.broadcast_arrays(x, y)[: f.nin]) for f in functions]
    return zip(functions, got, expected, strict=True)


COMMON = [np.add, np.multiply, np.maximum, np.minimum, np.less, np.not_equal, np.logical_xor]
SIGNED = [*COMMON, np.subtract, np.negative, np.absolute, np.sign, np.floor_divide, np.remainder]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64"])
def test_integers_wrap_divide_and_shift_as_numpys(dtype):
    limits = np.iinfo(dtype)
    x = np.array([0, 1, 2, 7, 8, 31, 63, 64, -1, -3, -7, limits.min, limits.max]).astype(dtype)
    bits = [np.left_shift, np.right_shift, np.invert, np.bitwise_xor, np.gcd, np.lcm, np.floor]
    for function, got, expected in all_results([*SIGNED, *bits], x, x):
        assert_same(got, expected, function)
    exponents = x[x >= 0]
    assert_same(map_kernel(np.power)(up(x[:, None]), up(exponents)), x[:, None] ** exponents)


def test_conditions_follow_numpy():
    x = np.array([False, True])
    for function, got, expected in all_results([*COMMON, np.invert, np.bitwise_and], x, x):
        assert_same(got, expected, function)


@pytest.mark.parametrize("dtype", [FLOAT32, FLOAT64])
def test_floats_keep_numpys_infinities_zeros_and_denormals(dtype):
    tiny = np.finfo(dtype).smallest_subnormal
    x = np.array([0.0, -0.0, 0.1, 1, -1, 2.5, -7.5, 1e30, tiny, np.inf, -np.inf, np.nan], dtype)
    exact = [np.divide, np.sqrt, np.rint, np.trunc, np.isinf, np.isfinite, np.isnan, np.signbit]
    for function, got, expected in all_results([*SIGNED, *exact], x, x):
        if function in (np.maximum, np.minimum):  # NumPy's choice between zeros varies by CPU.
            np.testing.assert_array_equal(down(got), expected)
        else:
            assert_same(got, expected, function)
    near = [np.exp, np.log1p, np.tanh, np.arcsinh, np.arccos, np.arctan2, np.power, np.hypot]
    for function, got, expected in all_results(near, x, x):
        np.testing.assert_allclose(down(got), expected, 1e-6, 1e-37, err_msg=str(function))


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16])
def test_halves_are_rounded_once(dtype):
    x, y = drawn(5003, dtype=dtype), drawn(5003, dtype=dtype, seed=1)
    got = map_kernel(lambda x, y: x * y + 0.1 * x)(up(x), up(y))
    x, y = x.astype(FLOAT32), y.astype(FLOAT32)
    assert_same(got, (x * y + 0.1 * x).astype(dtype))
    assert got.dtype is dtype


PAIRS = {
    "a tail": lambda: (both(drawn(5003)), both(drawn(5003, seed=1))),
    "unaligned": lambda: (both(drawn(5001), lambda x: x[1:]), both(drawn(5000))),
    "reversed": lambda: (both(drawn(10000), lambda x: x[::-2]), both(drawn(5000))),
    "row and column": lambda: (both(drawn(70, 1)), both(drawn(72))),
    "ragged rows": lambda: (both(drawn(100, 49)), both(drawn(49))),
    "channels": lambda: (both(drawn(3, 9, 10, 16), channels_last), both(drawn(16, 1, 1))),
    "transposed": lambda: (both(drawn(130, 150), np.transpose), both(drawn(150, 130))),
    "host number": lambda: (both(drawn(5000)), (np.float32(2), np.float32(2))),
    "five axes": lambda: (both(drawn(2, 1, 3, 1, 2)), both(drawn(2, 1, 4, 1))),
    "no axes": lambda: (both(drawn()), both(drawn(seed=1))),
    "empty": lambda: (both(drawn(0, 3)), both(drawn(3))),
}


@pytest.mark.parametrize("case", PAIRS)
def test_a_map_takes_any_layout(case):
    (x, gpu_x), (y, gpu_y) = PAIRS[case]()
    assert_same(try_map(np.subtract, [gpu_x, gpu_y]), x - y)


def test_a_result_stays_channels_last():
    x, plain = up(channels_last(drawn(2, 3, 4, 5))), up(drawn(2, 5, 3, 4))
    for result in (try_map(np.add, [plain, x]), copies.clone(x), copies.empty_like(x)):
        assert result.strides == x.strides
    assert copies.row_major_copy(x).strides == plain.strides


def test_wide_indices_reach_the_same_elements(monkeypatch):
    monkeypatch.setattr(walks, "needs_wide_index", lambda shape, steps: True)
    x, gpu_x = both(drawn(131, 151), lambda x: x[::-1].T)
    assert_same(copies.row_major_copy(gpu_x), x)
    assert_same(map_kernel(np.add)(gpu_x, gpu_x[0]), x + x[0])
    assert_same(reductions.extreme_over(np.maximum, gpu_x, (1,), False), x.max(1))


def test_wide_indices_begin_where_an_int_ends():
    assert not walks.needs_wide_index((2**31 - 1,), [(1,)])
    assert walks.needs_wide_index((2**31,), [(0,)])
    assert walks.needs_wide_index((3,), [(1,), (-(2**30),)])


def test_rules_that_loops_lack_are_refused():
    assert try_map(np.nextafter, [up(drawn(3))] * 2) is None
    assert try_map(np.add, [up(drawn(3, dtype="complex64"))] * 2) is None
    assert can_emit([np.where(X > 0, Y, 1.5)], [INT8, BFLOAT16])
    assert not can_emit([X + 1000], [INT8])
    with pytest.raises(ValueError, match="arrays on the GPU"):
        map_kernel(np.add)(up(drawn(3)), drawn(3))


def test_an_update_writes_through_a_view():
    x, gpu_x = both(drawn(80, 130))
    y, gpu_y = both(drawn(80, 65, seed=1))
    update_kernel(lambda x, y, rate: x - rate * y, 1)(gpu_x[:, ::2], gpu_y, 0.3)
    x[:, ::2] -= 0.3 * y
    assert_same(gpu_x, x)


@pytest.mark.parametrize("dtype", [BFLOAT16, "complex128"])
def test_a_transposing_copy_moves_every_bit(dtype):
    x = np.random.default_rng(0).integers(0, 256, (5, 70, 50 * np.dtype(dtype).itemsize), "uint8")
    x, gpu_x = both(x.view(dtype), lambda x: x.transpose(0, 2, 1)[:, :, ::-1])
    assert down(copies.row_major_copy(gpu_x)).tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("target", "source"),
    [
        (np.s_[1:], np.s_[:-1]),
        (np.s_[:-1], np.s_[1:]),
        (np.s_[:], np.s_[::-1]),
        (np.s_[:9], np.s_[5:6]),
    ],
)
def test_a_copy_may_overlap_its_target(target, source):
    x, gpu_x = both(drawn(3000))
    copies.copy_into(gpu_x[target], gpu_x[source])
    x[target] = x[source].copy()
    assert_same(gpu_x, x)


def test_casts_round_as_numpys():
    beside_a_tie = 1 + 2.0**-11 + np.array([-1, 0, 1]) * 2.0**-40
    x = np.array([*beside_a_tie, -0.0, 1e-50, -2.7, 100.5, 6e-8])
    dtypes = [BOOL, INT8, INT64, FLOAT16, BFLOAT16, FLOAT32]
    casts = FusedKernel(x.shape, [FLOAT64], [converted(X, each) for each in dtypes])(up(x))
    for dtype, got in zip(dtypes, casts, strict=True):
        assert_same(got, x.astype(dtype), dtype)
    half = x.astype(BFLOAT16)
    as_complex = copies.cast(up(half), np.dtype("complex64"))
    assert_same(copies.cast(as_complex, BFLOAT16), half)


def test_a_number_reaches_the_gpu_without_a_copy_or_a_wait(counting):
    numbers = [np.array(1.5, BFLOAT16), np.array(True), np.array(1 - 2j), np.array(-(2**40))]
    with counting() as counts:
        uploaded = [up(x) for x in numbers]
        filled = copies.full((3, 2), numbers[0])
    assert (counts["uploads"], counts["synchronizations"]) == (0, 0)
    for got, expected in zip(uploaded, numbers, strict=True):
        assert_same(got, expected)
    assert_same(filled, np.full((3, 2), numbers[0]))


TOTALS = {
    "whole": ((70_000,), None, (0,)),
    "whole, odd": ((3, 9001), None, (0, 1)),
    "long rows": ((3, 40_000), None, (1,)),
    "short rows": ((700, 12), None, (1,)),
    "columns": ((3000, 24), None, (0,)),
    "few rows": ((3, 2000), None, (0,)),
    "channels-last": ((4, 9, 9, 16), channels_last, (0, 2, 3)),
    "channels-last pixels": ((4, 9, 9, 16), channels_last, (2,)),
    "channels-first": ((4, 9, 16, 12), None, (0, 2, 3)),
    "strided": ((90, 200), lambda x: x[::-1, ::2], (1,)),
    "small": ((2, 3, 4, 5), channels_last, (1, 2)),
    "no axes": ((4, 5), None, ()),
    "no terms": ((4, 0), None, (1,)),
    "no totals": ((0, 4), None, (1,)),
}


@pytest.mark.parametrize("case", TOTALS)
def test_a_sum_takes_any_axes_and_layout(case):
    shape, view, axes = TOTALS[case]
    x, gpu_x = both(drawn(*shape).round(), view or (lambda x: x))
    for keepdim in (False, True):
        got = down(reductions.sum_over(gpu_x, axes, keepdim))
        np.testing.assert_array_equal(got, x.sum(axes, keepdims=keepdim), strict=True)


def test_long_means_neither_drift_nor_overflow():
    for x in (np.full(2**18, 0.1, FLOAT32), np.full(2**18, 60000, FLOAT16)):
        mean = down(reductions.mean_over(up(x), (0,), False))
        assert mean.dtype == x.dtype
        np.testing.assert_allclose(mean, x[0], 3e-7)


def test_extremes_keep_nan_and_the_ends_of_integers():
    x = drawn(4, 300)
    x[1, 200], x[2] = np.nan, -np.inf
    assert_same(reductions.extreme_over(np.maximum, up(x), (1,), False), x.max(1))
    ends = np.array([[2**63 - 1] * 2, [5, -(2**63)]])
    assert_same(reductions.extreme_over(np.minimum, up(ends), (1,), False), ends.min(1))
    rare = np.array([[0, -0.0], [0, np.nan], [-0.5, 0]], FLOAT32)
    assert_same(reductions.any_over(up(rare), (1,), False), rare.any(1))


def test_a_fused_loop_stores_and_reduces_mixed_dtypes():
    x, gpu_x = both(drawn(10, 16, 16, 8, dtype=FLOAT16), channels_last)
    scale, gpu_scale = both(drawn(8, 1, 1))
    product, axes = X * Y + Z, (0, 2, 3)
    reduced = [
        Reduced(product, averaging, (8,), FLOAT32),
        Reduced(X, np.maximum, (1, 8, 1, 1), FLOAT16),
        Reduced(X > 0, np.add, (8,), INT32),
    ]
    stored = [converted(product, FLOAT16), product > 0]
    kernel = FusedKernel(x.shape, [FLOAT16, FLOAT32, FLOAT32], stored, reduced, axes)
    rounded, is_positive, mean, most, count = kernel(gpu_x, gpu_scale, np.float32(0.5))
    expected = x * scale + 0.5
    assert_same(rounded, expected.astype(FLOAT16))
    assert_same(is_positive, expected > 0)
    assert rounded.strides == gpu_x.strides
    np.testing.assert_allclose(down(mean), expected.mean(axes, FLOAT64), 1e-5)
    assert_same(most, x.max(axes, keepdims=True))
    assert_same(count, (x > 0).sum(axes, INT32))
    with pytest.raises(ValueError, match="operands that broadcast"):
        kernel(gpu_x, up(drawn(7, 1, 1)), np.float32(0.5))

import itertools

import numpy as np
import pytest

from oarlock.backends.cpu.fused import FusedKernel
from oarlock.backends.cpu.native.formula import formula_of
from oarlock.backends.shared.expressions import NoFormula, Reduced, converted
from oarlock.foundation.dtypes import BOOL, FLOAT32, FLOAT64
from oarlock.foundation.scalar import averaging, expressions
from tests.backends.support import assert_close, normal
from tests.backends.test_elementwise import SHAPE, operands, stored_as

CHANNELS_LAST = (0, 2, 3, 1)
REDUCTIONS = {np.add: np.sum, averaging: np.mean, np.maximum: np.max, np.minimum: np.min}


def mapping(rule, shape, *arrays):
    return FusedKernel(shape, [x.dtype for x in arrays], expressions(rule, len(arrays)))


def reducing(x, axes):
    """A kernel that stores `-x`, and reduces it in every way."""
    (expr,) = expressions(np.negative, 1)
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    reduced = [Reduced(expr, rule, shape) for rule in REDUCTIONS]
    return FusedKernel(x.shape, [FLOAT32], [expr], reduced, axes)


def masked(x, keep):
    return np.where(keep ^ np.isnan(x), x * keep, np.floor(x)), (x > 0) & ~keep


def test_any_two_layouts_give_numpys_bits(any_target, ran):
    rng = np.random.default_rng(0)
    mask = rng.random(SHAPE) < 0.5
    masks = [mask, stored_as(mask, CHANNELS_LAST), mask[..., ::-1], mask[0, :, :1, :1], np.True_]
    with np.errstate(all="ignore"):
        for x, keep in itertools.product([*operands(rng)], masks):
            results = mapping(masked, SHAPE, x, keep)(x, keep)
            assert "elementwise" in ran()
            for result, expected in zip(results, masked(x, keep), strict=True):
                np.testing.assert_array_equal(result, np.broadcast_to(expected, SHAPE), strict=True)


def test_results_stay_channels_last():
    x = normal(np.random.default_rng(1), *SHAPE)
    channels_last = stored_as(x, CHANNELS_LAST)
    for other in (x, np.concatenate([x, x], 3)[..., ::2], x[0, :, :1, :1]):
        result = mapping(np.add, SHAPE, x, x)(other, channels_last)
        assert result.strides == channels_last.strides


@pytest.mark.parametrize("length", [1, 2, 7, 8, 15, 16, 17])
def test_short_lines(any_target, launches, length):
    rng = np.random.default_rng(2)
    x, row, column = normal(rng, 5000, length), normal(rng, length), normal(rng, 5000, 1)
    kernel = mapping(lambda x, row, column: x * row + column, x.shape, x, row, column)
    np.testing.assert_array_equal(kernel(x, row, column), x * row + column)
    assert launches[-1].arguments[0].length >= 8


def test_unaligned_operands():
    records = np.zeros((40, 50), [("x", "f4", 20), ("flag", "u1")])
    records["x"] = normal(np.random.default_rng(3), 40, 50, 20)
    x = records["x"]
    np.testing.assert_array_equal(mapping(np.negative, x.shape, x)(x), -x)


def test_reductions_over_any_axes_of_any_layout(any_target, launches):
    x = normal(np.random.default_rng(4), *SHAPE)
    layouts = [x, stored_as(x, CHANNELS_LAST), x[::-1, :, :, :17], np.broadcast_to(x[:, :1], SHAPE)]
    subsets = [axes for n in range(1, 5) for axes in itertools.combinations(range(4), n)]
    for x, axes in itertools.product(layouts, subsets):
        stored, *totals = reducing(x, axes)(x)
        np.testing.assert_array_equal(stored, -x)
        for total, reduce in zip(totals, REDUCTIONS.values(), strict=True):
            assert total.dtype == FLOAT32
            assert_close(total, reduce(-x.astype(FLOAT64), axes), 1e-7)
    assert {launch.constants["by_column"] for launch in launches} == {True, False}


@pytest.mark.parametrize("shape", [(2, 70_001), (70_001, 2), (130, 2500)])
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 1)])
def test_reductions_keep_nans_and_infinities(any_target, launches, shape, axes):
    x = 1 + np.abs(normal(np.random.default_rng(5), *shape))
    for special in (2, np.inf, -np.inf, np.nan):
        x[-1, -1] = special
        _, *totals = reducing(x, axes)(x)
        for total, reduce in zip(totals, REDUCTIONS.values(), strict=True):
            np.testing.assert_allclose(total, reduce(-x.astype(FLOAT64), axes), 1e-7)


@pytest.mark.parametrize("axes", [(0,), (0, 1)])
def test_long_sums_do_not_drift(axes):
    x = np.full((2**18, 16), 0.1, FLOAT32)
    _, total, mean, *_ = reducing(x, axes)(x)
    assert (mean == -x[0, 0]).all()
    assert (total == -x[0, 0] * (x.size // total.size)).all()


def test_sizes_and_scalars_share_one_variant(launches):
    for size in (100, 1001, 70_000):
        x, factor = np.ones(size, FLOAT32), np.array(size, FLOAT32)
        result = mapping(lambda x, y: x * y + x * y, x.shape, x, factor)(x, factor)
        assert (result == 2 * size).all()
    assert len({tuple(launch.constants.items()) for launch in launches}) == 1


def test_the_signs_of_constant_zeros_differ():
    x = np.ones(20, FLOAT32)
    plus, minus = mapping(lambda x: (x * 0.0, x * -0.0), x.shape, x)(x)
    assert not np.signbit(plus).any()
    assert np.signbit(minus).all()


@pytest.mark.parametrize(
    "rule",
    [
        np.arctan,
        np.invert,
        lambda x: x**x,
        lambda x: x**0.3,
        lambda x: x * np.float64(2),
        lambda x: (x > 0) * 2,
        lambda x: -(x > 0),
        lambda x: converted(x, FLOAT64),
    ],
)
def test_what_loops_lack_has_no_formula(rule):
    with pytest.raises(NoFormula):
        formula_of(expressions(rule, 1), [FLOAT32])


def test_wrong_operands_are_refused():
    x = np.ones((4, 20), FLOAT32)
    kernel = mapping(np.negative, x.shape, x)
    with pytest.raises(ValueError, match=r"broadcast to \[4, 20\], got \[3, 20\]"):
        kernel(x[:3])
    with pytest.raises(ValueError, match="dtypes float32, got bool"):
        kernel(x.astype(BOOL))

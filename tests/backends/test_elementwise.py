import itertools

import numpy as np
import pytest

from oarlock.backends.cpu import copies
from oarlock.backends.cpu.elementwise import map_kernel, update_kernel
from tests.backends.support import normal, stored_as

SHAPE = (3, 35, 18, 21)
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, 1e-42]


def operands(rng):
    x = normal(rng, *SHAPE)
    x.flat[rng.integers(x.size, size=5000)] = SPECIAL * 1000
    yield x
    yield stored_as(x, (0, 2, 3, 1))
    yield np.concatenate([x, x], 3)[..., : SHAPE[3]]
    yield x[::-1]
    yield x[..., ::-1]
    yield np.broadcast_to(x[:, :1], SHAPE)
    yield x[0, :, :1, :1]
    yield x[0, 0, 0]
    yield np.array(2, np.float32)


def mixed(x, y):
    return np.where(
        (x > y) & ~(y == 0), np.maximum(x, y) / 3, np.sqrt(np.abs(x)) - np.minimum(-x, y) * y
    )


def test_any_two_layouts_give_numpys_bits(any_target, ran):
    kernel, rng, generated = map_kernel(mixed, 2), np.random.default_rng(0), 0
    with np.errstate(all="ignore"):
        for x, y in itertools.product([*operands(rng)], [*operands(rng)]):
            np.testing.assert_array_equal(kernel(x, y), mixed(x, y), strict=True)
            generated += "elementwise" in ran()
    assert generated >= 65


def test_results_stay_channels_last():
    x = normal(np.random.default_rng(1), *SHAPE)
    channels_last = stored_as(x, (0, 2, 3, 1))
    for other in (x, np.broadcast_to(np.float32(1), SHAPE), x[0, :, :1, :1]):
        assert map_kernel(np.add, 2)(other, channels_last).strides == channels_last.strides


@pytest.mark.parametrize("rule", [np.arctan, np.signbit, lambda x: x.astype("f8")])
def test_other_rules_stay_with_numpy(ran, rule):
    x = normal(np.random.default_rng(2), *SHAPE)
    np.testing.assert_array_equal(map_kernel(rule, 1)(x), rule(x), strict=True)
    assert not ran()


def test_conditions_go_in_and_come_out(any_target, ran):
    rng = np.random.default_rng(6)
    for x, y in zip(operands(rng), [*operands(rng)][1:5], strict=False):
        is_above = map_kernel(lambda x, y: x > y, 2)(x, y)
        np.testing.assert_array_equal(is_above, x > y, strict=True)
        for condition in (is_above, is_above.copy("C"), is_above[0, :, :1]):
            chosen = map_kernel(np.where)(condition, x, y)
            np.testing.assert_array_equal(chosen, np.where(condition, x, y), strict=True)
        assert "elementwise" in ran()


def test_approximations_serve_only_large_arrays(ran):
    x, kernel = normal(np.random.default_rng(7), *SHAPE), map_kernel(np.exp, 1)
    np.testing.assert_array_equal(kernel(x[0, 0]), np.exp(x[0, 0]))
    assert not ran()
    np.testing.assert_allclose(kernel(x), np.exp(x.astype("f8")), 2e-7)
    assert ran() == {"elementwise"}


@pytest.mark.parametrize("axis", range(4))
def test_concatenation_follows_the_largest_part(ran, monkeypatch, axis):
    monkeypatch.setattr(copies, "HUGE", copies.LARGE)
    x = normal(np.random.default_rng(8), *SHAPE)
    parts = [x, stored_as(-x, (0, 2, 3, 1)), x.take([], axis), x.take([1], axis)]
    joined = copies.concatenate(parts, axis)
    np.testing.assert_array_equal(joined, np.concatenate(parts, axis), strict=True)
    assert joined.transpose(0, 2, 3, 1).flags.c_contiguous
    assert ran()


def test_updates_write_in_place(any_target, ran):
    def rule(weight, velocity, grad, rate):
        velocity = velocity * 0.5 + grad
        return weight - rate * velocity, velocity

    rng = np.random.default_rng(3)
    weight, velocity = (stored_as(normal(rng, *SHAPE), (0, 2, 3, 1)) for _ in range(2))
    grad = normal(rng, *SHAPE)
    expected = rule(weight, velocity, grad, 0.1)
    update_kernel(rule, 2)(weight, velocity, grad, 0.1)
    assert ran() == {"transpose", "elementwise"}
    np.testing.assert_array_equal([weight, velocity], expected)


def test_copies_between_all_axis_orders(any_target, ran):
    x = normal(np.random.default_rng(4), *SHAPE)
    for order in itertools.permutations(range(4)):
        source = stored_as(x, order)
        np.testing.assert_array_equal(copies.row_major_copy(source), x)
        assert ran()
        clone = copies.clone(source)
        assert clone.strides == source.strides
        np.testing.assert_array_equal(clone, x)


@pytest.mark.parametrize("shape", [(3, 11_003), (11_003, 3), (33, 1025), (2000, 5, 4)])
def test_transposing_narrow_planes_and_ragged_blocks(any_target, ran, shape):
    x = normal(np.random.default_rng(9), *shape).swapaxes(-1, -2)
    np.testing.assert_array_equal(copies.row_major_copy(x), x)
    assert ran() == {"transpose"}


def test_strides_need_not_be_whole_elements():
    x = np.zeros(2000, [("x", "f4", 20), ("flag", "u1")])["x"]
    x[...] = normal(np.random.default_rng(5), *x.shape)
    np.testing.assert_array_equal(copies.row_major_copy(x), x)
    np.testing.assert_array_equal(map_kernel(np.negative, 1)(x), -x)


def test_a_copy_may_overlap_its_source():
    x = np.arange(100_000, dtype=np.float32)
    copies.copy_into(x[1:], x[:-1])
    np.testing.assert_array_equal(x[1:], np.arange(99_999))

"""Sorts, scans, resampling and sequences, at sizes beyond the op table's."""

import cupy
import numpy as np
import pytest

from oarlock.backends.shared.resampling import Grid
from oarlock.foundation.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT32,
    INT64,
    UINT8,
)
from tests.gpu.kernel_calls import assert_identical, assert_near, checked, in_float64, on_gpu
from tests.gpu.kernel_pairs import assert_replays, compare, normal
from tests.ops.harness import channels_last


def with_ties(shape, dtype):
    x = np.round(normal(shape, FLOAT64) * 20)
    if dtype.kind in "biu":
        return x.astype(INT64).astype(dtype)
    x.flat[::97], x.flat[5::211], x.flat[7::223], x.flat[9::31] = -0.0, np.inf, -np.inf, 0
    x.flat[100:900:400] = np.nan, -np.nan
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", [BFLOAT16, FLOAT32, FLOAT64, BOOL, INT8, INT64], ids=str)
@pytest.mark.parametrize("descending", [False, True])
def test_orders_are_stable_with_nan_as_the_largest(dtype, descending):
    x = with_ties((3, 1100), dtype)
    assert_identical("argsort", x, 1, descending)
    assert_identical("argsort", x[0], 0, descending)
    for count in (1, 5, 20):
        assert_identical("leading_positions", x, 1, count, descending)
    assert_identical("leading_positions", x.T, 0, 8, descending)
    for axis in range(2):
        assert_identical("arg_extreme", x, axis, descending)


def test_extreme_integers_keep_their_order():
    for dtype in (INT32, INT64):
        x = np.array([[np.iinfo(dtype).max, np.iinfo(dtype).min, 0] * 4] * 2, dtype)
        for descending in (False, True):
            assert_identical("argsort", x, 1, descending)
            assert_identical("leading_positions", x[:, :3], 1, 3, descending)


@pytest.mark.parametrize("right", [False, True])
def test_searches(right):
    sequence, values = np.sort(with_ties((3, 400), FLOAT32)), with_ties((3, 300), FLOAT32)
    assert_identical("search_sorted", sequence, values, right)
    assert_identical("search_sorted", sequence[0], values, right)
    assert_identical("search_sorted", 2**60 + np.arange(5), 2**60 + np.arange(-1, 7), right)


@pytest.mark.parametrize(("shape", "axis"), [((1000,), 0), ((2, 300, 3), 1)])
def test_long_scans(shape, axis):
    x = normal(shape, FLOAT64)
    checked("cumsum", x.astype(FLOAT16), axis)
    checked("logcumsumexp", np.where(x < -1, -np.inf, 50 * x), axis)
    checked("recurrence", x / 2, x[::-1], axis)
    for name in ("cumprod", "product"):
        checked(name, 1 + x / 20, axis)
        compare(name, np.exp(1j * x).astype(COMPLEX128), axis)
    assert_identical("cumsum", with_ties(shape, INT8), axis)
    assert_identical("product", with_ties(shape, BOOL), axis)
    for largest in (False, True):
        assert_identical("record_holders", with_ties(shape, FLOAT32), axis, largest)


def test_sorts_and_scans_replay():
    x, other = normal((4, 200)), normal((4, 200), seed=1)
    assert_replays("cumsum", (x, 1), other)
    assert_replays("argsort", (x, 1, True), other)
    assert_replays("resample", (x, 1, 77, Grid("cubic", "centres")), other)


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_a_recurrent_layer_replays(kind):
    width, cell = (12, None) if kind == "gru" else (16, normal((3, 4), seed=2))
    weights, lengths = (normal((width, 4)), normal((width,)), None), np.array([5, 0, 2])
    arguments = normal((5, 3, width)), normal((3, 4)), cell, *weights, lengths, kind, True
    compare("recur", *arguments)
    assert_replays("recur", arguments, normal((5, 3, width), seed=1))


def test_images_stay_channels_last():
    x = channels_last(normal((2, 16, 9, 7), FLOAT16))
    results = [
        *checked("resample", x, 2, 20, Grid("linear", "corners")),
        *checked("antialias_adjoint", x, 3, 30, Grid("cubic", "centres")),
        *checked("add_borders", x, (0, 0, 2, 1), (0, 0, 0, 3), "reflect"),
        *checked("fold_borders", x, (0, 0, 2, 1), (0, 0, 3, 3), "circular"),
        *on_gpu("concat", [x, x[:, :3]], 1),
    ]
    assert all(y.strides[1] == y.itemsize for y in results)
    assert_identical("resample", with_ties((30, 40), UINT8), 1, 13, Grid("nearest", "origin"))


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16, FLOAT32, FLOAT64], ids=str)
def test_the_edges_of_floats(dtype):
    x = np.array([0, -0.0, 1, -1, 3e-8, np.inf, -np.inf, np.nan]).astype(dtype)
    assert_identical("nextafter", x[:, None], x)
    assert_identical("binary_exponent", x)


def test_logical_shifts():
    for dtype in (INT8, INT64):
        x, places = np.array([[-128], [-1], [77]], dtype), np.array([-1, 0, 1, 7, 8, 63, 64], dtype)
        assert_identical("unsigned_right_shift", x, places)


@pytest.mark.parametrize("order", [0, 1, 4])
def test_bessel_functions_at_every_scale(order):
    x = np.array([0, 1e-9, -0.3, 8, 24.9, 25.6, -32.9, 33.1, 300, np.nan])
    for scaled in (False, True):
        (got,), (wanted,) = (run("bessel", x, order, scaled) for run in (on_gpu, in_float64))
        np.testing.assert_allclose(got, wanted, 1e-12)


def test_alignments_longer_than_a_block():
    generator = np.random.default_rng(0)
    labels = generator.integers(1, 4, (4, 140))
    frames, counts = np.array([200, 0, 30, 170]), np.array([70, 0, 140, 0])
    loss, _ = checked(
        "ctc_loss", normal((200, 4, 5), FLOAT64), labels, frames, counts, 0, slack=1e3
    )
    assert loss[1] == 0 and np.isinf(loss[2])
    scores, frames = normal((4, 3, 141, 4), FLOAT64), np.array([3, 0, 2, 0])
    checked("rnnt_loss", scores, labels, frames, np.array([140, 0, 5, 2]), 0, 0.1, slack=1e3)


def test_singular_and_spoiled_matrices():
    x = np.stack([np.outer([1.0, 2, 4], [1, 2, 4]), np.diag([0.0, 2, 3]), normal((3, 3), FLOAT64)])
    checked("inverse", x, False)
    checked("cofactors", x, slack=100)
    assert_near(on_gpu("lu", x), in_float64("lu", x), 1e-12)
    x[1, 0, 0] = np.inf
    checked("matrix_exp", x, slack=100)


def test_the_eigensolver_is_given_hermitian_matrices(monkeypatch):
    given, solver = [], cupy.linalg.eigvalsh
    monkeypatch.setattr(cupy.linalg, "eigvalsh", lambda x: given.append(x.get()) or solver(x))
    x = normal((2, 3, 3), COMPLEX128)
    x[:, 0, 2] = np.nan
    compare("eigvalsh", x)
    np.testing.assert_array_equal(given[0], given[0].swapaxes(1, 2).conj())

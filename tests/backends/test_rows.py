"""The kernels that work a row at a time, against their NumPy forms, which float64 takes."""

import numpy as np
import pytest

from oarlock.backends.cpu import dropout, layer_norm, softmax
from oarlock.backends.shared.dropout import kept
from oarlock.core.registry import OPS
from tests.backends.support import assert_close, normal, wide

SHAPES = [(1, 1), (3, 2, 15), (2, 16), (1100, 33), (2, 3001)]


@pytest.mark.parametrize("logarithm", [False, True])
def test_softmax(any_target, ran, logarithm):
    rng = np.random.default_rng(0)
    cases = [(9 * normal(rng, *shape), len(shape) - 1) for shape in SHAPES]
    for x, axis in [*cases, (normal(rng, 2, 5, 4, 19).transpose(0, 3, 1, 2), 1)]:
        upstream, y = normal(rng, *x.shape), softmax.softmax(x, axis, logarithm)
        np.testing.assert_allclose(y, softmax.softmax(wide(x), axis, logarithm), 1e-5, 2e-7)
        expected = softmax.softmax_grad(wide(upstream), wide(y), axis, logarithm)
        assert_close(softmax.softmax_grad(upstream, y, axis, logarithm), expected)
        assert {"softmax", "softmax_grad"} <= ran()


@pytest.mark.parametrize("logarithm", [False, True])
def test_softmax_of_numbers_that_are_not_finite(logarithm):
    x = np.float32([[0, -np.inf, 0], [-np.inf] * 3, [0, np.inf, 1], [np.nan, 0, 1], [3e38, 0, 1]])
    with np.errstate(invalid="ignore"):
        expected = softmax.softmax(wide(x), 1, logarithm)
    np.testing.assert_allclose(softmax.softmax(x, 1, logarithm), expected, 1e-6)


@pytest.mark.parametrize("averaged", [False, True])
def test_cross_entropy(any_target, ran, averaged):
    rng, kernel = np.random.default_rng(1), OPS["cross_entropy"].kernel
    for shape in SHAPES:
        logits, label = 5 * normal(rng, *shape), rng.integers(-1, shape[-1], shape[:-1], np.int32)
        options = label, len(shape) - 1, -1, averaged
        results = kernel(logits, *options)
        assert ran() == {"cross_entropy"}
        for actual, expected in zip(results, kernel(wide(logits), *options), strict=True):
            assert_close(actual, expected)
    with pytest.raises(IndexError, match=r"labels in \[0, 3\)"):
        kernel(normal(rng, 2, 3), np.array([0, 3]), 1, None, averaged)


@pytest.mark.parametrize("affine", [False, True])
def test_layer_norm_with_a_large_mean(any_target, ran, affine):
    rng = np.random.default_rng(2)
    for shape in SHAPES:
        x, upstream, axis = 1e4 + normal(rng, *shape), normal(rng, *shape), len(shape) - 1
        weight, bias = normal(rng, 2, shape[-1]) if affine else (None, None)
        results, expected = [], []
        for found, cast in (results, lambda x: x), (expected, wide):
            found += layer_norm.layer_norm(*map(cast, (x, weight, bias)), axis, 1e-5)
            found += layer_norm.layer_norm_grad(*map(cast, (upstream, x, weight)), *found[1:], axis)
        assert ran() == {"layer_norm", "layer_norm_grad"}
        for actual, wanted in zip(results, expected, strict=True):
            assert_close(actual, wanted)


@pytest.mark.parametrize("p", [0, 0.1, 1])
def test_dropout_is_the_same_on_every_target_and_for_any_thread_count(any_target, ran, p):
    rng = np.random.default_rng(3)
    for shape in SHAPES:
        x, seed = normal(rng, *shape), rng.integers(-(2**63), 2**63, 3)
        np.testing.assert_array_equal(dropout.drop(x, seed, p, 2), 2 * x * kept(shape, seed, p))
        assert ran() == {"drop"}


def test_dropout_draws_are_independent_of_their_neighbours_and_of_other_seeds():
    size = 2**16
    seeds = np.random.default_rng(4).integers(0, 2**32, (8, 3))
    signs = np.array([kept((size,), seed, 0.5) for seed in seeds]) * 2.0 - 1
    # Every correlation at every lag, in standard deviations. The largest of 2**20 is about 5.
    spectra = np.fft.rfft(signs)
    own = np.fft.irfft(spectra * spectra.conj())[:, 1:]
    crossed = np.fft.irfft(spectra[1:] * spectra[:-1].conj())
    assert max(np.abs(own).max(), np.abs(crossed).max(), np.abs(signs.sum(1)).max()) < 8 * size**0.5
    assert crossed.std() == pytest.approx(size**0.5, 0.02)

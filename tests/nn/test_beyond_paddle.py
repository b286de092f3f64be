"""Spatial functions and initializers, where Paddle's CPU build cannot serve as the oracle."""

import copy
import pickle

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn


def normal(*shape, dtype="float64"):
    values = np.random.default_rng(sum(shape)).normal(size=shape)
    return paddle.to_tensor(values, dtype, stop_gradient=False)


def test_rms_norm():
    x, weight = normal(2, 2, 3, 4), normal(3, 4)
    out, inverse = F.rms_norm(x, [3, 4], weight, 0.1)
    expected = (np.mean(x.numpy() ** 2, (2, 3), keepdims=True) + 0.1) ** -0.5
    np.testing.assert_allclose(out, x.numpy() * expected * weight.numpy())
    np.testing.assert_allclose(inverse, expected.ravel())
    with pytest.raises(ValueError, match=r"rms_norm: needs an input whose shape ends in \[3\]"):
        F.rms_norm(x, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.group_norm(x, 2),
        lambda x: F.normalize(x, epsilon=0.5),
        nn.SpectralNorm([2, 4, 3], power_iters=200, dtype="float64"),
    ],
)
def test_gradients_match_finite_differences(function):
    x, mix = normal(2, 4, 3), normal(4, 3).detach()
    step = normal(2, 4, 1).detach() * normal(3).detach() * 1e-6
    (function(x) * mix).sum().backward()
    change = ((function(x + step) - function(x - step)) * mix).sum() / 2
    assert float((x.grad * step).sum()) == pytest.approx(float(change), rel=1e-5)


def test_instance_norm_can_use_running_statistics():
    x = paddle.arange(12.0).reshape([2, 2, 3])
    mean, variance = paddle.to_tensor([1.0, 2.0]), paddle.to_tensor([4.0, 16.0])
    with pytest.warns(UserWarning, match="Paddle ignores"):
        y = F.instance_norm(x, mean, variance, use_input_stats=False, data_format="NCL")
    np.testing.assert_allclose(y.numpy(), (x.numpy() - [[1], [2]]) / [[2], [4]], rtol=1e-5)
    with pytest.raises(ValueError, match="running statistics"):
        F.instance_norm(x, use_input_stats=False)


def test_instance_norm_finds_channels_that_come_last():
    x = normal(2, 3, 4)
    last = F.instance_norm(x.transpose([0, 2, 1]), data_format="NLC")
    np.testing.assert_allclose(last.transpose([0, 2, 1]), F.instance_norm(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.group_norm(x + 100, 3, data_format="NHWC"),
        lambda x: F.interpolate(x, [50, 13], mode="bicubic", data_format="NHWC"),
        lambda x: F.interpolate(x, [7, 33], mode="bilinear", antialias=True),
    ],
)
def test_generated_kernels_agree_with_float64(function):
    results = []
    for dtype in ("float32", "float64"):
        x = normal(2, 40, 41, 21, dtype=dtype)
        out = function(x)
        out.backward(normal(*out.shape, dtype=dtype).detach().flip(1))
        results.append((out.numpy(), x.grad.numpy()))
    for narrow, wide in zip(*results, strict=True):
        np.testing.assert_allclose(narrow, wide, atol=1e-4)


def test_fold_is_the_adjoint_of_unfold_with_unequal_padding():
    x, window = normal(1, 2, 4, 5), (2, 1, [1, 0, 2, 1])
    columns = F.unfold(x, *window)
    columns.backward(columns.detach())
    np.testing.assert_allclose(F.fold(columns, [4, 5], *window), x.grad)


def test_a_window_of_zeros_has_a_gradient_of_zero():
    x = paddle.to_tensor([[[0.0, 0.0, 3.0, 4.0]]], stop_gradient=False)
    F.lp_pool1d(x, 2, 2).backward()
    np.testing.assert_allclose(x.grad, [[[0, 0, 0.6, 0.8]]], rtol=1e-6)


@pytest.mark.parametrize("index", [-1, 4])
def test_unpooling_refuses_an_index_out_of_range(index):
    with pytest.raises(IndexError):
        F.max_unpool1d(paddle.ones([2, 1, 2]), paddle.to_tensor([[[0, index]], [[0, 2]]]), 2)


def test_grid_sample_reads_nothing_from_outside():
    x = paddle.full([1, 1, 2, 2], np.inf)
    grid = paddle.to_tensor([[[[9.0, 0.0], [np.nan, 0.0], [-np.inf, 1e30]]]])
    assert F.grid_sample(x, grid).tolist() == [[[[0, 0, 0]]]]


@pytest.mark.parametrize("converted", [False, True])
def test_fractional_pooling_draws_at_every_call(converted):
    paddle.seed(0)
    layer, x = nn.FractionalMaxPool2D([1, 7]), paddle.arange(12.0).reshape([1, 1, 1, 12])
    layer = paddle.jit.to_static(layer, full_graph=True) if converted else layer
    results = {tuple(layer(x).flatten().tolist()) for _ in range(12)}
    assert len(results) > 1
    assert all(len(set(result)) == 7 for result in results)


def test_bilinear_filters_interpolate():
    layer = nn.Conv2DTranspose(1, 1, 4, 2, 1, weight_attr=nn.initializer.Bilinear())
    x = normal(1, 1, 3, 4, dtype="float32")
    expected = F.interpolate(x, scale_factor=2, mode="bilinear")
    np.testing.assert_allclose(layer(x)[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1], atol=1e-6)


@pytest.mark.parametrize(
    ("fill", "std"),
    [
        (lambda w: nn.init.uniform_(w, -3, 3), 3**0.5),
        (lambda w: nn.init.normal_(w, std=2), 2),
        (lambda w: nn.init.trunc_normal_(w, std=0.1), 0.1),
        (lambda w: nn.init.xavier_uniform_(w, 2), 2 * (2 / 250) ** 0.5),
        (lambda w: nn.init.xavier_normal_(w, fan_in=1, fan_out=7), 0.5),
        (lambda w: nn.init.kaiming_uniform_(w, 1), 50**-0.5),
        (lambda w: nn.init.kaiming_normal_(w, mode="fan_out"), 0.1),
        (lambda w: nn.init.orthogonal_(w, 3), 3 * 200**-0.5),
        (nn.initializer.MSRAInitializer(uniform=False), 0.2),
    ],
)
def test_the_spread_of_random_fills(fill, std):
    paddle.seed(0)
    fill(weight := paddle.zeros([50, 200]))
    assert weight.numpy().std() == pytest.approx(std, rel=0.03)


def test_a_lazy_model_is_loud_until_it_is_loaded():
    source, x = nn.Conv2D(2, 2, 3), normal(1, 2, 3, 3, dtype="float32")
    with paddle.LazyGuard():
        lazy = nn.Conv2D(2, 2, 3)
    assert lazy(x).isnan().all()
    lazy.set_state_dict(source.state_dict())
    assert lazy.weight._is_initialized()
    np.testing.assert_allclose(lazy(x), source(x), rtol=1e-6)


@pytest.mark.parametrize("normed", [nn.utils.weight_norm, nn.utils.spectral_norm])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_reparametrized_layer_can_be_copied(normed, duplicate):
    layer, x = normed(nn.Linear(3, 2)), normal(2, 3, dtype="float32")
    twin = duplicate(layer)
    np.testing.assert_array_equal(twin(x), layer(x))

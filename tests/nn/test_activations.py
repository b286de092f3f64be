import numpy as np
import pytest
from scipy import special

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.autograd import gradcheck

INF = np.inf


def gelu_tanh(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


LAYERS = [
    (nn.ReLU(), lambda x: np.maximum(x, 0)),
    (nn.ReLU6(), lambda x: x.clip(0, 6)),
    (nn.LeakyReLU(), lambda x: np.where(x < 0, x / 100, x)),
    (nn.LeakyReLU(-2), lambda x: np.where(x < 0, -2 * x, x)),
    (nn.ELU(0.5), lambda x: np.where(x > 0, x, np.expm1(x) / 2)),
    (nn.Sigmoid(), special.expit),
    (nn.Tanh(), np.tanh),
    (nn.GELU(), lambda x: x * (1 + special.erf(x / np.sqrt(2))) / 2),
    (nn.GELU(True), gelu_tanh),
    (nn.GELU("tanh"), gelu_tanh),
    (nn.Silu(), lambda x: x * special.expit(x)),
    (nn.Swish(), lambda x: x * special.expit(x)),
    (nn.Hardswish(), lambda x: x * (x + 3).clip(0, 6) / 6),
    (nn.Hardsigmoid(), lambda x: (0.1666667 * x + 0.5).clip(0, 1)),
    (nn.Softplus(), lambda x: np.logaddexp(x, 0)),
    (nn.Softplus(2, 1), lambda x: np.where(2 * x > 1, x, np.logaddexp(2 * x, 0) / 2)),
    (nn.Softmax(), lambda x: special.softmax(x, -1)),
    (nn.Softmax(0), lambda x: special.softmax(x, 0)),
    (nn.LogSoftmax(), lambda x: special.log_softmax(x, -1)),
    (nn.LogSoftmax(-2), lambda x: special.log_softmax(x, 0)),
]
each_layer = pytest.mark.parametrize(
    ("layer", "reference"), LAYERS, ids=[repr(c[0]) for c in LAYERS]
)


def value_and_slope(function, values, create_graph=False):
    x = paddle.to_tensor(values, stop_gradient=False)
    y = function(x)
    return y.numpy(), paddle.grad(y.sum(), x, create_graph=create_graph)[0].numpy()


@each_layer
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float16", 2e-3)])
@pytest.mark.parametrize("width", [5, 20_000], ids=["small", "large"])
def test_values(layer, reference, dtype, tolerance, width):
    x = np.random.default_rng(0).uniform(-8, 8, (2, width)).astype(dtype)
    out = layer(paddle.to_tensor(x)).numpy()
    assert out.dtype == dtype
    np.testing.assert_allclose(out, reference(x.astype("float64")), tolerance, tolerance)


@each_layer
def test_three_derivatives(layer, reference):
    x = np.array([[-3.5, -1.2, 0.3], [0.9, 2.4, 6.5]])
    assert gradcheck(layer, paddle.to_tensor(x, stop_gradient=False), order=3)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("function", "corners", "slopes"),
    [
        (F.relu6, [0.0, 6.0], [0, 0]),
        (F.leaky_relu, [0.0], [1]),
        (lambda x: F.elu(x, 2), [0.0], [2]),
        (F.hardswish, [-3.0, 3.0], [0, 1]),
        (lambda x: F.hardsigmoid(x, 0.25), [-2.0, 2.0], [0, 0]),
    ],
)
def test_slopes_at_corners_are_paddles(function, corners, slopes, create_graph):
    assert value_and_slope(function, corners, create_graph)[1].tolist() == slopes


@pytest.mark.parametrize(
    "function", [F.gelu, lambda x: F.gelu(x, True), F.silu, F.hardswish, F.softplus]
)
def test_extreme_inputs_act_as_in_relu(function):
    x = np.array([-INF, -3e38, -1e20, -200, 200, 1e20, 3e38, INF, np.nan], "float32")
    value, slope = value_and_slope(function, x)
    np.testing.assert_array_equal(value, np.maximum(x, 0))
    np.testing.assert_array_equal(slope[:-1], x[:-1] > 0)


def test_softmax_of_large_and_masked_logits():
    x = paddle.to_tensor([[1e30, 1e30, -INF], [0, -200, -INF]], stop_gradient=False)
    np.testing.assert_array_equal(F.softmax(x).numpy(), [[0.5, 0.5, 0], [1, 0, 0]])
    np.testing.assert_array_equal(F.log_softmax(x).numpy()[1], [0, -200, -INF])
    for function in (F.softmax, F.log_softmax):
        (first,) = paddle.grad(function(x)[:, 0].sum(), x, create_graph=True)
        (second,) = paddle.grad(first.square().sum(), x)
        for derivative in (first.numpy(), second.numpy()):
            assert np.isfinite(derivative).all()
            assert not derivative[:, 2].any()


def test_softmax_along_a_long_leading_axis_is_accurate():
    x = np.tile(np.array([[0, 0], [-1, -2]], "float32"), (100_000, 1))
    out = F.softmax(paddle.to_tensor(x), 0).numpy()
    np.testing.assert_allclose(out, special.softmax(x.astype("float64"), 0), 1e-6)


def test_softmax_forms():
    assert value_and_slope(F.softmax, 3.0) == (1, 0)
    assert value_and_slope(F.log_softmax, 3.0) == (0, 0)
    assert F.softmax(paddle.zeros([2, 0])).shape == [2, 0]
    assert paddle.softmax(paddle.to_tensor([1, 1]), dtype="float64").dtype == paddle.float64
    cube = paddle.zeros([2, 4, 8])
    shares = [y.max().item() for y in (cube.softmax(), cube[0].softmax(), F.softmax(cube, dim=1))]
    assert shares == [1 / 2, 1 / 8, 1 / 4]
    with pytest.raises(ValueError, match="softmax: needs"):
        F.softmax(paddle.zeros([2]), 1)


@pytest.mark.parametrize(
    ("in_place", "function"),
    [
        (F.relu_, F.relu),
        (F.leaky_relu_, F.leaky_relu),
        (F.elu_, F.elu),
        (F.softmax_, F.softmax),
        (nn.Silu(inplace=True), F.silu),
    ],
)
def test_in_place_forms(in_place, function):
    def through_the_argument(x):
        y = x * 1
        assert in_place(y) is y
        return y * y

    np.testing.assert_allclose(
        value_and_slope(through_the_argument, [-1.0, 2.0]),
        value_and_slope(lambda x: function(x).square(), [-1.0, 2.0]),
        1e-6,
    )


def test_gelu_refuses_an_unknown_approximation():
    with pytest.raises(ValueError, match="approximate"):
        F.gelu(paddle.zeros([1]), "sigmoid")


@pytest.mark.parametrize("layer", [nn.GELU(), nn.GELU(True), nn.Silu(), nn.Hardswish()], ids=repr)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_higher_derivatives_of_gates_far_out(layer, dtype):
    x = paddle.to_tensor([-INF, -6e4, -500, 500, 6e4, INF], dtype, stop_gradient=False)
    seed = paddle.ones([6], dtype, requires_grad=True)
    (slope,) = paddle.grad(layer(x), x, seed, create_graph=True)
    curvature, by_seed = paddle.grad(slope, [x, seed])
    assert slope.tolist() == by_seed.tolist() == [0, 0, 0, 1, 1, 1]
    assert curvature.tolist() == [0] * 6


def test_rrelu_draws_a_slope_for_each_negative_element():
    paddle.seed(0)
    x = paddle.to_tensor([-2.0] * 1000 + [3.0], stop_gradient=False)
    y = F.rrelu(x, 0.1, 0.3)
    y.sum().backward()
    slopes = x.grad.numpy()
    np.testing.assert_allclose(y.numpy(), slopes * x.numpy())
    assert slopes[-1] == 1 and 0.1 <= slopes.min() < 0.11 and 0.29 < slopes[:-1].max() < 0.3


def test_gumbel_softmax_draws_by_the_probabilities_and_has_the_soft_gradient():
    chances, gradients = [0.1, 0.0, 0.6, 0.3], []
    for hard in (False, True):
        paddle.seed(0)
        logits = paddle.to_tensor(chances).log().unsqueeze(1).tile([1, 5000])
        logits.stop_gradient = False
        draws = F.gumbel_softmax(logits, 0.5, hard, axis=0)
        draws[0].sum().backward()
        gradients.append(logits.grad.numpy())
    assert set(draws.numpy().ravel()) == {0, 1} and (draws.sum(0) == 1).all()
    np.testing.assert_allclose(draws.mean(1).numpy(), chances, atol=0.025)
    assert gradients[0].any() and (gradients[0] == gradients[1]).all()


def test_mish_and_log_sigmoid_at_extremes():
    for function, values, slopes in (
        (F.mish, [0, 0, 200, np.inf], [0, 0, 1, 1]),
        (F.log_sigmoid, [-np.inf, -200, 0, 0], [1, 1, 0, 0]),
    ):
        x = paddle.to_tensor([-np.inf, -200, 200, np.inf], "float32", stop_gradient=False)
        y = function(x)
        y.sum().backward()
        assert y.tolist() == values and x.grad.tolist() == slopes

"""The unfused layers are the oracle."""

import inspect

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.backends.cpu.native import winograd
from oarlock.foundation.windows import Window
from oarlock.incubate.operators import ResNetUnit
from oarlock.incubate.operators.resnet_unit import resnet_unit
from oarlock.nn import functional as F

FORMATS = ["NHWC", "NCHW"]
RESIDUALS = {
    "plain": {},
    "add": {"fuse_add": True},
    "shortcut": {"has_shortcut": True, "num_channels_z": 3, "stride_z": 3},
}


@pytest.fixture(autouse=True)
def seed():
    paddle.seed(0)


class Unfused(nn.Layer):
    """Plain layers with the weights of a unit, which it first makes random."""

    def __init__(self, unit, options):
        super().__init__()
        self.options = options
        self.channels_last = options["data_format"] == "NHWC"
        for name, parameter in unit.named_parameters():
            if not name.startswith("filter"):
                nn.initializer.Uniform(0.5, 1.5)(parameter)
        self.main = self.branch(unit.filter_x, options["stride"])
        if options.get("has_shortcut"):
            self.shortcut = self.branch(unit.filter_z, options["stride_z"])
        self.astype(unit.filter_x.dtype)
        for own, source in zip(self.parameters(), unit.parameters(), strict=True):
            own.set_value(self.rearranged(source, own))

    def branch(self, weight, stride):
        filters, channels, size, _ = weight.shape
        channels = weight.shape[3] if self.channels_last else channels
        layout = {"data_format": self.options["data_format"]}
        frozen = self.options.get("use_global_stats") or self.options.get("is_test") or None
        return nn.Sequential(
            nn.Conv2D(channels, filters, size, stride, (size - 1) // 2, bias=False, **layout),
            nn.BatchNorm2D(filters, 0.8, 1e-3, use_global_stats=frozen, **layout),
        )

    def rearranged(self, fused, like):
        array = fused.numpy()
        if like.ndim == 1:
            return array.ravel()
        return array.transpose(0, 3, 1, 2) if self.channels_last else array

    def forward(self, x, z=None):
        out = self.main(x)
        if z is not None:
            out = out + (self.shortcut(z) if self.options.get("has_shortcut") else z)
        return F.relu(out) if self.options.get("act", "relu") else out


def build(data_format, residual, dtype="float64", size=3, batch=2, out_size=3, **options):
    """A unit, its oracle, and inputs for them."""
    options = {"data_format": data_format, "stride": 2, **RESIDUALS[residual], **options}
    unit = ResNetUnit(5, 11, size, momentum=0.8, eps=1e-3, **options).astype(dtype)
    shapes = [(5, 2 * out_size)]
    shapes += {"plain": [], "add": [(11, out_size)], "shortcut": [(3, 3 * out_size)]}[residual]
    rng = np.random.default_rng(0)
    images = [rng.normal(size=(batch, channels, side, side)) for channels, side in shapes]
    if data_format == "NHWC":
        images = [image.transpose(0, 2, 3, 1) for image in images]
    inputs = [paddle.to_tensor(image, dtype, stop_gradient=False) for image in images]
    return unit, Unfused(unit, options), inputs


def observe(layer, inputs, order):
    """The output, the inputs' derivatives and the trainable parameters' derivatives."""
    out = layer(*inputs)
    weights = np.random.default_rng(1).normal(size=out.shape)
    loss = ((out + 1) * out * paddle.to_tensor(weights, out.dtype)).sum()
    sources = [*inputs, *(parameter for parameter in layer.parameters() if parameter.trainable)]
    grads = paddle.grad(loss, sources, create_graph=order == 2)
    if order == 2:
        grads = paddle.grad(sum((grad * grad).sum() for grad in grads), sources)
    return [out, *grads[: len(inputs)]], grads[len(inputs) :]


def assert_agree(unit, oracle, inputs, order=1, tolerance=1e-9):
    def assert_close(actual, expected):
        atol = tolerance * np.abs(expected.numpy()).max(initial=1)
        np.testing.assert_allclose(actual, expected.numpy(), rtol=0, atol=atol, strict=True)

    images, grads = observe(unit, inputs, order)
    expected_images, expected_grads = observe(oracle, inputs, order)
    for actual, expected in zip(images, expected_images, strict=True):
        assert_close(actual.numpy(), expected)
    # The parameters include the running statistics.
    pairs = zip([*grads, *unit.parameters()], [*expected_grads, *oracle.parameters()], strict=True)
    for actual, expected in pairs:
        assert_close(oracle.rearranged(actual, expected), expected)


@pytest.mark.parametrize("data_format", FORMATS)
@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("act", ["relu", None])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-9)])
def test_two_training_steps_then_eval(data_format, residual, act, dtype, tolerance):
    unit, oracle, inputs = build(data_format, residual, dtype, act=act)
    for training in True, True, False:
        assert_agree(unit.train(training), oracle.train(training), inputs, tolerance=tolerance)


@pytest.mark.parametrize("data_format", FORMATS)
@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("training", [True, False])
def test_second_derivatives(data_format, residual, training):
    unit, oracle, inputs = build(data_format, residual)
    assert_agree(unit.train(training), oracle.train(training), inputs, order=2)


@pytest.mark.parametrize("flag", ["use_global_stats", "is_test"])
def test_flags_that_freeze_the_statistics(flag):
    unit, oracle, inputs = build("NHWC", "shortcut", **{flag: True})
    before = unit.mean_z.tolist()
    assert_agree(unit, oracle, inputs)
    assert unit.mean_z.tolist() == before


@pytest.mark.parametrize("size", [1, 2, 5])
def test_filter_sizes(size):
    assert_agree(*build("NCHW", "shortcut", size=size))


@pytest.mark.parametrize("residual", RESIDUALS)
@pytest.mark.parametrize("batch", [0, 1])
def test_a_batch_without_spread(residual, batch):
    assert_agree(*build("NHWC", residual, batch=batch, out_size=1))


def test_a_mean_a_thousand_times_the_spread():
    x = np.random.default_rng(0).normal(1000, 1, (8, 16, 16, 4)).astype("float32")
    identity = nn.initializer.Assign(np.eye(4).reshape(4, 1, 1, 4))
    unit = ResNetUnit(4, 4, 1, momentum=0, act=None, filter_x_attr=identity)
    exact = x.astype("float64")
    mean, variance = exact.mean((0, 1, 2)), exact.var((0, 1, 2))
    expected = (exact - mean) / np.sqrt(variance + 1e-5)
    np.testing.assert_allclose(unit(paddle.to_tensor(x)).numpy(), expected, atol=2e-4)
    np.testing.assert_allclose(unit.var_x.numpy().ravel(), variance, rtol=1e-4)


# Padding makes the border differ so much that it hides the mean, so none is the hard case.
@pytest.mark.parametrize(
    ("size", "padding"), [(1, 0), *(pytest.param(3, n, marks=pytest.mark.cpu) for n in (0, 1))]
)
def test_gradients_under_such_a_mean(size, padding, monkeypatch):
    monkeypatch.delenv("OARLOCK_WINOGRAD", raising=False)
    rng, side = np.random.default_rng(0), 27 + size - 2 * padding
    arrays = [
        rng.normal(1000, 1, (4, side, side, 128)),
        rng.normal(0, 0.05, (128, size, size, 128)),
        *rng.uniform(0.5, 1.5, (2, 128)),
        rng.normal(size=(4, 28, 28, 128)),
    ]
    shapes, products = (arrays[-1].shape, arrays[1].shape), 4 * (28 * size) ** 2
    assert winograd.best_side(*shapes, Window(), 1, products, False) == (4 if size == 3 else None)

    def results(dtype):
        *inputs, seed = (paddle.to_tensor(a.astype("float32"), dtype, None, False) for a in arrays)
        mean, variance = paddle.zeros([128], dtype), paddle.ones([128], dtype)
        out = resnet_unit(
            *inputs, mean, variance, *[None] * 6,
            1, 1, padding, 1, 1, 0, 1e-5, "NHWC", False, False, False, False, None,
        )  # fmt: skip
        return [each.numpy() for each in (out, mean, variance, *paddle.grad(out, inputs, seed))]

    for actual, expected in zip(results("float32"), results("float64"), strict=True):
        assert np.linalg.norm(actual - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("data_format", "filter_x", "filter_z", "vector"),
    [
        ("NHWC", [8, 3, 3, 4], [8, 3, 3, 2], [1, 1, 1, 8]),
        ("NCHW", [8, 4, 3, 3], [8, 2, 3, 3], [1, 8, 1, 1]),
    ],
)
def test_paddles_parameters(data_format, filter_x, filter_z, vector):
    unit = ResNetUnit(4, 8, 3, data_format=data_format, has_shortcut=True, num_channels_z=2)
    state = unit.state_dict()
    kinds = ["filter", "scale", "bias", "mean", "var"]
    assert list(state) == [f"{kind}_{side}" for side in "xz" for kind in kinds]
    assert [p.shape for p in state.values()] == [filter_x, *[vector] * 4, filter_z, *[vector] * 4]
    assert [p.trainable for p in state.values()] == [True, True, True, False, False] * 2
    assert unit.full_name().startswith("res_net_unit_")
    assert unit.var_z.name == f"{unit.full_name()}.w_7"
    assert ResNetUnit(4, 8, 3).filter_z is None


def test_the_function_takes_dilation_and_groups():
    module = paddle.incubate.operators.resnet_unit
    assert inspect.ismodule(module) and module.ResNetUnit is ResNetUnit
    conv, norm = nn.Conv2D(4, 6, 3, 1, 2, 2, 2, bias=False), nn.BatchNorm2D(6)
    mean, variance = paddle.zeros([1, 6, 1, 1]), paddle.ones([1, 6, 1, 1])
    x = paddle.randn([2, 4, 5, 5])
    out = module.resnet_unit(
        x, conv.weight, norm.weight, norm.bias, mean, variance, *[None] * 6,
        1, 1, 2, 2, 2, 0.9, 1e-5, "NCHW", False, False, False, False, "relu",
    )  # fmt: skip
    np.testing.assert_allclose(out.numpy(), F.relu(norm(conv(x))).numpy(), atol=1e-5)
    np.testing.assert_allclose(variance.numpy().ravel(), norm._variance.numpy(), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "shapes", "message"),
    [
        ({}, [[2, 4, 4, 5]], "3 input channels"),
        ({}, [[4, 4, 3]], "images shaped NHWC"),
        ({}, [[2, 4, 4, 3], [2, 4, 4, 8]], "fuse_add or has_shortcut, since"),
        ({"fuse_add": True}, [[2, 4, 4, 3]], "an input z"),
        ({"fuse_add": True}, [[2, 4, 4, 3], [2, 4, 4, 1]], "a residual z of shape"),
        ({"has_shortcut": True}, [[2, 4, 4, 3], [2, 8, 8, 1]], "a shortcut that gives shape"),
    ],
)
def test_bad_inputs_leave_the_statistics_alone(options, shapes, message):
    unit = ResNetUnit(3, 8, 1, **options)
    with pytest.raises(ValueError, match=message):
        unit(*map(paddle.ones, shapes))
    assert not unit.mean_x.numpy().any()


@pytest.mark.parametrize(
    "options", [{"act": "tanh"}, {"data_format": "NCL"}, {"stride": 0}, {"bias_x_attr": False}]
)
def test_bad_settings(options):
    with pytest.raises(ValueError, match="ResNetUnit: needs"):
        ResNetUnit(3, 8, 1, **options)

"""Converted functions and saved programs on the GPU, against the same code on the CPU."""

import copy
import shutil
import warnings

import numpy as np
import pytest

import oarlock as paddle
from conformance.exports.replay import assert_replays
from oarlock import nn
from oarlock.foundation.settings import GPU_FLAGS
from oarlock.jit import to_static
from oarlock.jit.errors import ConversionWarning
from oarlock.nn import functional as F


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def on_gpu_place(x):
    return x.place.is_gpu_place()


def assert_close(got, expected, tolerance=1e-5):
    assert on_gpu_place(got)
    got, expected = (x.astype("float64").numpy() for x in (got, expected))
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def convert(function):
    return to_static(function, full_graph=True)


def with_constants(x):
    return (x * paddle.to_tensor([1.0, 2.0, 3.0]) + paddle.ones([4, 3]) * 0.5).tanh().sum(0)


def with_control_flow(x):
    total = paddle.zeros([3])
    while total.sum() < 6:
        total = total + x.abs().mean(0)
    return total * 2 if x.sum() > 0 else total - paddle.to_tensor([1.0, 2.0, 3.0])


def with_static_control_flow(x):
    nets = paddle.static.nn
    _, y = nets.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), [paddle.zeros([]), x])
    return nets.cond(y.sum() > 0, lambda: y + 1, lambda: y * 2)


def with_views_and_sizes(x):
    y = x.T.reshape([paddle.shape(x)[1] * 2, -1]).clone()
    y[1:3] = 7.0
    return y * y


@pytest.mark.parametrize(
    "function",
    [with_constants, with_control_flow, with_static_control_flow, with_views_and_sizes],
)
def test_one_function_serves_both_devices(function):
    converted = convert(function)
    for seed in range(4):
        x = paddle.to_tensor(normal(seed, 4, 3), stop_gradient=False)
        there = x.detach().cuda()
        there.stop_gradient = False
        expected, got = converted(x), converted(there)
        assert not on_gpu_place(expected)
        assert_close(got, expected)
        assert_close(*(paddle.grad(y.sum(), [z])[0] for y, z in ((got, there), (expected, x))))
    assert converted.retrace_reasons == ["a tensor is on another device"]


def test_captured_tensors_choose_the_device():
    weight = paddle.ones([3]).cuda()
    converted = convert(lambda: weight + paddle.full([3], 2.0) + float(weight.place.is_gpu_place()))
    assert_close(converted(), paddle.full([3], 4.0))


def test_a_function_of_no_tensors_runs_on_the_default_device():
    converted = convert(lambda: paddle.ones([2]) * 3)
    assert not on_gpu_place(converted())
    paddle.set_device("gpu")
    try:
        assert on_gpu_place(converted())
    finally:
        paddle.set_device("cpu")


def test_a_layer_may_move_after_a_call():
    layer = convert(nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.ReLU()).eval())
    x = paddle.to_tensor(normal(0, 2, 2, 5, 5))
    with paddle.no_grad():
        expected = layer(x)
        assert_close(layer.to("gpu")(x.cuda()), expected, 5e-3)
        np.testing.assert_array_equal(layer.to("cpu")(x).numpy(), expected.numpy())


@pytest.mark.parametrize("full_graph", [False, True])
def test_mixed_devices_raise_and_spoil_nothing(full_graph):
    converted = to_static(lambda x, y: x * y + 1, full_graph=full_graph)
    x = paddle.ones([3])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            with pytest.raises(ValueError, match="on one device"):
                converted(x, x.cuda())
            assert_close(converted(x.cuda(), x.cuda()), x + 1)


@pytest.mark.parametrize(
    ("function", "reason"),
    [(lambda x, y: x.cuda() + 1, "moves a traced tensor"), (lambda x, y: (x + 1, y + 1), "two")],
)
def test_work_on_both_devices_runs_eagerly_with_a_reason(function, reason):
    x = paddle.ones([3])
    with pytest.warns(ConversionWarning, match=reason):
        result = to_static(function)(x, x.cuda() if reason == "two" else None)
    assert_close(result[1] if reason == "two" else result, x + 1)


def test_a_0_d_tensor_may_stay_on_the_host():
    count, scale = paddle.zeros([]), paddle.to_tensor(2.0, stop_gradient=False)

    def function(x):
        count.add_(paddle.ones([]))
        return (x * scale).sum()

    converted = convert(function)
    for _ in range(4):
        converted(paddle.ones([3]).cuda()).backward()
    assert (float(count), float(scale.grad)) == (4, 12)
    assert not on_gpu_place(count) and not on_gpu_place(scale.grad)


def test_second_derivatives_of_a_function_with_constants():
    results = []
    for place in ("cpu", "gpu"):
        x = paddle.to_tensor(normal(1, 4, 3), place=place, stop_gradient=False)
        (first,) = paddle.grad(convert(with_constants)(x).sum(), [x], create_graph=True)
        results += paddle.grad((first * first).sum(), [x])
    assert_close(*results[::-1], 1e-4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int32"])
def test_small_tensors_of_any_dtype_fuse(dtype):
    def function(x):
        y = (x * x + x).astype("float32")
        return y, (y * 0.5).sum(1)

    x = paddle.to_tensor(normal(2, 3, 5) * 3).astype(dtype)
    converted = convert(function)
    for got, expected in zip(converted(x.cuda()), function(x), strict=True):
        assert got.dtype == expected.dtype
        assert_close(got, expected)
    text = converted.graph_text(compiled=True)
    assert "fused[multiply, add, " in text and "multiply, sum]" in text


class Block(nn.Layer):
    def __init__(self, bias):
        super().__init__()
        self.first, self.second, self.shortcut = (
            nn.Sequential(nn.Conv2D(8, 8, k, padding=k // 2, bias_attr=bias), nn.BatchNorm2D(8))
            for k in (3, 1, 1)
        )

    def forward(self, x):
        return F.relu(self.second(F.relu(self.first(x))) + self.shortcut(x))


@pytest.mark.usefixtures("on_gpu")
@pytest.mark.parametrize("bias", [False, None])
def test_mixed_precision_forms_units_and_bundles_its_casts(bias):
    paddle.seed(0)
    eager = Block(bias)
    converted = convert(copy.deepcopy(eager))
    x, weights = (paddle.to_tensor(normal(seed, 4, 8, 6, 6)) for seed in (3, 4))
    results = []
    for layer in (converted, eager):
        with paddle.amp.auto_cast():
            y = layer(x)
        (y.astype("float32") * weights).mean().backward()
        grads = [each.grad for each in layer.parameters() if each.ndim == 4]
        results.append([y, *layer.state_dict().values(), *grads])
    for got, expected in zip(*results, strict=True):
        assert got.dtype == expected.dtype
        assert_close(got, expected, 1e-2)
    text = converted.forward.graph_text(compiled=True)
    assert text.count("= resnet_unit(") == 2 and "= batch_norm(" not in text
    assert text.count("= moving_averages(") == 1
    assert bias is None or (text.count("= cast_each("), text.count("= cast(")) == (3, 0)


@pytest.mark.usefixtures("on_gpu")
def test_paddles_exports_give_paddles_results(tmp_path, pytestconfig, monkeypatch):
    monkeypatch.setitem(GPU_FLAGS, "FLAGS_cudnn_allow_tf32", False)
    archive = pytestconfig.rootpath / "tests/jit/fixtures/paddle-3.3.1-exports.zip"
    shutil.unpack_archive(archive, tmp_path)
    for name in ("classifier", "encoder", "stepping"):
        loaded = paddle.jit.load(tmp_path / name)
        assert all(map(on_gpu_place, loaded.parameters()))
        for _ in range(3):
            assert_replays(loaded, tmp_path / name)


def test_a_saved_program_moves_between_devices(tmp_path):
    layer = nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.Flatten())
    x, path = normal(5, 3, 2, 4, 4), str(tmp_path / "model")
    spec = [paddle.static.InputSpec([None, 2, 4, 4])]
    paddle.jit.save(copy.deepcopy(layer).to("gpu"), path, spec)
    expected = layer.eval()(paddle.to_tensor(x))
    on_cpu = paddle.jit.load(path)
    np.testing.assert_allclose(on_cpu(x).numpy(), expected.numpy(), atol=1e-5)
    assert_close(on_cpu.to("gpu")(x), expected, 5e-3)
    with pytest.raises(ValueError, match="on one device"):
        on_cpu(paddle.to_tensor(x))

    paddle.set_device("gpu")
    try:
        loaded = paddle.jit.load(path)
    finally:
        paddle.set_device("cpu")
    loaded.train()(x).sum().backward()
    layer.train()(paddle.to_tensor(x)).sum().backward()
    for got, expected in zip(loaded.parameters(), layer.parameters(), strict=True):
        assert_close(got, expected, 5e-3)
        assert got.stop_gradient or on_gpu_place(got.grad)

"""Folded batch norms and packed weights: their values, and when they are made again."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock.backends.cpu.runtime import scripts
from oarlock.compiler import packed_weights
from oarlock.core.interpreter import interpret
from oarlock.nn import functional as F
from tests.autograd.helpers import assert_close
from tests.compiler.helpers import assert_equals_interpreter, assigned, compiled, op_counts, tensor


def floats(*shapes):
    return [tensor(*shape, seed=n, dtype="float32", grad=False) for n, shape in enumerate(shapes)]


def block_inputs(groups=1):
    *others, spread = floats((2, 6, 6, 6), (6, 6 // groups, 3, 3), *[(6,)] * 5)
    return [*others, spread.exp()]


def block(data_format="NCHW", groups=1):
    def function(x, weight, bias, scale, shift, mean, variance):
        def branch(x, bias, *affine):
            y = F.conv2d(x, weight, bias, padding=1, groups=groups, data_format=data_format)
            return F.batch_norm(y, mean, variance, *affine, data_format=data_format)

        out = branch(F.relu(branch(x, bias, scale, shift)), None, scale, shift)
        return [F.relu(assigned(out, out + branch(-x, bias)))]

    return function


@pytest.fixture
def packings(monkeypatch):
    calls, pack = [], packed_weights.pack_filters
    monkeypatch.setattr(packed_weights, "pack_filters", lambda *all: calls.append(1) or pack(*all))
    return calls


@pytest.mark.cpu
@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_a_block_is_one_kernel_for_each_convolution(data_format, groups):
    inputs = block_inputs(groups)
    program = compiled(block(data_format, groups), *inputs)
    assert_equals_interpreter(program, inputs, 1e-5)
    assert op_counts(program.compiled_graphs()[0].fused) == {"packed_conv2d": 3, "neg": 1}


@pytest.mark.cpu
def test_consecutive_layers_run_as_one_script(monkeypatch):
    def function(x, weight):
        hidden = F.relu6(F.conv2d(x, weight, padding=1, data_format="NHWC"))
        out = F.conv2d(hidden, weight, padding=1, data_format="NHWC") + x
        return [hidden, F.max_pool2d(out, 2, data_format="NHWC"), hidden.reshape([-1])]

    x, weight = floats((2, 6, 6, 6), (6, 6, 3, 3))
    program, played, play = compiled(function, x, weight), [], scripts._Script.__call__
    monkeypatch.setattr(scripts._Script, "__call__", lambda *all: played.append(1) or play(*all))
    for scale in range(1, 5):
        played.clear()
        outputs = program([x * scale, weight])
        assert scale == 1 or len(played) == 1
        for found, expected in zip(outputs, function(x * scale, weight), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.cpu
def test_a_large_linear_layer_is_packed():
    inputs = floats((3, 50, 70), (70, 70), (70,))
    program = compiled(lambda x, weight, bias: [F.relu(F.linear(x, weight, bias) + x)], *inputs)
    assert_equals_interpreter(program, inputs, 1e-5)
    assert op_counts(program.compiled_graphs()[0].fused) == {"packed_conv2d": 1, "reshape": 2}


@pytest.mark.cpu
def test_batch_statistics_and_computed_weights_are_left_to_units():
    def function(x, weight, bias, scale, shift, mean, variance):
        y = F.batch_norm(F.conv2d(x, weight), mean * 1, variance * 1, training=True)
        return [F.batch_norm(F.conv2d(y, weight * 2), mean, variance)]

    program = compiled(function, *(inputs := block_inputs()))
    assert_equals_interpreter(program, inputs, 1e-5)
    assert op_counts(program.compiled_graphs()[0].fused)["resnet_unit"] == 2


def test_a_nan_survives_the_relu():
    x, weight = floats((1, 2, 1, 1), (2, 2, 1, 1))
    program = compiled(lambda x, weight: [F.relu(F.conv2d(x, weight))], x, weight)
    assert np.isnan(program([x * np.nan, weight])[0].numpy()).all()


@pytest.mark.cpu
def test_weights_are_packed_once_for_all_batch_sizes(packings):
    x, *weights = inputs = block_inputs()
    program = compiled(block(), *inputs, dynamic_axes=[(0, 0)])
    for images in (x, x * 2, *[paddle.concat([x, x])] * 3):
        program([images, *weights])
    assert len(packings) == 3


def step(x):
    x.stop_gradient = False
    (-x).sum().backward()
    paddle.optimizer.SGD(0.5, parameters=[x]).step()


CHANGES = {
    "twin": lambda x: x.multiply_(x),
    "element": lambda x: x.__setitem__(0, 3),
    "view": lambda x: x.reshape([-1])[1:].tanh_(),
    "set_value": lambda x: x.set_value(x * 2),
    "data": lambda x: setattr(x, "data", x * 2),
    "optimizer": step,
}


@pytest.mark.parametrize("change", CHANGES)
def test_changes_are_noticed(change):
    inputs = block_inputs()
    program = compiled(block(), *inputs)
    for source in inputs[1:]:
        with paddle.no_grad():
            (before,) = program(inputs)
        CHANGES[change](source)
        with paddle.no_grad():
            (after,), (expected,) = program(inputs), interpret(program.graph, inputs)
        assert_close(after, expected, 1e-3)
        assert not np.allclose(after.numpy(), before.numpy(), atol=1e-2)


def test_two_views_of_one_storage_are_different_weights():
    x, weights = floats((1, 2, 3, 3), (2, 2, 2, 1, 1))
    program = compiled(lambda x, weight: [F.conv2d(x, weight)], x, weights[0])
    for weight in (weights[0], weights[1]):
        assert_close(program([x, weight])[0], F.conv2d(x, weight), 1e-5)

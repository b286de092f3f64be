"""The passes that only the GPU's compiler runs keep a graph's meaning, as the CPU shows."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.backends.devices import Device
from oarlock.compiler.forks import add_in_norm_gradients
from oarlock.compiler.inference_units import form_inference_units
from oarlock.compiler.targets import TARGETS
from oarlock.incubate.operators import ResNetUnit

pytestmark = pytest.mark.cpu


@pytest.fixture
def formed(monkeypatch):
    """The names of the ops in the graphs that are compiled."""
    names = []

    def note(graph):
        names.extend(step.op.name for step in graph.instructions)
        return graph

    target = TARGETS[Device.CPU]._replace(
        packs_weights=False,
        backward_passes=(add_in_norm_gradients,),
        fusing_passes=(form_inference_units, note),
    )
    monkeypatch.setitem(TARGETS, Device.CPU, target)
    paddle.seed(0)
    return names


@pytest.mark.parametrize(("act", "count"), [("relu", 1), (None, 0)])
def test_a_fork_is_added_where_a_mask_follows(formed, act, count):
    first = ResNetUnit(3, 3, 1, act=act, has_shortcut=True, num_channels_z=3).astype("float64")
    second = ResNetUnit(3, 3, 1, fuse_add=True).astype("float64")
    x = paddle.randn([2, 3, 3, 3], "float64")

    def loss(x):
        y = first(x, x)
        return second(y, y).square().sum()

    wanted = [first.filter_x, first.filter_z, first.scale_x, first.bias_z]
    expected = paddle.grad(loss(x), wanted)
    actual = paddle.grad(paddle.jit.to_static(loss, full_graph=True)(x), wanted)
    assert formed.count("batch_norm_grad_of_sum") == count
    for got, eager in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, eager, 1e-9, 1e-12)


@pytest.mark.parametrize(("is_training", "count"), [(False, 2), (True, 0)])
def test_units_with_given_statistics_write_only_results(formed, is_training, count):
    layers = ResNetUnit(3, 3, 1, data_format="NCHW"), nn.Conv2D(3, 3, 1), nn.BatchNorm2D(3)
    model = nn.Sequential(*layers, nn.ReLU6()).astype("float64")
    model.train() if is_training else model.eval()
    x = paddle.randn([2, 3, 3, 3], "float64") * 9
    with paddle.no_grad():
        expected = model(x)
        actual = paddle.jit.to_static(model, full_graph=True)(x)
    assert formed.count("inference_unit") == count
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-12)

"""Eval mode's packed filters: their values, and when they are made again."""

import copy
import gc

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.compiler import packed_weights
from oarlock.nn import functional as F
from oarlock.nn import packed_convolution


@pytest.fixture
def packings(monkeypatch):
    calls, pack = [], packed_weights.pack_filters
    monkeypatch.setattr(packed_weights, "pack_filters", lambda *all: calls.append(1) or pack(*all))
    return calls


def layer_in_eval(**options):
    paddle.seed(0)
    layer = nn.Conv2D(6, 6, 3, padding=1, **options)
    layer.bias.set_value(paddle.randn([6]))
    layer.eval()
    return layer


def check(layer, shape=(2, 6, 6, 6)):
    x = paddle.randn(shape)
    settings = layer._stride, layer._padding, layer._dilation, layer._groups, layer._data_format
    with paddle.no_grad():
        np.testing.assert_allclose(
            layer(x), F.conv2d(x, layer.weight, layer.bias, *settings), atol=1e-5
        )


@pytest.mark.parametrize("options", [{}, {"groups": 2}, {"groups": 6}, {"data_format": "NHWC"}])
def test_filters_are_packed_once_for_all_sizes(packings, options):
    layer = layer_in_eval(**options)
    for shape in [(2, 6, 6, 6)] * 3 + [(1, 6, 9, 6)]:
        check(layer, shape)
    assert len(packings) == 1


def step(layer):
    layer(paddle.randn([1, 6, 4, 4])).sum().backward()
    paddle.optimizer.SGD(0.1, layer.parameters()).step()


@pytest.mark.parametrize(
    "change",
    [
        step,
        lambda layer: layer.weight.set_value(layer.weight * 2),
        lambda layer: layer.weight.detach()[1].zero_(),
        lambda layer: layer.bias.set_value(layer.bias + 1),
        lambda layer: layer.set_state_dict(nn.Conv2D(6, 6, 3).state_dict()),
        lambda layer: nn.initializer.Constant(0.5)(layer.weight),
        lambda layer: setattr(layer, "weight", nn.Conv2D(6, 6, 2).weight),
        lambda layer: layer._stride.__setitem__(0, 2),
    ],
)
def test_every_change_is_seen(change):
    layer = layer_in_eval()
    for _ in range(3):
        check(layer)
    change(layer)
    check(layer)


def test_bad_input_is_refused_as_in_training():
    layer = layer_in_eval()
    check(layer)
    with paddle.no_grad(), pytest.raises(ValueError, match=r"conv2d.*6 input channels"):
        layer(paddle.randn([2, 5, 6, 6]))


def test_training_and_deleting_free_the_filters():
    layer = layer_in_eval()
    check(layer)
    twin = copy.deepcopy(layer)
    assert layer in packed_convolution._kept and twin not in packed_convolution._kept
    layer.train()
    check(layer)
    assert layer not in packed_convolution._kept
    gc.collect()
    before = len(packed_convolution._kept)
    check(twin)
    del twin
    gc.collect()
    assert len(packed_convolution._kept) == before

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.backends.cpu.runtime import scripts

pytestmark = pytest.mark.cpu


def test_each_pass_of_a_small_network_is_one_script(monkeypatch):
    paddle.seed(0)
    network = nn.Sequential()
    for _ in range(3):
        network.append(nn.Conv2D(16, 16, 3, bias_attr=False, data_format="NHWC"))
        network.append(nn.BatchNorm2D(16, data_format="NHWC"))
        network.append(nn.ReLU())
    converted = paddle.jit.to_static(lambda x: network(x), full_graph=True)
    played, player = [], scripts._player()
    monkeypatch.setattr(scripts, "_player", lambda: played.append(1) or player)

    for _ in range(4):
        x, weights = paddle.randn([2, 9, 9, 16]), paddle.randn([2, 3, 3, 16])
        expected = paddle.grad(network(x), network[0].weight, weights)[0]
        played.clear()
        actual = paddle.grad(converted(x), [network[0].weight, network[4].bias], weights)[0]
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-3, atol=1e-4)
    assert len(played) == 2

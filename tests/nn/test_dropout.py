import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn


@pytest.fixture(autouse=True)
def seeded():
    paddle.seed(0)


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize(
    ("mode", "kept", "inferred"), [("upscale_in_train", 4, 3), ("downscale_in_infer", 3, 2.25)]
)
def test_modes(mode, kept, inferred, inplace):
    layer = nn.Dropout(0.25, inplace, mode=mode)
    x = paddle.ones([200, 200])
    x.stop_gradient = False
    tripled = x * 3
    out = layer(tripled)
    out.backward()
    assert (out is tripled) == inplace
    assert set(out.numpy().ravel()) == {0, kept}
    assert np.mean(out.numpy() == 0) == pytest.approx(0.25, abs=0.01)
    np.testing.assert_array_equal(x.grad.numpy(), out.numpy())
    assert set(layer.eval()(x * 3).numpy().ravel()) == {inferred}


@pytest.mark.parametrize(
    ("layer", "constant_along"),
    [
        (nn.Dropout(axis=1), (0, 2, 3)),
        (nn.Dropout(axis=[0, 2]), (1, 3)),
        (nn.Dropout2D(), (2, 3)),
        (nn.Dropout2D(data_format="NHWC"), (1, 2)),
    ],
)
def test_the_choice_varies_along_the_given_axes_only(layer, constant_along):
    out = layer(paddle.ones([16] * 4)).numpy()
    assert tuple(axis for axis in range(4) if not np.ptp(out, axis).any()) == constant_along


def test_the_seed_decides():
    x = paddle.ones([64])
    first, second = F.dropout(x).tolist(), F.dropout(x).tolist()
    paddle.seed(0)
    assert F.dropout(x).tolist() == first != second


def test_certain_outcomes():
    x = paddle.to_tensor([np.inf, 1.0])
    assert F.dropout(x, 0).tolist() == [np.inf, 1]
    assert F.dropout(x, paddle.to_tensor(1.0)).tolist() == [0, 0]
    F.dropout(x, training=False).zero_()
    assert x.tolist() == [np.inf, 1]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"p": 1.5}, ValueError),
        ({"p": None}, TypeError),
        ({"axis": 2}, ValueError),
        ({"axis": 0.5}, TypeError),
        ({"mode": "upscale"}, ValueError),
    ],
)
def test_bad_arguments(options, error):
    with pytest.raises(error, match="dropout: needs"):
        F.dropout(paddle.ones([2, 2]), **options)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (F.dropout1d, [8, 8, 3]),
        (F.dropout3d, [8, 8, 1, 2, 2]),
        (F.feature_alpha_dropout, [8, 8, 3]),
    ],
)
def test_each_sample_drops_its_own_whole_channels(function, shape):
    paddle.seed(0)
    result = function(paddle.ones(shape)).numpy().reshape(8, 8, -1)
    assert (result == result[:, :, :1]).all() and len(np.unique(result)) == 2
    assert (result != result[:1]).any()


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    paddle.seed(0)
    result = F.alpha_dropout(paddle.randn([100_000]), 0.3).numpy()
    assert abs(result.mean()) < 0.02 and abs(result.var() - 1) < 0.02
    assert np.unique(result, return_counts=True)[1].max() == pytest.approx(30_000, 0.03)

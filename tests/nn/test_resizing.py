import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.autograd import gradcheck

ROW = np.array([0.0, 1, 4, 9])


def resized_row(**options):
    return F.interpolate(paddle.to_tensor(ROW.reshape(1, 1, 1, 4)), **options).numpy().ravel()


@pytest.mark.parametrize(
    ("options", "positions"),
    [
        ({"size": [1, 6]}, (np.arange(6) + 0.5) * 4 / 6 - 0.5),
        ({"size": [1, 1]}, [1.5]),
        ({"size": [1, 7], "align_corners": True}, np.arange(7) / 2),
        ({"size": [1, 1], "align_corners": True}, [0]),
        ({"size": [1, 3], "align_mode": 1}, np.arange(3) * 4 / 3),
        ({"scale_factor": 1.6}, (np.arange(6) + 0.5) / 1.6 - 0.5),
        ({"scale_factor": 1.6, "recompute_scale_factor": True}, (np.arange(6) + 0.5) / 1.5 - 0.5),
        ({"scale_factor": 1.1}, np.arange(4)),
    ],
)
def test_where_bilinear_samples(options, positions):
    expected = np.interp(positions, np.arange(4), ROW)
    np.testing.assert_allclose(resized_row(mode="bilinear", **options), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"size": [1, 6]}, [0, 0, 1, 4, 4, 9]),
        ({"size": paddle.to_tensor([1, 2])}, [0, 4]),
        ({"size": [np.int64(1), paddle.to_tensor([3])]}, [0, 1, 4]),
        ({"scale_factor": [1, 1.6]}, [0, 0, 1, 1, 4, 9]),
        ({"size": [1, 2], "mode": "AREA"}, [0.5, 6.5]),
        (
            {"size": [1, 7], "mode": "bicubic", "align_corners": True},
            [0, 0.21875, 1, 2.125, 4, 6.78125, 9],
        ),
    ],
)
def test_other_modes(options, expected):
    np.testing.assert_allclose(resized_row(**options), expected, atol=1e-12)


def test_nearest_rounds_as_paddle_does_in_every_dtype():
    expected = np.floor(np.arange(46, dtype="float32") * np.float32(14 / 46))
    for dtype in ("float16", "float64", "int64"):
        x = paddle.arange(14).astype(dtype).reshape([1, 1, 1, 14])
        np.testing.assert_array_equal(F.upsample(x, [1, 46]).numpy().ravel(), expected)


@pytest.mark.parametrize(
    ("mode", "data_format", "size"),
    [
        ("linear", "NWC", [5]),
        ("nearest", "NHWC", [5, 2]),
        ("bilinear", "NHWC", [2, 5]),
        ("bicubic", "NHWC", [4, 2]),
        ("area", "NHWC", [2, 2]),
        ("trilinear", "NDHWC", [2, 1, 4]),
    ],
)
def test_layouts_agree_and_have_two_derivatives(mode, data_format, size):
    x = np.random.default_rng(0).standard_normal([1, *[3] * len(size), 2])
    layer = nn.Upsample(size, mode=mode, data_format=data_format)
    first = F.interpolate(paddle.to_tensor(np.moveaxis(x, -1, 1)), size, mode=mode)
    x = paddle.to_tensor(x, stop_gradient=False)
    np.testing.assert_allclose(layer(x).numpy(), np.moveaxis(first.numpy(), 1, -1))
    assert gradcheck(lambda x: layer(x).tanh(), x, order=2)


def test_the_two_dimensional_layers():
    x = paddle.to_tensor([[[[0.0, 2], [4, 6]]]])
    assert nn.UpsamplingBilinear2D(3)(x).tolist() == [[[[0, 1, 2], [2, 3, 4], [4, 5, 6]]]]
    assert nn.UpsamplingNearest2D(scale_factor=[1, 2])(x).tolist() == [
        [[[0, 0, 2, 2], [4, 4, 6, 6]]]
    ]


def test_a_channels_last_image_stays_so_in_memory():
    x = paddle.ones([2, 4, 5, 3]).transpose([0, 3, 1, 2])
    out = F.interpolate(x, scale_factor=2, mode="bilinear")
    assert out._data.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "got neither"),
        ({"size": [1, 2], "scale_factor": 2}, ValueError, "got both"),
        ({"size": [2]}, ValueError, "each of 2 spatial axes"),
        ({"size": "big"}, TypeError, "numbers for 'size'"),
        ({"scale_factor": 0.5}, ValueError, "positive size"),
        ({"scale_factor": float("nan")}, ValueError, "positive scale_factor"),
        ({"size": 2, "mode": "lanczos"}, ValueError, "one of the modes"),
        ({"size": 2, "mode": "trilinear"}, ValueError, "5 dimensions"),
        ({"size": 2, "align_corners": True}, ValueError, "blends"),
        ({"size": 2, "data_format": "NCW"}, ValueError, "data_format"),
        ({"size": 2, "antialias": True}, ValueError, "antialias"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        resized_row(**options)

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import oarlock as paddle
from oarlock import nn
from oarlock.nn import functional as F

RNG = np.random.default_rng(0)
IMAGES, FILTERS, BIAS = (RNG.normal(size=shape) for shape in [(2, 4, 7, 6), (6, 4, 3, 2), 6])


def convolved(x, weight, sides, stride=(1, 1), dilation=(1, 1), mode="constant"):
    padded = np.pad(x, [(0, 0), (0, 0), sides[:2], sides[2:]], mode)
    span = [step * (size - 1) + 1 for step, size in zip(dilation, weight.shape[2:], strict=True)]
    windows = sliding_window_view(padded, span, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    return np.einsum("nchwij,ocij->nohw", windows, weight)


def in_format(data_format, array):
    return array.transpose(0, 2, 3, 1) if data_format == "NHWC" else array


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("padding", "stride", "dilation", "sides"),
    [
        (1, (1, 1), (1, 1), (1, 1, 1, 1)),
        ([2, 1], (2, 1), (1, 2), (2, 2, 1, 1)),
        (np.array([0, 1, 2, 3]), (1, 1), (1, 1), (0, 1, 2, 3)),
        ("valid", (2, 2), (1, 1), (0, 0, 0, 0)),
        ("SAME", (1, 1), (1, 1), (1, 1, 0, 1)),
        ("SAME", (2, 3), (1, 1), (1, 1, 0, 0)),
        ("SAME", (1, 1), (2, 3), (2, 2, 1, 2)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Paddle ignores the dilation")
def test_padding_forms(data_format, padding, stride, dilation, sides):
    x, weight, bias = map(paddle.to_tensor, (in_format(data_format, IMAGES), FILTERS, BIAS))
    out = F.conv2d(x, weight, bias, stride, padding, dilation, data_format=data_format)
    expected = convolved(IMAGES, FILTERS, sides, stride, dilation) + BIAS[:, None, None]
    np.testing.assert_allclose(out.numpy(), in_format(data_format, expected), atol=1e-12)


@pytest.mark.parametrize(
    ("data_format", "padding"),
    [("NCHW", [[0, 0], [0, 0], [1, 2], [3, 0]]), ("NHWC", [[0, 0], [1, 2], [3, 0], [0, 0]])],
)
def test_a_pair_of_padding_for_every_axis(data_format, padding):
    x, weight = map(paddle.to_tensor, (in_format(data_format, IMAGES), FILTERS))
    out = F.conv2d(x, weight, padding=padding, data_format=data_format)
    expected = convolved(IMAGES, FILTERS, (1, 2, 3, 0))
    np.testing.assert_allclose(out.numpy(), in_format(data_format, expected), atol=1e-12)


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("zeros", "constant"), ("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_layer_with_groups_and_padding_modes(data_format, mode, numpy_mode):
    options = {"padding_mode": mode, "data_format": data_format, "dtype": "float64"}
    layer = nn.Conv2D(4, 6, (3, 2), 2, 2, groups=2, bias=False, **options)
    assert layer.weight.shape == [6, 2, 3, 2] and layer.bias is None
    groups = zip(np.split(IMAGES, 2, 1), np.split(layer.weight.numpy(), 2), strict=True)
    expected = np.hstack([convolved(*g, (2, 2, 2, 2), (2, 2), mode=numpy_mode) for g in groups])
    out = layer(paddle.to_tensor(in_format(data_format, IMAGES)))
    np.testing.assert_allclose(out.numpy(), in_format(data_format, expected), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"padding": -1}, ValueError, "'padding' to be at least 0"),
        ({"padding": [1, 1, 1]}, ValueError, "a list of 2"),
        ({"padding": "full"}, ValueError, "'SAME' or 'VALID'"),
        ({"padding": [[0, 0], [1, 1], [0, 0], [0, 0]]}, ValueError, "batch and the channels"),
        ({"stride": 0}, ValueError, "'stride' to be at least 1"),
        ({"stride": 1.5}, TypeError, "an integer for 'stride'"),
        ({"groups": 4}, ValueError, "divides 4 and 6"),
        ({"data_format": "NCL"}, ValueError, "'NCHW' or 'NHWC'"),
        ({"padding_mode": "reflect", "padding": [1, 1]}, TypeError, "one integer"),
        ({"weight_attr": False}, ValueError, "a weight"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        nn.Conv2D(4, 6, 3, **options)


def test_a_dilation_that_paddle_would_drop_warns():
    with pytest.warns(UserWarning, match="pass dilation=1"):
        F.conv2d(paddle.to_tensor(IMAGES), paddle.to_tensor(FILTERS), padding="same", dilation=2)

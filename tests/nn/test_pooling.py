import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn

IMAGE = np.arange(25, dtype="float32").reshape(5, 5)

# Results of Paddle 3.3.1.
CASES = [
    (nn.MaxPool2D, (2,), {}, [[6, 8], [16, 18]]),
    (nn.MaxPool2D, (2,), {"ceil_mode": True}, [[6, 8, 9], [16, 18, 19], [21, 23, 24]]),
    (nn.MaxPool2D, (3, 2, "SAME"), {}, [[6, 8, 9], [16, 18, 19], [21, 23, 24]]),
    (nn.MaxPool2D, ([5, 2], [1, 3], [0, 0, 1, 0]), {}, [[20, 23]]),
    (nn.AvgPool2D, (2, 2, 1), {}, [[0, 1.5, 3.5], [7.5, 9, 11], [17.5, 19, 21]]),
    (
        nn.AvgPool2D,
        (2, 2, 1),
        {"exclusive": False},
        [[0, 0.75, 1.75], [3.75, 9, 11], [8.75, 19, 21]],
    ),
    (nn.AvgPool2D, (4, 4), {"ceil_mode": True, "exclusive": False}, [[9, 11.5], [21.5, 24]]),
    (nn.AvgPool2D, (3, 4, 1), {"divisor_override": 1}, [[27, 54], [162, 189]]),
    (nn.AvgPool2D, (7,), {}, [[12]]),
    (nn.AdaptiveAvgPool2D, (2,), {}, [[6, 8], [16, 18]]),
    (nn.AdaptiveAvgPool2D, ([1, None],), {}, [[10, 11, 12, 13, 14]]),
]


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("kind", "arguments", "options", "expected"), CASES)
def test_values(data_format, kind, arguments, options, expected):
    unit_axes = (0, 1) if data_format == "NCHW" else (0, 3)
    x = paddle.to_tensor(np.expand_dims(IMAGE, unit_axes))
    out = kind(*arguments, **options, data_format=data_format)(x)
    np.testing.assert_allclose(out.numpy().squeeze(unit_axes), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("layer", "positions"),
    [
        (nn.MaxPool2D(2, return_mask=True), [[0, 2], [10, 12]]),
        (nn.MaxPool2D(3, 3, "SAME", return_mask=True), [[0, 3], [15, 18]]),
        (nn.AdaptiveMaxPool2D([1, 3], return_mask=True), [[0, 1, 3]]),
    ],
)
def test_masks_give_positions_in_the_image(layer, positions):
    out, mask = layer(paddle.to_tensor(-IMAGE[None, None]))
    assert mask.dtype == paddle.int32
    assert mask.tolist() == (-out).tolist() == [[positions]]


def test_padding_after_the_image_counts_when_not_exclusive():
    out = nn.AvgPool2D(2, 2, [0, 1, 0, 1], exclusive=False)(paddle.to_tensor(IMAGE[None, None]))
    assert out.numpy()[0, 0, :, -1].tolist() == [3.25, 8.25, 6]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.MaxPool2D(0), "'kernel_size' to be at least 1"),
        (nn.MaxPool2D(2, padding=-1), "'padding' to be at least 0"),
        (nn.MaxPool2D(2, padding="VALID", ceil_mode=True), "ceil_mode=False"),
        (nn.AvgPool2D(7, 1), "fits at least once"),
        (nn.AvgPool2D(2, divisor_override=0), "divisor_override"),
        (nn.AdaptiveAvgPool2D([1, 2, 3]), "a list of 2"),
    ],
)
def test_bad_arguments(layer, message):
    with pytest.raises(ValueError, match=message):
        layer(paddle.to_tensor(IMAGE[None, None]))

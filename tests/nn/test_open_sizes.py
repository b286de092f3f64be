"""One trace of a spatial layer serves every batch and image size."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.static import InputSpec
from tests.jit.support import check, tensor


def warped(x):
    theta = paddle.to_tensor([[0.9, 0.2, 0.1], [-0.3, 1.2, 0.0]], x.dtype).expand(
        [x.shape[0], 2, 3]
    )
    grid = F.affine_grid(theta, x.shape, align_corners=False)
    return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)


def unpooled(x):
    return F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2, output_size=x.shape)


def refolded(x):
    return F.fold(F.unfold(x, 3, paddings=1), x.shape[2:], 3, paddings=1)


LAYERS = {
    "conv1d": (1, lambda: nn.Conv1D(4, 2, 3, 2, "same")),
    "conv3d": (3, lambda: nn.Conv3D(4, 2, 3, 2, 1)),
    "conv1d_transpose": (1, lambda: nn.Conv1DTranspose(4, 2, 3, 2, 1, 1)),
    "conv2d_transpose": (2, lambda: nn.Conv2DTranspose(4, 2, 4, 2, 1)),
    "conv3d_transpose": (3, lambda: nn.Conv3DTranspose(4, 2, 2, 2)),
    "max_pool1d": (1, lambda: nn.MaxPool1D(3, 2, 1)),
    "max_pool3d": (3, lambda: nn.MaxPool3D(3, 2, 1, return_mask=True)),
    "avg_pool3d": (3, lambda: nn.AvgPool3D(2, ceil_mode=True)),
    "adaptive": (3, lambda: nn.AdaptiveAvgPool3D([2, None, 1])),
    "lp_pool": (2, lambda: nn.LPPool2D(2, 3, 2, ceil_mode=True)),
    "unpool": (2, lambda: unpooled),
    "group_norm": (2, lambda: nn.GroupNorm(2, 4)),
    "instance_norm": (1, lambda: nn.InstanceNorm1D(4)),
    "response_norm": (2, lambda: nn.LocalResponseNorm(3)),
    "normalize": (2, lambda: F.normalize),
    "pad": (2, lambda: nn.ReflectionPad2D(1)),
    "antialias": (2, lambda: lambda x: F.interpolate(x, [2, 3], mode="bilinear", antialias=True)),
    "grid_sample": (2, lambda: warped),
    "fold": (2, lambda: refolded),
    "shuffles": (2, lambda: nn.Sequential(nn.ChannelShuffle(2), nn.PixelShuffle(2))),
    "weight_norm": (1, lambda: nn.utils.weight_norm(nn.Conv1D(4, 2, 1))),
}


@pytest.mark.parametrize("name", LAYERS)
def test_one_trace_serves_every_size(name):
    rank, make = LAYERS[name]
    layer, generator = make(), np.random.default_rng(0)
    layer = layer.double() if isinstance(layer, nn.Layer) else layer
    shapes = [(2, 4, 5, 6, 4), (1, 4, 8, 3, 5), (3, 4, 3, 4, 3)]
    calls = [tensor(generator.normal(size=shape[: rank + 2])) for shape in shapes]
    check(layer, *calls, input_spec=[InputSpec([None, 4, *[None] * rank], "float64")])

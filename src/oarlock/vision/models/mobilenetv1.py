"""MobileNet."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.vision.models.parts import Chain
from oarlock.vision.models.pretrained import with_weights
from oarlock.vision.ops.conv_block import ConvNormActivation

__all__ = ["MobileNetV1", "mobilenet_v1"]

# The name, output channels and stride of each block.
_BLOCKS = (
    ("conv2_1", 64, 1),
    ("conv2_2", 128, 2),
    ("conv3_1", 128, 1),
    ("conv3_2", 256, 2),
    ("conv4_1", 256, 1),
    ("conv4_2", 512, 2),
    *((f"conv5_{number}", 512, 1) for number in range(1, 6)),
    ("conv5_6", 1024, 2),
    ("conv6", 1024, 1),
)


class MobileNetV1(nn.Layer):
    """A stack of depthwise separable convolutions, whose channels `scale` multiplies."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        channels = int(32 * scale)
        self.conv1 = ConvNormActivation(3, channels, stride=2)
        for name, unscaled, stride in _BLOCKS:
            before, channels = channels, int(unscaled * scale)
            block = Chain(
                _depthwise_conv=ConvNormActivation(before, before, 3, stride, groups=before),
                _pointwise_conv=ConvNormActivation(before, channels, 1),
            )
            self.add_sublayer(name, block)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(channels, num_classes)

    def forward(self, x: Tensor) -> Any:
        x = self.conv1(x)
        for name, _, _ in _BLOCKS:
            x = self._sub_layers[name](x)
        if self.with_pool:
            x = self.pool2d_avg(x)
        if self.num_classes > 0:
            x = self.fc(x.flatten(1))
        return x


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """MobileNet. Weights are published for a scale of 1."""
    return with_weights(MobileNetV1(scale, **kwargs), f"mobilenet_v1_x{float(scale)}", pretrained)

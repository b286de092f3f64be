"""MobileNetV2."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.vision.models.parts import rounded_channels
from oarlock.vision.models.pretrained import with_weights
from oarlock.vision.ops.conv_block import ConvNormActivation

__all__ = ["MobileNetV2", "mobilenet_v2"]

# The expansion, output channels, number of blocks and first stride of each stage.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def _unit(before: int, after: int, size: int, stride: int = 1, groups: int = 1) -> nn.Layer:
    return ConvNormActivation(before, after, size, stride, groups=groups, activation_layer=nn.ReLU6)


class _InvertedResidual(nn.Layer):
    def __init__(self, before: int, after: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden = before * expansion
        self.use_res_connect = stride == 1 and before == after
        self.conv = nn.Sequential(
            *([_unit(before, hidden, 1)] if expansion != 1 else []),
            _unit(hidden, hidden, 3, stride, groups=hidden),
            nn.Conv2D(hidden, after, 1, bias_attr=False),
            nn.BatchNorm2D(after),
        )

    def forward(self, x: Tensor) -> Any:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Layer):
    """A stack of inverted residual blocks, whose channels `scale` multiplies."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self.last_channel = rounded_channels(1280 * max(scale, 1))
        channels = rounded_channels(32 * scale)
        self.features = nn.Sequential(_unit(3, channels, 3, stride=2))
        for expansion, unscaled, count, first_stride in _STAGES:
            for stride in [first_stride] + [1] * (count - 1):
                before, channels = channels, rounded_channels(unscaled * scale)
                self.features.append(_InvertedResidual(before, channels, stride, expansion))
        self.features.append(_unit(channels, self.last_channel, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes)
            )

    def forward(self, x: Tensor) -> Any:
        x = self.features(x)
        if self.with_pool:
            x = self.pool2d_avg(x)
        if self.num_classes > 0:
            x = self.classifier(x.flatten(1))
        return x


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """MobileNetV2. Weights are published for a scale of 1."""
    return with_weights(MobileNetV2(scale, **kwargs), f"mobilenet_v2_x{float(scale)}", pretrained)

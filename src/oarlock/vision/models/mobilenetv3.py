"""MobileNetV3."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.vision.models.parts import Chain, rounded_channels
from oarlock.vision.models.pretrained import with_weights
from oarlock.vision.ops.conv_block import ConvNormActivation, LayerMaker

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]


class _Block(NamedTuple):
    window: int
    hidden: int
    channels: int
    stride: int
    activation: LayerMaker
    excites: bool


_SMALL = (
    _Block(3, 16, 16, 2, nn.ReLU, True),
    _Block(3, 72, 24, 2, nn.ReLU, False),
    _Block(3, 88, 24, 1, nn.ReLU, False),
    _Block(5, 96, 40, 2, nn.Hardswish, True),
    _Block(5, 240, 40, 1, nn.Hardswish, True),
    _Block(5, 240, 40, 1, nn.Hardswish, True),
    _Block(5, 120, 48, 1, nn.Hardswish, True),
    _Block(5, 144, 48, 1, nn.Hardswish, True),
    _Block(5, 288, 96, 2, nn.Hardswish, True),
    _Block(5, 576, 96, 1, nn.Hardswish, True),
    _Block(5, 576, 96, 1, nn.Hardswish, True),
)
_LARGE = (
    _Block(3, 16, 16, 1, nn.ReLU, False),
    _Block(3, 64, 24, 2, nn.ReLU, False),
    _Block(3, 72, 24, 1, nn.ReLU, False),
    _Block(5, 72, 40, 2, nn.ReLU, True),
    _Block(5, 120, 40, 1, nn.ReLU, True),
    _Block(5, 120, 40, 1, nn.ReLU, True),
    _Block(3, 240, 80, 2, nn.Hardswish, False),
    _Block(3, 200, 80, 1, nn.Hardswish, False),
    _Block(3, 184, 80, 1, nn.Hardswish, False),
    _Block(3, 184, 80, 1, nn.Hardswish, False),
    _Block(3, 480, 112, 1, nn.Hardswish, True),
    _Block(3, 672, 112, 1, nn.Hardswish, True),
    _Block(5, 672, 160, 2, nn.Hardswish, True),
    _Block(5, 960, 160, 1, nn.Hardswish, True),
    _Block(5, 960, 160, 1, nn.Hardswish, True),
)

_norm = functools.partial(nn.BatchNorm2D, momentum=0.99, epsilon=0.001)
_unit = functools.partial(ConvNormActivation, norm_layer=_norm)


class _SqueezeExcitation(Chain):
    def __init__(self, channels: int) -> None:
        squeezed = rounded_channels(channels // 4)
        super().__init__(
            avgpool=nn.AdaptiveAvgPool2D(1),
            fc1=nn.Conv2D(channels, squeezed, 1),
            activation=nn.ReLU(),
            fc2=nn.Conv2D(squeezed, channels, 1),
            scale_activation=nn.Hardsigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) * x


class _InvertedResidual(Chain):
    def __init__(self, before: int, block: _Block, scale: float) -> None:
        super().__init__()
        hidden = rounded_channels(block.hidden * scale)
        self.channels = rounded_channels(block.channels * scale)
        self.use_res_connect = block.stride == 1 and before == self.channels
        unit = functools.partial(_unit, activation_layer=block.activation)
        if hidden != before:
            self.expand_conv = unit(before, hidden, 1)
        self.bottleneck_conv = unit(hidden, hidden, block.window, block.stride, groups=hidden)
        if block.excites:
            self.mid_se = _SqueezeExcitation(hidden)
        self.linear_conv = _unit(hidden, self.channels, 1, activation_layer=None)

    def forward(self, x: Tensor) -> Tensor:
        out = super().forward(x)
        return x + out if self.use_res_connect else out


class _MobileNetV3(nn.Layer):
    def __init__(
        self,
        blocks: Sequence[_Block],
        last_channel: int,
        scale: float,
        num_classes: int,
        with_pool: bool,
    ) -> None:
        super().__init__()
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        self.last_channel = rounded_channels(last_channel * scale)
        channels = rounded_channels(16 * scale)
        self.conv = _unit(3, channels, stride=2, activation_layer=nn.Hardswish)
        self.blocks = nn.Sequential()
        for block in blocks:
            self.blocks.append(_InvertedResidual(channels, block, scale))
            channels = self.blocks[-1].channels
        self.lastconv_out_channels = 6 * channels
        self.lastconv = _unit(channels, 6 * channels, 1, activation_layer=nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                nn.Linear(6 * channels, self.last_channel),
                nn.Hardswish(),
                nn.Dropout(0.2),
                nn.Linear(self.last_channel, num_classes),
            )

    def forward(self, x: Tensor) -> Any:
        x = self.lastconv(self.blocks(self.conv(x)))
        if self.with_pool:
            x = self.avgpool(x)
        if self.num_classes > 0:
            x = self.classifier(x.flatten(1))
        return x


class MobileNetV3Small(_MobileNetV3):
    """The MobileNetV3 of 11 blocks, whose channels `scale` multiplies."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_SMALL, 1024, scale, num_classes, with_pool)


class MobileNetV3Large(_MobileNetV3):
    """The MobileNetV3 of 15 blocks, whose channels `scale` multiplies."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(_LARGE, 1280, scale, num_classes, with_pool)


def mobilenet_v3_small(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Small:
    """The small MobileNetV3. Weights are published for a scale of 1."""
    return with_weights(
        MobileNetV3Small(scale, **kwargs), f"mobilenet_v3_small_x{float(scale)}", pretrained
    )


def mobilenet_v3_large(
    pretrained: bool = False, scale: float = 1.0, **kwargs: Any
) -> MobileNetV3Large:
    """The large MobileNetV3. Weights are published for a scale of 1."""
    return with_weights(
        MobileNetV3Large(scale, **kwargs), f"mobilenet_v3_large_x{float(scale)}", pretrained
    )

"""ShuffleNetV2."""

from __future__ import annotations

import functools
from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unmet_precondition, unsupported
from oarlock.tensor import concat
from oarlock.vision.models.pretrained import with_weights
from oarlock.vision.ops.conv_block import ConvNormActivation, LayerMaker

__all__ = [
    "ShuffleNetV2",
    "shufflenet_v2_swish",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
]

# For each scale, the channels of the three stages and of the last convolution.
_CHANNELS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_BLOCK_COUNTS = (4, 8, 4)
_ACTIVATIONS: dict[str | None, LayerMaker | None] = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


def _interleaved(first: Tensor, second: Tensor) -> Tensor:
    return concat([first.unsqueeze(2), second.unsqueeze(2)], axis=2).flatten(1, 2)


class _Block(nn.Layer):
    def __init__(self, channels: int, pointwise: LayerMaker) -> None:
        super().__init__()
        half = channels // 2
        self._conv_pw = pointwise(half, half)
        self._conv_dw = _depthwise(half, 1)
        self._conv_linear = pointwise(half, half)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.split(2, axis=1)
        return _interleaved(kept, self._conv_linear(self._conv_dw(self._conv_pw(changed))))


class _ShrinkingBlock(nn.Layer):
    def __init__(self, before: int, after: int, pointwise: LayerMaker) -> None:
        super().__init__()
        half = after // 2
        self._conv_dw_1 = _depthwise(before, 2)
        self._conv_linear_1 = pointwise(before, half)
        self._conv_pw_2 = pointwise(before, half)
        self._conv_dw_2 = _depthwise(half, 2)
        self._conv_linear_2 = pointwise(half, half)

    def forward(self, x: Tensor) -> Tensor:
        first = self._conv_linear_1(self._conv_dw_1(x))
        return _interleaved(first, self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x))))


class ShuffleNetV2(nn.Layer):
    """Blocks that work on half of the channels and shuffle. `act` is "relu", "swish" or None."""

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if act not in _ACTIVATIONS:
            raise unmet_precondition("ShuffleNetV2", f"act among {list(_ACTIVATIONS)}", repr(act))
        if scale not in _CHANNELS:
            raise unsupported("ShuffleNetV2", f"scale {scale!r}, not one of {list(_CHANNELS)},")
        self.scale, self.num_classes, self.with_pool = scale, num_classes, with_pool
        unit = functools.partial(ConvNormActivation, activation_layer=_ACTIVATIONS[act])
        pointwise = functools.partial(unit, kernel_size=1)
        *stages, last = _CHANNELS[scale]
        before = 24
        self._conv1 = unit(3, before, stride=2)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        for stage, (channels, count) in enumerate(zip(stages, _BLOCK_COUNTS, strict=True), 2):
            self.add_sublayer(f"{stage}_1", _ShrinkingBlock(before, channels, pointwise))
            for number in range(2, count + 1):
                self.add_sublayer(f"{stage}_{number}", _Block(channels, pointwise))
            before = channels
        self._last_conv = pointwise(before, last)
        self._trunk = list(self._sub_layers)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = inputs
        for name in self._trunk:
            x = self._sub_layers[name](x)
        if self.with_pool:
            x = self._pool2d_avg(x)
        if self.num_classes > 0:
            x = self._fc(x.flatten(1))
        return x


def shufflenet_v2_x0_25(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 0.25."""
    return with_weights(ShuffleNetV2(0.25, **kwargs), "shufflenet_v2_x0_25", pretrained)


def shufflenet_v2_x0_33(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 0.33."""
    return with_weights(ShuffleNetV2(0.33, **kwargs), "shufflenet_v2_x0_33", pretrained)


def shufflenet_v2_x0_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 0.5."""
    return with_weights(ShuffleNetV2(0.5, **kwargs), "shufflenet_v2_x0_5", pretrained)


def shufflenet_v2_x1_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 1."""
    return with_weights(ShuffleNetV2(1.0, **kwargs), "shufflenet_v2_x1_0", pretrained)


def shufflenet_v2_x1_5(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 1.5."""
    return with_weights(ShuffleNetV2(1.5, **kwargs), "shufflenet_v2_x1_5", pretrained)


def shufflenet_v2_x2_0(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 2."""
    return with_weights(ShuffleNetV2(2.0, **kwargs), "shufflenet_v2_x2_0", pretrained)


def shufflenet_v2_swish(pretrained: bool = False, **kwargs: Any) -> ShuffleNetV2:
    """ShuffleNetV2 at a scale of 1, with swish for its activation."""
    return with_weights(ShuffleNetV2(1.0, "swish", **kwargs), "shufflenet_v2_swish", pretrained)

"""GoogLeNet."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.nn.functional import relu
from oarlock.tensor import concat
from oarlock.vision.models.parts import Chain, uniform_within, unscaled_dropout
from oarlock.vision.models.pretrained import with_weights

__all__ = ["GoogLeNet", "googlenet"]


def _conv(before: int, after: int, size: int, stride: int = 1) -> nn.Layer:
    return Chain(_conv=nn.Conv2D(before, after, size, stride, size // 2, bias_attr=False))


def _linear(before: int, after: int, fan: int) -> nn.Layer:
    return nn.Linear(before, after, weight_attr=uniform_within((3 / fan) ** 0.5))


class _Inception(nn.Layer):
    def __init__(
        self, channels: int, one: int, three: tuple[int, int], five: tuple[int, int], pooled: int
    ) -> None:
        super().__init__()
        self._conv1 = _conv(channels, one, 1)
        self._conv3r = _conv(channels, three[0], 1)
        self._conv3 = _conv(*three, 3)
        self._conv5r = _conv(channels, five[0], 1)
        self._conv5 = _conv(*five, 5)
        self._pool = nn.MaxPool2D(3, 1, 1)
        self._convprj = _conv(channels, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        three, five = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return relu(concat([self._conv1(x), three, five, self._convprj(self._pool(x))], axis=1))


class GoogLeNet(nn.Layer):
    """Inception v1, for images of 224x224. It returns its scores and two auxiliary heads'."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool
        self._conv = _conv(3, 64, 7, 2)
        self._pool = nn.MaxPool2D(3, 2)
        self._conv_1 = _conv(64, 64, 1)
        self._conv_2 = _conv(64, 192, 3)
        self._ince3a = _Inception(192, 64, (96, 128), (16, 32), 32)
        self._ince3b = _Inception(256, 128, (128, 192), (32, 96), 64)
        self._ince4a = _Inception(480, 192, (96, 208), (16, 48), 64)
        self._ince4b = _Inception(512, 160, (112, 224), (24, 64), 64)
        self._ince4c = _Inception(512, 128, (128, 256), (24, 64), 64)
        self._ince4d = _Inception(512, 112, (144, 288), (32, 64), 64)
        self._ince4e = _Inception(528, 256, (160, 320), (32, 128), 128)
        self._ince5a = _Inception(832, 256, (160, 320), (32, 128), 128)
        self._ince5b = _Inception(832, 384, (192, 384), (48, 128), 128)
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1 = nn.AvgPool2D(5, 3)
            self._pool_o2 = nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop = unscaled_dropout(0.4)
            self._fc_out = _linear(1024, num_classes, fan=1024)
            self._conv_o1 = _conv(512, 128, 1)
            self._fc_o1 = _linear(1152, 1024, fan=2048)
            self._drop_o1 = unscaled_dropout(0.7)
            self._out1 = _linear(1024, num_classes, fan=1024)
            self._conv_o2 = _conv(528, 128, 1)
            self._fc_o2 = _linear(1152, 1024, fan=2048)
            self._drop_o2 = unscaled_dropout(0.7)
            self._out2 = _linear(1024, num_classes, fan=1024)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        early = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        late = self._ince4d(self._ince4c(self._ince4b(early)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(late))))
        if self.with_pool:
            x, early, late = self._pool_5(x), self._pool_o1(early), self._pool_o2(late)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).squeeze([2, 3]))
            early = self._out1(self._drop_o1(relu(self._fc_o1(self._conv_o1(early).flatten(1)))))
            # The published weights were trained with no activation in this head.
            late = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(late).flatten(1))))
        return x, early, late


def googlenet(pretrained: bool = False, **kwargs: Any) -> GoogLeNet:
    """GoogLeNet."""
    return with_weights(GoogLeNet(**kwargs), "googlenet", pretrained)

"""AlexNet."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.nn.functional import relu
from oarlock.vision.models.parts import Chain, uniform_within, unscaled_dropout
from oarlock.vision.models.pretrained import with_weights

__all__ = ["AlexNet", "alexnet"]

_FEATURES = 256 * 6 * 6


def _conv(before: int, after: int, size: int, stride: int, padding: int) -> nn.Layer:
    attr = uniform_within((before * size * size) ** -0.5)
    return nn.Conv2D(before, after, size, stride, padding, weight_attr=attr, bias_attr=attr)


def _pooled(conv: nn.Layer) -> nn.Layer:
    return Chain(_conv=conv, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))


class AlexNet(nn.Layer):
    """Five convolutions and three linear layers, for images of 224x224."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = _pooled(_conv(3, 64, 11, 4, 2))
        self._conv2 = _pooled(_conv(64, 192, 5, 1, 2))
        self._conv3 = _conv(192, 384, 3, 1, 1)
        self._conv4 = _conv(384, 256, 3, 1, 1)
        self._conv5 = _pooled(_conv(256, 256, 3, 1, 1))
        if num_classes > 0:
            attr = uniform_within(_FEATURES**-0.5)
            self._drop1 = unscaled_dropout(0.5)
            self._fc6 = nn.Linear(_FEATURES, 4096, weight_attr=attr, bias_attr=attr)
            self._drop2 = unscaled_dropout(0.5)
            self._fc7 = nn.Linear(4096, 4096, weight_attr=attr, bias_attr=attr)
            self._fc8 = nn.Linear(4096, num_classes, weight_attr=attr, bias_attr=attr)

    def forward(self, inputs: Tensor) -> Any:
        x: Tensor = self._conv2(self._conv1(inputs))
        x = self._conv5(relu(self._conv4(relu(self._conv3(x)))))
        if self.num_classes > 0:
            x = relu(self._fc6(self._drop1(x.flatten(1))))
            x = self._fc8(relu(self._fc7(self._drop2(x))))
        return x


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """AlexNet."""
    return with_weights(AlexNet(**kwargs), "alexnet", pretrained)

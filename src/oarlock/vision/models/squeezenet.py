"""SqueezeNet."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.nn.functional import relu
from oarlock.tensor import concat
from oarlock.vision.models.parts import Chain, unscaled_dropout
from oarlock.vision.models.pretrained import with_weights

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# For each version: the first convolution's channels, window and padding; the blocks before a pool.
_VERSIONS = {"1.0": (96, 7, 0, (3, 7)), "1.1": (64, 3, 1, (2, 4))}
_SQUEEZED = (16, 16, 32, 32, 48, 48, 64, 64)


def _conv(before: int, after: int, size: int) -> nn.Layer:
    return Chain(_conv=nn.Conv2D(before, after, size, padding=size // 2), relu=nn.ReLU())


class _Fire(nn.Layer):
    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self._conv = _conv(channels, squeezed, 1)
        self._conv_path1 = _conv(squeezed, 4 * squeezed, 1)
        self._conv_path2 = _conv(squeezed, 4 * squeezed, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self._conv(x)
        return concat([self._conv_path1(x), self._conv_path2(x)], axis=1)


class SqueezeNet(nn.Layer):
    """Eight blocks that squeeze and then expand the channels. `version` is "1.0" or "1.1"."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise failed_assertion("SqueezeNet", "version '1.0' or '1.1'", repr(version))
        self.version, self.num_classes, self.with_pool = version, num_classes, with_pool
        channels, window, padding, self._pooled_blocks = _VERSIONS[version]
        self._conv = nn.Conv2D(3, channels, window, 2, padding)
        self._pool = nn.MaxPool2D(3, 2)
        for number, squeezed in enumerate(_SQUEEZED, 1):
            self.add_sublayer(f"_conv{number}", _Fire(channels, squeezed))
            channels = 8 * squeezed
        self._drop = unscaled_dropout(0.5)
        # Paddle's checkpoints hold this layer even when it has no channels.
        self._conv9 = nn.Conv2D(channels, max(num_classes, 0), 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x: Tensor = self._pool(relu(self._conv(inputs)))
        for number in range(1, len(_SQUEEZED) + 1):
            x = self._sub_layers[f"_conv{number}"](x)
            if number in self._pooled_blocks:
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        if self.with_pool:
            x = self._avg_pool(relu(x)).squeeze([2, 3])
        return x


def squeezenet1_0(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """The original SqueezeNet."""
    return with_weights(SqueezeNet("1.0", **kwargs), "squeezenet1_0", pretrained)


def squeezenet1_1(pretrained: bool = False, **kwargs: Any) -> SqueezeNet:
    """The SqueezeNet that pools earlier, and so computes less."""
    return with_weights(SqueezeNet("1.1", **kwargs), "squeezenet1_1", pretrained)

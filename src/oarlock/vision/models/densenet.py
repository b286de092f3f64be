"""DenseNet."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.tensor import concat
from oarlock.vision.models.parts import Chain, uniform_within, unscaled_dropout
from oarlock.vision.models.pretrained import with_weights

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# For each depth, the channels that a layer adds and the number of layers in each block.
_SIZES = {
    121: (32, (6, 12, 24, 16)),
    161: (48, (6, 12, 36, 24)),
    169: (32, (6, 12, 32, 32)),
    201: (32, (6, 12, 48, 32)),
    264: (32, (6, 12, 64, 48)),
}


def _preactivated(before: int, after: int, size: int) -> nn.Layer:
    return Chain(
        _batch_norm=nn.BatchNorm(before, act="relu"),
        _conv=nn.Conv2D(before, after, size, padding=size // 2, bias_attr=False),
    )


class _DenseLayer(Chain):
    def __init__(self, channels: int, hidden: int, growth: int, dropout: float) -> None:
        super().__init__(
            bn_ac_func1=_preactivated(channels, hidden, 1),
            bn_ac_func2=_preactivated(hidden, growth, 3),
        )
        if dropout:
            self.dropout_func = unscaled_dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        return concat([x, super().forward(x)], axis=1)


class DenseNet(nn.Layer):
    """Blocks in which each layer sees all earlier ones. `bn_size` widens their bottlenecks."""

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__()
        if layers not in _SIZES:
            raise failed_assertion("DenseNet", f"layers among {list(_SIZES)}", repr(layers))
        self.num_classes, self.with_pool = num_classes, with_pool
        growth, counts = _SIZES[layers]
        channels = 2 * growth
        self.conv1_func = Chain(
            _conv=nn.Conv2D(3, channels, 7, 2, 3, bias_attr=False),
            _batch_norm=nn.BatchNorm(channels, act="relu"),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(counts, 2):
            block = self.add_sublayer(f"db_conv_{stage}", Chain())
            for number in range(1, count + 1):
                layer = _DenseLayer(channels, bn_size * growth, growth, dropout)
                block.add_sublayer(f"conv{stage}_{number}", layer)
                channels += growth
            if stage <= len(counts):
                halving = _preactivated(channels, channels // 2, 1)
                transition = Chain(conv_ac_func=halving, pool2d_avg=nn.AvgPool2D(2, 2))
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
                channels //= 2
        self.batch_norm = nn.BatchNorm(channels, act="relu")
        self._trunk = list(self._sub_layers)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(channels, num_classes, weight_attr=uniform_within(channels**-0.5))

    def forward(self, input: Tensor) -> Tensor:
        x = input
        for name in self._trunk:
            x = self._sub_layers[name](x)
        if self.with_pool:
            x = self.pool2d_avg(x)
        if self.num_classes > 0:
            x = self.out(x.flatten(1))
        return x


def densenet121(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 121 layers."""
    return with_weights(DenseNet(121, **kwargs), "densenet121", pretrained)


def densenet161(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 161 layers."""
    return with_weights(DenseNet(161, **kwargs), "densenet161", pretrained)


def densenet169(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 169 layers."""
    return with_weights(DenseNet(169, **kwargs), "densenet169", pretrained)


def densenet201(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 201 layers."""
    return with_weights(DenseNet(201, **kwargs), "densenet201", pretrained)


def densenet264(pretrained: bool = False, **kwargs: Any) -> DenseNet:
    """DenseNet with 264 layers."""
    return with_weights(DenseNet(264, **kwargs), "densenet264", pretrained)

"""What several families of models share."""

from __future__ import annotations

from oarlock import nn
from oarlock.core.tensor import Tensor
from oarlock.nn.parameter import ParamAttr


class Chain(nn.Layer):
    """Calls its sublayers in the order in which they were added."""

    def __init__(self, **layers: nn.Layer) -> None:
        super().__init__()
        for name, layer in layers.items():
            self.add_sublayer(name, layer)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self._sub_layers.values():
            x = layer(x)
        return x


def rounded_channels(channels: float) -> int:
    """The nearest positive multiple of 8, or the next one if that would lose over a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest


def uniform_within(bound: float) -> ParamAttr:
    return ParamAttr(initializer=nn.initializer.Uniform(-bound, bound))


def unscaled_dropout(probability: float) -> nn.Dropout:
    """The dropout of the older models, whose weights expect the scaling at inference."""
    return nn.Dropout(probability, mode="downscale_in_infer")

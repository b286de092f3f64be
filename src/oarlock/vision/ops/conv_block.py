"""The building block of most convolutional networks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from oarlock import nn
from oarlock.nn import geometry
from oarlock.nn.geometry import PaddingLike, PairLike

__all__ = ["ConvNormActivation"]

LayerMaker: TypeAlias = Callable[..., nn.Layer]


class ConvNormActivation(nn.Sequential):
    """A convolution, a norm and an activation. Pass None to leave out either of the last two.

    By default the padding keeps the image's size, and there is a bias only if there is no norm.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike = 3,
        stride: PairLike = 1,
        padding: PaddingLike | None = None,
        groups: int = 1,
        norm_layer: LayerMaker | None = nn.BatchNorm2D,
        activation_layer: LayerMaker | None = nn.ReLU,
        dilation: int = 1,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            window = geometry.pair("ConvNormActivation", "kernel_size", kernel_size)
            rows, columns = ((size - 1) // 2 * dilation for size in window)
            padding = rows if rows == columns else (rows, columns)
        bias_attr = norm_layer is None if bias is None else bias
        window_arguments = (kernel_size, stride, padding, dilation, groups)
        super().__init__(
            nn.Conv2D(in_channels, out_channels, *window_arguments, bias_attr=bias_attr)
        )
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer())

"""The detection operators as layers."""

from __future__ import annotations

import math

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.nn import Layer, geometry
from oarlock.nn.geometry import PairLike
from oarlock.nn.initializer import KaimingNormal
from oarlock.nn.parameter import AttrLike
from oarlock.vision.ops.box_pooling import psroi_pool, roi_align, roi_pool
from oarlock.vision.ops.deformable import deform_conv2d

__all__ = ["DeformConv2D", "PSRoIPool", "RoIAlign", "RoIPool"]


class _BoxPool(Layer):
    def __init__(self, output_size: PairLike, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self.output_size = output_size
        self.spatial_scale = spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}, spatial_scale={self.spatial_scale}"


class RoIAlign(_BoxPool):
    """`roi_align` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor, aligned: bool = True) -> Tensor:
        return roi_align(x, boxes, boxes_num, self.output_size, self.spatial_scale, aligned=aligned)


class RoIPool(_BoxPool):
    """`roi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return roi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)


class PSRoIPool(_BoxPool):
    """`psroi_pool` as a layer."""

    def forward(self, x: Tensor, boxes: Tensor, boxes_num: Tensor) -> Tensor:
        return psroi_pool(x, boxes, boxes_num, self.output_size, self.spatial_scale)


class DeformConv2D(Layer):
    """`deform_conv2d` with a weight and a bias of its own."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PairLike = 0,
        dilation: PairLike = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
    ) -> None:
        super().__init__()
        op = "DeformConv2D"
        self._in_channels = geometry.integer(op, "in_channels", in_channels, 1)
        self._out_channels = geometry.integer(op, "out_channels", out_channels, 1)
        self._kernel_size = list(geometry.pair(op, "kernel_size", kernel_size))
        self._stride = list(geometry.pair(op, "stride", stride))
        self._padding = list(geometry.pair(op, "padding", padding, 0))
        self._dilation = list(geometry.pair(op, "dilation", dilation))
        self._deformable_groups = geometry.integer(op, "deformable_groups", deformable_groups, 1)
        self._groups = geometry.integer(op, "groups", groups, 1)
        if weight_attr is False:
            raise failed_assertion(op, "a weight", "weight_attr=False")
        if in_channels % groups:
            raise invalid(op, f"a number of groups that divides {in_channels} channels", groups)
        shape = [self._out_channels, self._in_channels // self._groups, *self._kernel_size]
        initializer = KaimingNormal(fan_in=self._in_channels * math.prod(self._kernel_size))
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=initializer)
        self.bias = self.create_parameter(shape[:1], bias_attr, is_bias=True)

    def forward(self, x: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        window = (self._stride, self._padding, self._dilation)
        groups = (self._deformable_groups, self._groups)
        return deform_conv2d(x, offset, self.weight, self.bias, *window, *groups, mask)

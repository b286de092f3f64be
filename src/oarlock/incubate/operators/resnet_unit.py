"""A convolution, its batch normalisation, a residual and a ReLU, as one fused step."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.foundation.windows import Window
from oarlock.nn import geometry
from oarlock.nn.geometry import PairLike
from oarlock.nn.initializer import Constant, KaimingNormal
from oarlock.nn.layer import Layer
from oarlock.nn.parameter import AttrLike
from oarlock.nn.running_statistics import (
    check_statistics,
    create_statistics,
    momentum_for,
    read_settings,
    statistics_dtype,
    update_statistic,
)
from oarlock.nn.state import store_channels_last
from oarlock.ops import resnet_unit as ops
from oarlock.ops.views import reshaped, transpose
from oarlock.tensor.arguments import shape_of

__all__ = ["ResNetUnit", "resnet_unit"]

_OP = "resnet_unit"
_NO_ACTIVATION = (None, "", "identity", "linear")


class _Branch(NamedTuple):
    """The weights of a convolution and its normalisation."""

    filter: Any
    scale: Any
    bias: Any
    mean: Any
    var: Any

    def as_operands(self, channels_last: bool, from_batch: bool) -> _Branch:
        """Views as the op takes them: the filter as [out, in, k, k], and the rest as [out]."""
        if len(shape := shape_of(_OP, self.filter)) != 4:
            raise invalid(_OP, "a filter with 4 axes", list(shape))
        check_statistics(_OP, shape[0], self.mean, self.var)

        def flat(vector: Tensor) -> Tensor:
            return reshaped(vector, (math.prod(shape_of(_OP, vector)),))

        weight = transpose(self.filter, (0, 3, 1, 2)) if channels_last else self.filter
        statistics = (None, None) if from_batch else (flat(self.mean), flat(self.var))
        return _Branch(weight, flat(self.scale), flat(self.bias), *statistics)

    def update(self, batch_mean: Tensor, batch_var: Tensor, momentum: float) -> None:
        update_statistic(_OP, self.mean, batch_mean, momentum)
        update_statistic(_OP, self.var, batch_var, momentum)


_NO_BRANCH = _Branch(None, None, None, None, None)


def resnet_unit(
    x: Tensor,
    filter_x: Tensor,
    scale_x: Tensor,
    bias_x: Tensor,
    mean_x: Tensor,
    var_x: Tensor,
    z: Tensor | None,
    filter_z: Tensor | None,
    scale_z: Tensor | None,
    bias_z: Tensor | None,
    mean_z: Tensor | None,
    var_z: Tensor | None,
    stride: PairLike,
    stride_z: PairLike,
    padding: PairLike,
    dilation: PairLike,
    groups: int,
    momentum: float,
    eps: float,
    data_format: str,
    fuse_add: bool,
    has_shortcut: bool,
    use_global_stats: bool,
    is_test: bool,
    act: str | None,
) -> Tensor:
    """`act(BN(conv(x)) + r)`. `r` is `BN(conv(z))` if `has_shortcut`, or else `z` if `fuse_add`.

    With `use_global_stats` or `is_test` it normalises by the running statistics. Otherwise it
    normalises by the batch's, and updates them. Filters are in the axis order of `data_format`.
    """
    channels_last = geometry.is_channels_last(_OP, data_format)
    has_relu = _is_relu(_OP, act)
    momentum, eps = read_settings(_OP, momentum, eps)
    groups = geometry.integer(_OP, "groups", groups, 1)
    padding = geometry.pair(_OP, "padding", padding, 0)
    dilation = geometry.pair(_OP, "dilation", dilation)
    if z is None and (fuse_add or has_shortcut):
        raise invalid(_OP, "an input z, since fuse_add or has_shortcut is set", None)
    if z is not None and not (fuse_add or has_shortcut):
        raise invalid(_OP, "fuse_add or has_shortcut, since there is an input z", "neither")

    from_batch = not (use_global_stats or is_test)
    main = _Branch(filter_x, scale_x, bias_x, mean_x, var_x)
    shortcut = _Branch(filter_z, scale_z, bias_z, mean_z, var_z)
    operands_x = main.as_operands(channels_last, from_batch)
    window_x = Window(geometry.pair(_OP, "stride", stride), padding, padding, dilation)
    operands_z, window_z = _NO_BRANCH, None
    if has_shortcut:
        operands_z = shortcut.as_operands(channels_last, from_batch)
        window_z = Window(geometry.pair(_OP, "stride_z", stride_z), padding, padding, dilation)

    results: tuple[Tensor, ...] = ops.resnet_unit(
        x, *operands_x, z, *operands_z, window_x, window_z, groups, channels_last, eps, has_relu
    )
    out, _, _, batch_mean_x, batch_var_x, _, batch_mean_z, batch_var_z = results
    if from_batch:
        momentum = momentum_for(momentum, out._data.shape, 3 if channels_last else 1)
        main.update(batch_mean_x, batch_var_x, momentum)
        if has_shortcut:
            shortcut.update(batch_mean_z, batch_var_z, momentum)
    return out


class ResNetUnit(Layer):
    """`resnet_unit` with its parameters. Images are padded by `(filter_size - 1) // 2`."""

    _float32_parameters = (
        *("scale_x", "bias_x", "mean_x", "var_x"),
        *("scale_z", "bias_z", "mean_z", "var_z"),
    )

    def __init__(
        self,
        num_channels_x: int,
        num_filters: int,
        filter_size: int,
        stride: int = 1,
        momentum: float = 0.9,
        eps: float = 1e-05,
        data_format: str = "NHWC",
        act: str | None = "relu",
        fuse_add: bool = False,
        has_shortcut: bool = False,
        use_global_stats: bool = False,
        is_test: bool = False,
        filter_x_attr: AttrLike = None,
        scale_x_attr: AttrLike = None,
        bias_x_attr: AttrLike = None,
        moving_mean_x_name: str | None = None,
        moving_var_x_name: str | None = None,
        num_channels_z: int = 1,
        stride_z: int = 1,
        filter_z_attr: AttrLike = None,
        scale_z_attr: AttrLike = None,
        bias_z_attr: AttrLike = None,
        moving_mean_z_name: str | None = None,
        moving_var_z_name: str | None = None,
    ) -> None:
        super().__init__()
        op = "ResNetUnit"
        channels_last = geometry.is_channels_last(op, data_format)
        size = geometry.integer(op, "filter_size", filter_size, 1)
        filters = geometry.integer(op, "num_filters", num_filters, 1)
        _is_relu(op, act)
        self._stride = geometry.pair(op, "stride", stride)
        self._stride_z = geometry.pair(op, "stride_z", stride_z)
        self._padding = (size - 1) // 2
        self._momentum = momentum
        self._eps = eps
        self._data_format = data_format
        self._act = act
        self._fuse_add = fuse_add
        self._has_shortcut = has_shortcut
        self._use_global_stats = use_global_stats
        self._is_test = is_test

        def create_branch(
            channels: int, attrs: tuple[AttrLike, ...], names: tuple[str | None, str | None]
        ) -> _Branch:
            if False in attrs:
                raise invalid(op, "a filter, a scale and a bias", "False for one of their attrs")
            shape = [filters, size, size]
            vector = [1, 1, 1]
            shape.insert(3 if channels_last else 1, channels)
            vector.insert(3 if channels_last else 1, filters)
            initializer = KaimingNormal(fan_in=channels * size * size)
            weight = self.create_parameter(shape, attrs[0], default_initializer=initializer)
            if not channels_last:
                store_channels_last(weight)
            dtype = statistics_dtype(dtypes.default_float())
            scale = self.create_parameter(vector, attrs[1], dtype, False, Constant(1.0))
            bias = self.create_parameter(vector, attrs[2], dtype, is_bias=True)
            return _Branch(weight, scale, bias, *create_statistics(self, vector, dtype, names))

        self.filter_x, self.scale_x, self.bias_x, self.mean_x, self.var_x = create_branch(
            geometry.integer(op, "num_channels_x", num_channels_x, 1),
            (filter_x_attr, scale_x_attr, bias_x_attr),
            (moving_mean_x_name, moving_var_x_name),
        )
        shortcut = _NO_BRANCH
        if has_shortcut:
            shortcut = create_branch(
                geometry.integer(op, "num_channels_z", num_channels_z, 1),
                (filter_z_attr, scale_z_attr, bias_z_attr),
                (moving_mean_z_name, moving_var_z_name),
            )
        self.filter_z, self.scale_z, self.bias_z, self.mean_z, self.var_z = shortcut

    def forward(self, x: Tensor, z: Tensor | None = None) -> Tensor:
        return resnet_unit(
            x, self.filter_x, self.scale_x, self.bias_x, self.mean_x, self.var_x,
            z, self.filter_z, self.scale_z, self.bias_z, self.mean_z, self.var_z,
            stride=self._stride,
            stride_z=self._stride_z,
            padding=self._padding,
            dilation=1,
            groups=1,
            momentum=self._momentum,
            eps=self._eps,
            data_format=self._data_format,
            fuse_add=self._fuse_add,
            has_shortcut=self._has_shortcut,
            use_global_stats=self._use_global_stats,
            is_test=self._is_test or not self.training,
            act=self._act,
        )  # fmt: skip

    def extra_repr(self) -> str:
        residual = "shortcut" if self._has_shortcut else "add" if self._fuse_add else None
        return (
            f"filter={list(self.filter_x.shape)}, stride={list(self._stride)}, "
            f"residual={residual}, act={self._act}, data_format={self._data_format}"
        )


def _is_relu(op: str, act: str | None) -> bool:
    if act != "relu" and act not in _NO_ACTIVATION:
        raise invalid(op, "act 'relu', or None for no activation", repr(act))
    return act == "relu"

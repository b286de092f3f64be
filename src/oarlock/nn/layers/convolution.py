"""Convolution layers."""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import DTypeLike
from oarlock.foundation.errors import failed_assertion, invalid, wrong_type
from oarlock.nn import geometry
from oarlock.nn.functional import convolution
from oarlock.nn.functional.padding import pad
from oarlock.nn.geometry import PaddingLike, PairLike
from oarlock.nn.initializer import KaimingNormal
from oarlock.nn.layer import Layer
from oarlock.nn.packed_convolution import conv2d_of_layer
from oarlock.nn.parameter import AttrLike
from oarlock.nn.state import store_channels_last
from oarlock.tensor.arguments import accepts_aliases
from oarlock.tensor.devices import Device

__all__ = [
    "Conv1D",
    "Conv1DTranspose",
    "Conv1d",
    "Conv2D",
    "Conv2DTranspose",
    "Conv2d",
    "Conv3D",
    "Conv3DTranspose",
    "Conv3d",
]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Layer):
    _rank: int
    _function: Callable[..., Tensor]

    def __init__(
        self,
        channels: tuple[int, int],
        window: tuple[PairLike, PairLike, PaddingLike, PairLike],
        groups: int,
        attrs: tuple[AttrLike, AttrLike],
        data_format: str,
        padding_mode: str = "zeros",
        output_padding: PairLike = 0,
        device: Device = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        op, rank = type(self).__name__, self._rank
        kernel_size, stride, padding, dilation = window
        self._in_channels = geometry.integer(op, "in_channels", channels[0], 0)
        self._out_channels = geometry.integer(op, "out_channels", channels[1], 0)
        self._kernel_size = list(geometry.per_axis(op, "kernel_size", kernel_size, rank))
        self._stride = list(geometry.per_axis(op, "stride", stride, rank))
        self._dilation = list(geometry.per_axis(op, "dilation", dilation, rank))
        self._groups = geometry.integer(op, "groups", groups, 1)
        self._padding = padding
        self._padding_mode = padding_mode
        self.output_padding = output_padding
        self._data_format = data_format
        self._param_attr, self._bias_attr = attrs

        channels_last = geometry.is_channels_last(op, data_format, rank)
        self._channel_dim = rank + 1 if channels_last else 1
        geometry.explicit_padding(op, padding, channels_last, rank)
        if padding_mode not in _PADDING_MODES:
            needs = f"a padding_mode among {', '.join(_PADDING_MODES)}"
            raise invalid(op, needs, repr(padding_mode))
        if padding_mode != "zeros" and not isinstance(padding, int):
            raise wrong_type(op, f"one integer as the padding in mode {padding_mode!r}", padding)
        if self._in_channels % self._groups or self._out_channels % self._groups:
            needs = f"a number of groups that divides {channels[0]} and {channels[1]} channels"
            raise invalid(op, needs, groups)
        if self._param_attr is False:
            raise failed_assertion(op, "a weight", "weight_attr=False")

        first, second, initializer = self._filter_plan()
        shape = [first, second // self._groups, *self._kernel_size]
        self.weight = self.create_parameter(shape, attrs[0], dtype, False, initializer, device)
        store_channels_last(self.weight)
        self.bias = self.create_parameter([self._out_channels], attrs[1], dtype, is_bias=True)

    def _filter_plan(self) -> tuple[int, int, KaimingNormal | None]:
        """The channels along the weight's first two axes, and its default initializer."""
        raise NotImplementedError

    def extra_repr(self) -> str:
        options = (
            ("kernel_size", self._kernel_size, None),
            ("stride", self._stride, [1] * self._rank),
            ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"),
            ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, [1] * self._rank),
            ("groups", self._groups, 1),
            ("data_format", self._data_format, None),
        )
        shown = [f"{name}={value}" for name, value, usual in options if str(value) != str(usual)]
        return f"{self._in_channels}, {self._out_channels}, {', '.join(shown)}"


class _Convolution(_ConvNd):
    def _filter_plan(self) -> tuple[int, int, KaimingNormal]:
        # Paddle counts every input channel here, not just those of one group.
        initializer = KaimingNormal(fan_in=self._in_channels * math.prod(self._kernel_size))
        return self._out_channels, self._in_channels, initializer

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        padding = self._padding
        if self._padding_mode != "zeros" and isinstance(padding, int):
            amounts = [padding] * 2 * self._rank
            x = pad(x, amounts, self._padding_mode, data_format=self._data_format)
            padding = 0
        window = self._stride, padding, self._dilation
        return self._function(x, self.weight, self.bias, *window, self._groups, self._data_format)


class _Transposed(_ConvNd):
    def _filter_plan(self) -> tuple[int, int, None]:
        return self._in_channels, self._out_channels, None

    def forward(self, x: Tensor, output_size: PairLike | None = None) -> Tensor:
        return self._function(
            x,
            self.weight,
            self.bias,
            self._stride,
            self._padding,
            self.output_padding if output_size is None else 0,
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )


class Conv1D(_Convolution):
    """A convolution over signals. In either format, `weight` is [out, in / groups, length]."""

    _rank = 1
    _function = staticmethod(convolution.conv1d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr if bias else False), data_format, padding_mode
        super().__init__(channels, window, *rest, device=device, dtype=dtype)


class Conv2D(_Convolution):
    """A convolution over images. In either format, `weight` is [out, in / groups, h, w]."""

    _rank = 2
    _function = conv2d_of_layer

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr if bias else False), data_format, padding_mode
        super().__init__(channels, window, *rest, device=device, dtype=dtype)


class Conv3D(_Convolution):
    """A convolution over volumes. In either format, `weight` is [out, in / groups, d, h, w]."""

    _rank = 3
    _function = staticmethod(convolution.conv3d)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DTypeLike | None = None,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr if bias else False), data_format, padding_mode
        super().__init__(channels, window, *rest, device=device, dtype=dtype)


class Conv1DTranspose(_Transposed):
    """A transposed convolution over signals. `weight` is [in, out / groups, length]."""

    _rank = 1
    _function = staticmethod(convolution.conv1d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        output_padding: PairLike = 0,
        groups: int = 1,
        dilation: PairLike = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCL",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr), data_format
        super().__init__(channels, window, *rest, output_padding=output_padding)


class Conv2DTranspose(_Transposed):
    """A transposed convolution over images. `weight` is [in, out / groups, h, w]."""

    _rank = 2
    _function = staticmethod(convolution.conv2d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        output_padding: PairLike = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCHW",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr), data_format
        super().__init__(channels, window, *rest, output_padding=output_padding)


class Conv3DTranspose(_Transposed):
    """A transposed convolution over volumes. `weight` is [in, out / groups, d, h, w]."""

    _rank = 3
    _function = staticmethod(convolution.conv3d_transpose)

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PairLike,
        stride: PairLike = 1,
        padding: PaddingLike = 0,
        output_padding: PairLike = 0,
        dilation: PairLike = 1,
        groups: int = 1,
        weight_attr: AttrLike = None,
        bias_attr: AttrLike = None,
        data_format: str = "NCDHW",
    ) -> None:
        channels, window = (in_channels, out_channels), (kernel_size, stride, padding, dilation)
        rest = groups, (weight_attr, bias_attr), data_format
        super().__init__(channels, window, *rest, output_padding=output_padding)


Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D

"""Layers that only move elements. Their functions in `nn.functional` explain the options."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock.core.tensor import Tensor
from oarlock.nn import geometry
from oarlock.nn.functional import rearranging
from oarlock.nn.geometry import PairLike
from oarlock.nn.layer import Layer
from oarlock.nn.properties import alias_of
from oarlock.tensor.arguments import accepts_aliases

__all__ = ["ChannelShuffle", "Fold", "PixelShuffle", "PixelUnshuffle", "Unflatten", "Unfold"]


def _named(settings: str, name: str | None) -> str:
    return f"{settings}, name={name}" if name else settings


class _Windows(Layer):
    def __init__(
        self,
        kernel_sizes: PairLike,
        dilations: PairLike = 1,
        paddings: PairLike = 0,
        strides: PairLike = 1,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.kernel_sizes = kernel_sizes
        self.dilations = dilations
        self.paddings = paddings
        self.strides = strides
        self.name = name

    def extra_repr(self) -> str:
        text = f"kernel_size={self.kernel_sizes}, dilation={self.dilations}"
        return _named(f"{text}, padding={self.paddings}, stride={self.strides}", self.name)


class Unfold(_Windows):
    """Turns each window of an image into a column."""

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_sizes, self.strides, self.paddings, self.dilations
        return rearranging.unfold(input, *window)


class Fold(_Windows):
    """Adds columns up into an image, each over its own window."""

    @accepts_aliases(**rearranging.FOLD_ALIASES)
    def __init__(
        self,
        output_sizes: PairLike,
        kernel_sizes: PairLike,
        dilations: PairLike = 1,
        paddings: PairLike = 0,
        strides: PairLike = 1,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_sizes, dilations, paddings, strides, name)
        self.output_sizes = output_sizes

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_sizes, self.strides, self.paddings, self.dilations
        return rearranging.fold(input, self.output_sizes, *window)

    output_size = alias_of("output_sizes")
    kernel_size = alias_of("kernel_sizes")
    stride = alias_of("strides")
    padding = alias_of("paddings")
    dilation = alias_of("dilations")


class _Shuffle(Layer):
    _function: Callable[..., Tensor]
    # The name of its one setting, which Paddle keeps in an attribute with an underscore.
    _setting: str

    def __init__(self, value: int, data_format: str, name: str | None) -> None:
        super().__init__()
        op = type(self).__name__
        setattr(self, f"_{self._setting}", geometry.integer(op, self._setting, value, 1))
        geometry.is_channels_last(op, data_format)
        self._data_format = data_format
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        return self._function(x, getattr(self, f"_{self._setting}"), self._data_format)

    def extra_repr(self) -> str:
        text = f"{self._setting}={getattr(self, f'_{self._setting}')}"
        if self._data_format != "NCHW":
            text += f", data_format={self._data_format}"
        return _named(text, self._name)


class PixelShuffle(_Shuffle):
    """Trades channels for resolution."""

    _function = staticmethod(rearranging.pixel_shuffle)
    _setting = "upscale_factor"

    def __init__(
        self, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(upscale_factor, data_format, name)


class PixelUnshuffle(_Shuffle):
    """Trades resolution for channels."""

    _function = staticmethod(rearranging.pixel_unshuffle)
    _setting = "downscale_factor"

    def __init__(
        self, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(downscale_factor, data_format, name)


class ChannelShuffle(_Shuffle):
    """Interleaves groups of channels."""

    _function = staticmethod(rearranging.channel_shuffle)
    _setting = "groups"

    def __init__(self, groups: int, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(groups, data_format, name)


class Unflatten(Layer):
    """Splits one axis into several, of `shape`."""

    def __init__(self, axis: int, shape: Sequence[int] | Tensor, name: str | None = None) -> None:
        super().__init__()
        self.axis = axis
        self.shape = shape
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.axis, self.shape)

    def extra_repr(self) -> str:
        return _named(f"axis={self.axis}, shape={self.shape}", self.name)

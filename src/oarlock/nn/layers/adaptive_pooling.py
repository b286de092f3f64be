"""Layers that pool an input of any size down to a given size."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.nn.functional import fractional_pooling, pooling
from oarlock.nn.functional.pooling import OutputSize
from oarlock.nn.geometry import PairLike
from oarlock.nn.layer import Layer
from oarlock.tensor.arguments import accepts_aliases

__all__ = [
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3D",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3D",
    "AdaptiveMaxPool3d",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
]


class _ToSize(Layer):
    def __init__(self, output_size: OutputSize, name: str | None = None) -> None:
        super().__init__()
        self._output_size = output_size
        self._name = name

    @property
    def output_size(self) -> OutputSize:
        """The spatial size of the result."""
        return self._output_size

    @output_size.setter
    def output_size(self, output_size: OutputSize) -> None:
        self._output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}"


class AdaptiveAvgPool1D(_ToSize):
    """The means of windows that divide a signal of any length into `output_size` parts."""

    def forward(self, input: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool1d(input, self._output_size)


class AdaptiveAvgPool2D(_ToSize):
    """The means of windows that divide an image of any size into `output_size` parts."""

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._data_format = data_format

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool2d(x, self._output_size, self._data_format)


class AdaptiveAvgPool3D(_ToSize):
    """The means of windows that divide a volume of any size into `output_size` parts."""

    def __init__(
        self, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._data_format = data_format

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        return pooling.adaptive_avg_pool3d(x, self._output_size, self._data_format)


class _Maxima(_ToSize):
    @accepts_aliases(return_indices="return_mask")
    def __init__(
        self, output_size: OutputSize, return_mask: bool = False, name: str | None = None
    ) -> None:
        super().__init__(output_size, name)
        self._return_mask = return_mask

    @property
    def return_mask(self) -> bool:
        """Whether a call also gives the positions of the maxima."""
        return self._return_mask

    @return_mask.setter
    def return_mask(self, return_mask: bool) -> None:
        self._return_mask = return_mask

    return_indices = return_mask

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, return_mask={self._return_mask}"


class AdaptiveMaxPool1D(_Maxima):
    """The maxima of windows that divide an NCL signal of any size into `output_size` parts."""

    def forward(self, input: Tensor) -> Any:
        return pooling.adaptive_max_pool1d(input, self._output_size, self._return_mask)


class AdaptiveMaxPool2D(_Maxima):
    """The maxima of windows that divide an NCHW image of any size into `output_size` parts."""

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool2d(x, self._output_size, self._return_mask)


class AdaptiveMaxPool3D(_Maxima):
    """The maxima of windows that divide an NCDHW volume of any size into `output_size` parts."""

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Any:
        return pooling.adaptive_max_pool3d(x, self._output_size, self._return_mask)


class _Fractional(_Maxima):
    _function: Callable[..., Any]

    def __init__(
        self,
        output_size: OutputSize,
        kernel_size: PairLike | None = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(output_size, return_mask, name)
        self._kernel_size = kernel_size
        self._random_u = random_u

    def forward(self, x: Tensor) -> Any:
        windows = self._output_size, self._kernel_size, self._random_u
        return self._function(x, *windows, self._return_mask)


class FractionalMaxPool2D(_Fractional):
    """The maxima of `output_size` windows of an image, placed at random or by `random_u`."""

    _function = staticmethod(fractional_pooling.fractional_max_pool2d)


class FractionalMaxPool3D(_Fractional):
    """The maxima of `output_size` windows of a volume, placed at random or by `random_u`."""

    _function = staticmethod(fractional_pooling.fractional_max_pool3d)


AdaptiveAvgPool1d = AdaptiveAvgPool1D
AdaptiveAvgPool2d = AdaptiveAvgPool2D
AdaptiveAvgPool3d = AdaptiveAvgPool3D
AdaptiveMaxPool1d = AdaptiveMaxPool1D
AdaptiveMaxPool2d = AdaptiveMaxPool2D
AdaptiveMaxPool3d = AdaptiveMaxPool3D

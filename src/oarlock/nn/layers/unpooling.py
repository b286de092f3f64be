"""Layers that put pooled maxima back where they came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock.core.tensor import Tensor
from oarlock.nn.functional import unpooling
from oarlock.nn.geometry import PaddingLike, PairLike
from oarlock.nn.layer import Layer
from oarlock.tensor.arguments import accepts_aliases

__all__ = ["MaxUnPool1D", "MaxUnPool2D", "MaxUnPool3D", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d"]


class _MaxUnPool(Layer):
    _function: Callable[..., Tensor]

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None,
        padding: PaddingLike,
        data_format: str,
        output_size: Sequence[int] | None,
        name: str | None,
    ) -> None:
        super().__init__()
        self.ksize = kernel_size
        self.stride = stride
        self.padding = padding
        self.data_format = data_format
        self.output_size = output_size
        self.name = name

    @accepts_aliases(input="x")
    def forward(
        self, x: Tensor, indices: Tensor, output_size: Sequence[int] | None = None
    ) -> Tensor:
        size = self.output_size if output_size is None else output_size
        window = self.ksize, self.stride, self.padding
        return self._function(x, indices, *window, self.data_format, size)

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class MaxUnPool1D(_MaxUnPool):
    """Undoes `MaxPool1D` as far as its mask allows, and leaves zeros elsewhere."""

    _function = staticmethod(unpooling.max_unpool1d)

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCL",
        output_size: Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size, name)


class MaxUnPool2D(_MaxUnPool):
    """Undoes `MaxPool2D` as far as its mask allows, and leaves zeros elsewhere."""

    _function = staticmethod(unpooling.max_unpool2d)

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCHW",
        output_size: Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size, name)


class MaxUnPool3D(_MaxUnPool):
    """Undoes `MaxPool3D` as far as its mask allows, and leaves zeros elsewhere."""

    _function = staticmethod(unpooling.max_unpool3d)

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        data_format: str = "NCDHW",
        output_size: Sequence[int] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, data_format, output_size, name)


MaxUnpool1d, MaxUnpool2d, MaxUnpool3d = MaxUnPool1D, MaxUnPool2D, MaxUnPool3D

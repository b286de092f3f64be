"""Layers that pool over sliding windows. Their functions explain the options."""

from __future__ import annotations

from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.nn.functional import pooling
from oarlock.nn.geometry import PaddingLike, PairLike
from oarlock.nn.layer import Layer
from oarlock.nn.signatures import accepts_other_order
from oarlock.tensor.arguments import accepts_aliases

__all__ = [
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "LPPool1D",
    "LPPool1d",
    "LPPool2D",
    "LPPool2d",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
]


class _Pool(Layer):
    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None,
        padding: PaddingLike,
        ceil_mode: bool,
        data_format: str,
        name: str | None,
    ) -> None:
        super().__init__()
        self.ksize = kernel_size
        self.stride = stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.data_format = data_format
        self.name = name

    @property
    def kernel_size(self) -> PairLike:
        """The size of a window."""
        return self.ksize

    @kernel_size.setter
    def kernel_size(self, kernel_size: PairLike) -> None:
        self.ksize = kernel_size

    def extra_repr(self) -> str:
        return f"kernel_size={self.ksize}, stride={self.stride}, padding={self.padding}"


class MaxPool1D(_Pool):
    """The maximum of each window of a signal."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL", name)
        self.return_mask = return_mask

    def forward(self, input: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool1d(input, *window, self.return_mask, self.ceil_mode)


class MaxPool2D(_Pool):
    """The maximum of each window of an image."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool2d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


class MaxPool3D(_Pool):
    """The maximum of each window of a volume."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.return_mask = return_mask

    def forward(self, x: Tensor) -> Any:
        window = self.ksize, self.stride, self.padding
        return pooling.max_pool3d(x, *window, self.return_mask, self.ceil_mode, self.data_format)


class AvgPool1D(_Pool):
    """The mean of each window of a signal."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, "NCL", name)
        self.exclusive = exclusive

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding
        return pooling.avg_pool1d(x, *window, self.exclusive, self.ceil_mode)


class AvgPool2D(_Pool):
    """The mean of each window of an image."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.exclusive = exclusive
        self.divisor = divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool2d(x, *window, self.exclusive, self.divisor, self.data_format)


class AvgPool3D(_Pool):
    """The mean of each window of a volume."""

    def __init__(
        self,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.exclusive = exclusive
        self.divisor = divisor_override

    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return pooling.avg_pool3d(x, *window, self.exclusive, self.divisor, self.data_format)


class LPPool1D(_Pool):
    """`sum(x ** p) ** (1 / p)` over each window of a signal."""

    @accepts_other_order(4, bool, "ceil_mode")
    def __init__(
        self,
        norm_type: float,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.norm_type = float(norm_type)

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return pooling.lp_pool1d(x, self.norm_type, *window, self.data_format)

    def extra_repr(self) -> str:
        return f"norm_type={self.norm_type}, {super().extra_repr()}"


class LPPool2D(_Pool):
    """`sum(x ** p) ** (1 / p)` over each window of an image."""

    @accepts_other_order(4, bool, "ceil_mode")
    def __init__(
        self,
        norm_type: float,
        kernel_size: PairLike,
        stride: PairLike | None = None,
        padding: PaddingLike = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        stride = kernel_size if stride is None else stride
        super().__init__(kernel_size, stride, padding, ceil_mode, data_format, name)
        self.norm_type = float(norm_type)

    @accepts_aliases(input="x")
    def forward(self, x: Tensor) -> Tensor:
        window = self.ksize, self.stride, self.padding, self.ceil_mode
        return pooling.lp_pool2d(x, self.norm_type, *window, self.data_format)

    def extra_repr(self) -> str:
        return f"norm_type={self.norm_type}, {super().extra_repr()}"


LPPool1d, LPPool2d = LPPool1D, LPPool2D

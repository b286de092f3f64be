"""Resizing as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.functional.resizing import Scales, Sizes, interpolate
from oarlock.nn.layer import Layer

__all__ = [
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2D",
    "UpsamplingNearest2d",
]


class Upsample(Layer):
    """`functional.interpolate`, with its options fixed."""

    def __init__(
        self,
        size: Sizes = None,
        scale_factor: Scales = None,
        mode: str = "nearest",
        align_corners: bool = False,
        align_mode: int = 0,
        data_format: str | None = None,
        recompute_scale_factor: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode
        self.align_corners = align_corners
        self.align_mode = align_mode
        self.data_format = data_format
        self.recompute_scale_factor = recompute_scale_factor

    def forward(self, x: Tensor) -> Tensor:
        return interpolate(
            x,
            self.size,
            self.scale_factor,
            self.mode,
            self.align_corners,
            self.align_mode,
            self.data_format,
            self.recompute_scale_factor,
        )

    def extra_repr(self) -> str:
        target = "size" if self.scale_factor is None else "scale_factor"
        options = (target, "mode", "align_corners", "align_mode", "data_format")
        return ", ".join(f"{option}={getattr(self, option)}" for option in options)


class UpsamplingNearest2D(Upsample):
    """Resizes images by repeating or skipping pixels."""

    def __init__(
        self,
        size: Sizes = None,
        scale_factor: Scales = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "nearest", data_format=data_format)


class UpsamplingBilinear2D(Upsample):
    """Resizes images bilinearly, keeping their corner pixels."""

    def __init__(
        self,
        size: Sizes = None,
        scale_factor: Scales = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size, scale_factor, "bilinear", True, data_format=data_format)


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D

"""Transforms that resize, crop, pad and flip."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.vision.transforms import functional as F
from oarlock.vision.transforms.arguments import (
    Fill,
    Size,
    height_and_width,
    interval,
    margins,
    probability,
)
from oarlock.vision.transforms.base import BaseTransform, Keys, RandomTransform

__all__ = [
    "CenterCrop",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
]


class Resize(BaseTransform):
    """`resize` as a transform."""

    def __init__(self, size: Size, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        if np.shape(size) not in ((), (2,)):
            raise failed_assertion("Resize", "one integer or two for the size", repr(size))
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Any) -> Any:
        return F.resize(img, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """`center_crop` as a transform."""

    def __init__(self, size: Size, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = height_and_width("CenterCrop", size)

    def _apply_image(self, img: Any) -> Any:
        return F.center_crop(img, self.size)


class Pad(BaseTransform):
    """`pad` as a transform."""

    def __init__(
        self, padding: Size, fill: Fill = 0, padding_mode: str = "constant", keys: Keys = None
    ) -> None:
        super().__init__(keys)
        margins("Pad", padding, padding_mode)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


class RandomCrop(RandomTransform):
    """Crops at a random place, after any `padding`. `pad_if_needed` enlarges a small image."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size = height_and_width("RandomCrop", size)
        self.padding, self.pad_if_needed = padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _get_param(self, img: Any, output_size: Sequence[int]) -> tuple[int, int, int, int]:
        (width, height), (high, wide) = F.size_of("RandomCrop", img), output_size
        if high > height or wide > width:
            raise invalid("RandomCrop", f"an image of at least {high}x{wide}", f"{height}x{width}")
        if (high, wide) == (height, width):
            return 0, 0, high, wide
        return random.randint(0, height - high), random.randint(0, width - wide), high, wide

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        width, height = F.size_of("RandomCrop", img)
        missing = max(self.size[1] - width, 0), max(self.size[0] - height, 0)
        if self.pad_if_needed and any(missing):
            img = F.pad(img, missing, self.fill, self.padding_mode)
        return F.crop(img, *self._get_param(img, self.size))


class RandomResizedCrop(RandomTransform):
    """Resizes a random part. `scale` bounds its share of the area, `ratio` its width to height."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        op = "RandomResizedCrop"
        self.size, self.interpolation = height_and_width(op, size), interpolation
        self.scale, self.ratio = interval(op, "scale", scale), interval(op, "ratio", ratio)

    def _dynamic_get_param(self, image: Any, attempts: int = 10) -> tuple[int, int, int, int]:
        width, height = F.size_of("RandomResizedCrop", image)
        for _ in range(attempts):
            high, wide = random_sides(width * height, self.scale, self.ratio)[::-1]
            if 0 < high <= height and 0 < wide <= width:
                return random.randint(0, height - high), random.randint(0, width - wide), high, wide
        high = min(height, round(width / self.ratio[0]))
        wide = min(width, round(height * self.ratio[1]))
        return (height - high) // 2, (width - wide) // 2, high, wide

    def _apply_image(self, img: Any) -> Any:
        return F.resize(F.crop(img, *self._dynamic_get_param(img)), self.size, self.interpolation)


def random_sides(area: int, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int]:
    """A rectangle's sides, with a share of `area` within `scale` and a quotient within `ratio`."""
    part = np.random.uniform(scale[0], scale[1]) * area
    quotient = math.exp(np.random.uniform(math.log(ratio[0]), math.log(ratio[1])))
    return round(math.sqrt(part * quotient)), round(math.sqrt(part / quotient))


class _RandomFlip(RandomTransform):
    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        self.prob = probability(type(self).__name__, "prob", prob)


class RandomHorizontalFlip(_RandomFlip):
    """Swaps left and right with probability `prob`."""

    def _apply_image(self, img: Any) -> Any:
        return F.hflip(img) if random.random() < self.prob else img


class RandomVerticalFlip(_RandomFlip):
    """Swaps top and bottom with probability `prob`."""

    def _apply_image(self, img: Any) -> Any:
        return F.vflip(img) if random.random() < self.prob else img

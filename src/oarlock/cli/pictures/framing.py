"""From a picture to the array that a model takes: cropping, augmentation and scaling."""

from __future__ import annotations

import dataclasses
import math

import numpy as np
from PIL import Image, ImageEnhance

from oarlock.foundation.dtypes import Array

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)

# The share of the largest square that a random crop covers, and how far it is from square.
_LEAST_AREA = 0.5
_MOST_STRETCH = 4 / 3
_JITTER = 0.2

_Box = tuple[float, float, float, float]


@dataclasses.dataclass(frozen=True)
class Framing:
    """How a run shows pictures to its model. This is the `input` of its record."""

    layout: str
    size: int
    # Pictures are first shrunk to this, which leaves the smallest crop about `size` pixels.
    shorter_side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.layout not in ("NCHW", "NHWC") or not 0 < self.size <= self.shorter_side:
            raise ValueError(f"layout {self.layout!r}, size {self.size}")
        numbers = np.array([self.mean, self.std], np.float32)
        if numbers.shape != (2, 3) or not np.isfinite(numbers).all() or min(self.std) <= 0:
            raise ValueError(f"mean {self.mean}, std {self.std}")

    def centred(self, picture: Image.Image) -> Image.Image:
        """The largest square in the middle."""
        side = min(picture.size)
        left, top = (picture.width - side) / 2, (picture.height - side) / 2
        return self._cut(picture, (left, top, left + side, top + side))

    def varied(self, picture: Image.Image, rng: np.random.Generator, flips: bool) -> Image.Image:
        """A random crop, with random brightness and contrast, mirrored half the time."""
        side = min(picture.size) * math.sqrt(rng.uniform(_LEAST_AREA, 1))
        stretch = _MOST_STRETCH ** rng.uniform(-0.5, 0.5)
        width, height = min(side * stretch, picture.width), min(side / stretch, picture.height)
        left, top = rng.uniform(0, picture.width - width), rng.uniform(0, picture.height - height)
        right, bottom = min(left + width, picture.width), min(top + height, picture.height)
        crop = self._cut(picture, (left, top, right, bottom))
        for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast):
            crop = enhancer(crop).enhance(rng.uniform(1 - _JITTER, 1 + _JITTER))
        if flips and rng.random() < 0.5:
            return crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        return crop

    def normalized(self, square: Image.Image) -> Array:
        """The model's input for one of the squares above."""
        planes = np.asarray(square).transpose(2, 0, 1).astype(np.float32, order="C")
        mean, std = 255 * np.array([self.mean, self.std], np.float32)[..., None, None]
        planes -= mean
        planes /= std
        return planes if self.layout == "NCHW" else planes.transpose(1, 2, 0)

    def _cut(self, picture: Image.Image, box: _Box) -> Image.Image:
        return picture.resize((self.size, self.size), Image.Resampling.BICUBIC, box)

"""Transforms that change the pixels where they stand."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.tensor import randn, to_tensor
from oarlock.vision.transforms import functional as F
from oarlock.vision.transforms.arguments import interval, is_number, per_channel, probability
from oarlock.vision.transforms.base import BaseTransform, Compose, Keys, RandomTransform
from oarlock.vision.transforms.framing import random_sides

__all__ = [
    "BrightnessTransform",
    "ColorJitter",
    "ContrastTransform",
    "Grayscale",
    "HueTransform",
    "RandomErasing",
    "SaturationTransform",
]

# The least and the most, or how far either way from no change.
Jitter: TypeAlias = float | Sequence[float]


class _RandomAdjustment(RandomTransform):
    _adjust: ClassVar[Callable[..., Any]]
    _neutral = 1.0
    _limits = (0.0, math.inf)

    def __init__(self, value: Jitter, keys: Keys = None) -> None:
        super().__init__(keys)
        op, (least, most) = type(self).__name__, self._limits
        if isinstance(value, Sequence) and len(value) == 2:
            low, high = value
        elif not isinstance(value, Sequence) and is_number(value):
            low, high = max(self._neutral - value, least), self._neutral + value
        else:
            raise wrong_type(op, "one number or two", repr(value))
        if not least <= low <= high <= most:
            raise invalid(op, f"a range within {least} to {most}", value)
        self.value = None if low == high == self._neutral else [low, high]

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else type(self)._adjust(img, random.uniform(*self.value))


class BrightnessTransform(_RandomAdjustment):
    """`adjust_brightness` by a random factor within `value` of 1, or in the range `value`."""

    _adjust = F.adjust_brightness


class ContrastTransform(_RandomAdjustment):
    """`adjust_contrast` by a random factor within `value` of 1, or in the range `value`."""

    _adjust = F.adjust_contrast


class SaturationTransform(_RandomAdjustment):
    """`adjust_saturation` by a random factor within `value` of 1, or in the range `value`."""

    _adjust = F.adjust_saturation


class HueTransform(_RandomAdjustment):
    """`adjust_hue` by a random amount within `value` of 0, or in the range `value`."""

    _adjust = F.adjust_hue
    _neutral = 0.0
    _limits = (-0.5, 0.5)


class ColorJitter(RandomTransform):
    """Changes the brightness, contrast, saturation and hue at random, in a random order."""

    def __init__(
        self,
        brightness: Jitter | None = 0,
        contrast: Jitter | None = 0,
        saturation: Jitter | None = 0,
        hue: Jitter | None = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast = brightness, contrast
        self.saturation, self.hue = saturation, hue

    def _apply_image(self, img: Any) -> Any:
        jitters = (
            (BrightnessTransform, self.brightness),
            (ContrastTransform, self.contrast),
            (SaturationTransform, self.saturation),
            (HueTransform, self.hue),
        )
        steps = [kind(value) for kind, value in jitters if value is not None]
        random.shuffle(steps)
        return Compose(steps)(img)


class Grayscale(BaseTransform):
    """`to_grayscale` as a transform."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return F.to_grayscale(img, self.num_output_channels)


class RandomErasing(RandomTransform):
    """With probability `prob`, covers a random rectangle with `value`, or with "random" noise.

    `scale` bounds its share of the area, and `ratio` its height to its width.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | str | Sequence[float] = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        op = "RandomErasing"
        self.prob = probability(op, "prob", prob)
        self.scale, self.ratio = interval(op, "scale", scale), interval(op, "ratio", ratio)
        probability(op, "scale", self.scale[1])
        if isinstance(value, str) and value != "random":
            raise invalid(op, "numbers or 'random' for the value", repr(value))
        self.value, self.inplace = value, inplace

    def _apply_image(self, img: Any) -> Any:
        width, height = F.size_of("RandomErasing", img)
        if random.random() >= self.prob:
            return img
        for _ in range(10):
            high, wide = random_sides(width * height, self.scale, self.ratio)
            if high < height and wide < width:
                cover = self._cover(img, high, wide)
                top, left = (np.random.randint(room + 1) for room in (height - high, width - wide))
                return F.erase(img, top, left, high, wide, cover, self.inplace)
        return img

    @beside_inputs
    def _cover(self, img: Any, high: int, wide: int) -> Any:
        channels = F.functions_for("RandomErasing", img).channels(img)
        if not isinstance(self.value, str):
            colour = np.array(per_channel("RandomErasing", self.value, channels))
            return (
                to_tensor(colour[:, None, None], img.dtype) if isinstance(img, Tensor) else colour
            )
        if isinstance(img, Tensor):
            return randn([channels, high, wide]).astype(img.dtype)
        return np.random.normal(size=(high, wide, channels)) * 255

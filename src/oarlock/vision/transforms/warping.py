"""Transforms that warp an image at random."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.vision.transforms import functional as F
from oarlock.vision.transforms.arguments import Fill, probability, sequence, spread
from oarlock.vision.transforms.base import Keys, RandomTransform

__all__ = ["RandomAffine", "RandomPerspective", "RandomRotation"]


def _filter(op: str, interpolation: str) -> str:
    if interpolation not in ("nearest", "bilinear", "bicubic"):
        raise failed_assertion(op, "nearest, bilinear or bicubic", repr(interpolation))
    return interpolation


class RandomRotation(RandomTransform):
    """`rotate` by an angle in the range `degrees`, or by up to that much either way."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = spread("RandomRotation", "degrees", degrees, 2)
        self.interpolation, self.expand = interpolation, expand
        self.center, self.fill = center, fill

    def _apply_image(self, img: Any) -> Any:
        angle = random.uniform(*self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


class RandomAffine(RandomTransform):
    """`affine` with each argument drawn from a range. `translate` is in fractions of the size."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        op = "RandomAffine"
        self.degrees = spread(op, "degrees", degrees, 2)
        self.translate = None if translate is None else sequence(op, "translate", translate, 2)
        for fraction in self.translate or ():
            probability(op, "translate", fraction)
        self.scale = None if scale is None else sequence(op, "scale", scale, 2)
        if self.scale and min(self.scale) <= 0:
            raise invalid(op, "positive scales", scale)
        self.shear = None if shear is None else spread(op, "shear", shear, 2, 4)
        self.interpolation, self.fill = _filter(op, interpolation), fill or 0
        self.center = None if center is None else sequence(op, "center", center, 2)

    def _apply_image(self, img: Any) -> Any:
        angle, shift, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        sides = F.size_of("RandomAffine", img)
        for axis, fraction in enumerate(self.translate or ()):
            shift[axis] = int(random.uniform(-fraction * sides[axis], fraction * sides[axis]))
        scale = random.uniform(*self.scale) if self.scale else 1.0
        ranges = self.shear or ()
        for axis in range(len(ranges) // 2):
            shear[axis] = random.uniform(ranges[2 * axis], ranges[2 * axis + 1])
        return F.affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


class RandomPerspective(RandomTransform):
    """With probability `prob`, pulls each corner up to `distortion_scale` of the way inwards."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        op = "RandomPerspective"
        self.prob = probability(op, "prob", prob)
        self.distortion_scale = probability(op, "distortion_scale", distortion_scale)
        self.interpolation, self.fill = _filter(op, interpolation), fill

    def get_params(
        self, width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and where they go."""

        def pulled(side: int, is_far: int) -> int:
            reach = int(distortion_scale * (side // 2)) + 1
            return int(random.uniform(side - reach, side) if is_far else random.uniform(0, reach))

        corners = ((0, 0), (1, 0), (1, 1), (0, 1))
        starts = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return starts, [[pulled(width, x), pulled(height, y)] for x, y in corners]

    def _apply_image(self, img: Any) -> Any:
        width, height = F.size_of("RandomPerspective", img)
        if random.random() >= self.prob:
            return img
        starts, ends = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, starts, ends, self.interpolation, self.fill)

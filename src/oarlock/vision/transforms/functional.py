"""The transforms as functions. Each returns the kind of image that it is given, unless it says."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL.Image import Image

from oarlock import tensor
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside_inputs
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import failed_assertion, invalid, unmet_precondition, wrong_type
from oarlock.vision.transforms import arguments, matrices, on_arrays, on_pil, on_tensors
from oarlock.vision.transforms.arguments import Fill, Size, is_number, sequence

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "hflip",
    "normalize",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "to_grayscale",
    "to_tensor",
    "vflip",
]

Picture: TypeAlias = "Image | Array | Tensor"


# Projects import these three by name.
def _is_pil_image(img: object) -> bool:
    return isinstance(img, Image)


def _is_numpy_image(img: object) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: object) -> bool:
    return isinstance(img, Tensor)


def functions_for(op: str, img: Any) -> Any:
    """The module that handles this kind of image."""
    if _is_pil_image(img):
        return on_pil
    if _is_numpy_image(img):
        return on_arrays
    if not _is_tensor_image(img):
        got = f"shape {img.shape}" if isinstance(img, np.ndarray) else type(img).__name__
        raise wrong_type(op, "a PIL image, an array with 2 or 3 axes, or a Tensor", got)
    if img.ndim not in (3, 4):
        raise unmet_precondition(op, "a tensor with 3 or 4 axes", list(img.shape))
    return on_tensors


def size_of(op: str, img: Picture) -> tuple[int, int]:
    """(width, height)."""
    width, height = functions_for(op, img).size(img)
    return width, height


def _is_channels_first(op: str, data_format: str) -> bool:
    if data_format.upper() not in ("CHW", "HWC"):
        raise invalid(op, "data_format 'CHW' or 'HWC'", repr(data_format))
    return data_format.upper() == "CHW"


def to_tensor(pic: Picture, data_format: str = "CHW") -> Tensor:
    """The image as a tensor. The uint8 of a PIL image or an array becomes float32 from 0 to 1."""
    functions_for("to_tensor", pic)
    channels_first = _is_channels_first("to_tensor", data_format)
    if isinstance(pic, Tensor):
        return pic if channels_first else pic.moveaxis(-3, -1)
    pixels = np.atleast_3d(on_pil.pixels(pic) if isinstance(pic, Image) else pic)
    if channels_first:
        pixels = np.ascontiguousarray(pixels.transpose(2, 0, 1))
    if pixels.dtype == np.uint16:  # Which a tensor would read as the bits of bfloat16.
        pixels = pixels.astype(np.int32)
    return tensor.to_tensor(pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels)


@beside_inputs
def normalize(
    img: Picture,
    mean: Sequence[float],
    std: Sequence[float],
    data_format: str = "CHW",
    to_rgb: bool = False,
) -> Any:
    """`(img - mean) / std` by channel, reversing the channels first if `to_rgb`.

    A PIL image gives an array.
    """
    channels_first = _is_channels_first("normalize", data_format)
    axis, shape = (-3, (-1, 1, 1)) if channels_first else (-1, (1, 1, -1))
    shift, scale = (np.array(values, np.float32).reshape(shape) for values in (mean, std))
    if isinstance(img, Tensor):
        functions_for("normalize", img)
        real = img if img.is_floating_point() else img.astype("float32")
        if to_rgb:
            message = "normalize: to_rgb reverses a tensor's channels, where Paddle ignores it"
            warnings.warn(message, stacklevel=3)
            real = real.flip([axis])
        return (real - tensor.to_tensor(shift)) / tensor.to_tensor(scale)
    pixels = np.asarray(img, np.float32 if _is_pil_image(img) else None)
    channels = pixels.shape[axis] if pixels.ndim > 2 else 1
    if len({channels, shift.size, scale.size} - {1}) > 1:
        needs = f"{shift.size} channels, in data_format {data_format!r}"
        raise invalid("normalize", needs, f"shape {list(pixels.shape)}")
    return ((np.flip(pixels, axis) if to_rgb and channels > 1 else pixels) - shift) / scale


def resize(img: Picture, size: Size, interpolation: str = "bilinear") -> Any:
    """Resize to (height, width), or so that the shorter side is `size`."""
    width, height = size_of("resize", img)
    if width < 1 or height < 1:
        raise invalid("resize", "an image with pixels", f"one of {width}x{height}")
    if isinstance(size, int | np.integer):
        shorter = min(width, height)
        if size == shorter:
            return img
        size = size * height // shorter, size * width // shorter
    elif not hasattr(size, "__len__") or len(size) != 2:
        raise wrong_type("resize", "one integer or two for the size", repr(size))
    high, wide = arguments.height_and_width("resize", size)
    return functions_for("resize", img).resize(img, (wide, high), interpolation)


def pad(img: Picture, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> Any:
    """Add a border: one width, (left and right, top and bottom), or (left, top, right, bottom).

    The mode may also be "edge", "reflect" or "symmetric", which repeats the last pixel.
    """
    margins = arguments.margins("pad", padding, padding_mode)
    return functions_for("pad", img).pad(img, margins, fill, padding_mode)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Any:
    """A rectangle of the image. Only a PIL image is padded where the rectangle overhangs."""
    functions = functions_for("crop", img)
    if functions is not on_pil and min(top, left, height, width) < 0:
        got = f"{height}x{width} at row {top}, column {left}"
        raise invalid("crop", "a rectangle that starts within the image", got)
    return functions.crop(img, top, left, height, width)


def center_crop(img: Picture, output_size: Size) -> Any:
    """The middle (height, width) of the image."""
    width, height = size_of("center_crop", img)
    high, wide = arguments.height_and_width("center_crop", output_size)
    return crop(img, round((height - high) / 2), round((width - wide) / 2), high, wide)


def hflip(img: Picture) -> Any:
    """Swap left and right."""
    return functions_for("hflip", img).flip(img, vertical=False)


def vflip(img: Picture) -> Any:
    """Swap top and bottom."""
    return functions_for("vflip", img).flip(img, vertical=True)


def erase(img: Picture, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Write `v` over the `h` rows from `i` and the `w` columns from `j`."""
    return functions_for("erase", img).erase(img, slice(i, i + h), slice(j, j + w), v, inplace)


def rotate(
    img: Picture,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = 0,
) -> Any:
    """Turn anticlockwise by `angle` degrees about (x, y). `expand` makes room for the corners."""
    center = None if center is None else sequence("rotate", "the center", center, 2)
    return functions_for("rotate", img).rotate(img, angle, interpolation, expand, center, fill)


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Sequence[float] | None = None,
) -> Any:
    """Shear, turn clockwise and scale about `center`, then translate. Angles are in degrees."""
    op = "affine"
    width, height = size_of(op, img)
    if not is_number(angle):
        raise wrong_type(op, "a number for the angle", repr(angle))
    if not scale > 0:
        raise invalid(op, "a positive scale", scale)
    shears = sequence(op, "the shear", [shear, 0] if is_number(shear) else shear, 1, 2)
    center = (width / 2, height / 2) if center is None else sequence(op, "the center", center, 2)
    translate = sequence(op, "translate", translate, 2)
    matrix = matrices.affine(center, angle, translate, scale, (shears[0], shears[-1]))
    return functions_for(op, img).affine(img, matrix, interpolation, fill)


def perspective(
    img: Picture,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> Any:
    """Project the image so that four (x, y) `startpoints` land on the `endpoints`."""
    matrix = matrices.perspective(startpoints, endpoints)
    return functions_for("perspective", img).perspective(img, matrix, interpolation, fill)


def adjust_brightness(img: Picture, brightness_factor: float) -> Any:
    """Multiply the brightness: 0 gives black, and 1 changes nothing."""
    return functions_for("adjust_brightness", img).adjust_brightness(img, brightness_factor)


def adjust_contrast(img: Picture, contrast_factor: float) -> Any:
    """Multiply the contrast: 0 gives an even grey, and 1 changes nothing."""
    return functions_for("adjust_contrast", img).adjust_contrast(img, contrast_factor)


def adjust_saturation(img: Picture, saturation_factor: float) -> Any:
    """Multiply the saturation: 0 gives shades of grey, and 1 changes nothing."""
    return functions_for("adjust_saturation", img).adjust_saturation(img, saturation_factor)


def adjust_hue(img: Picture, hue_factor: float) -> Any:
    """Move each hue round the colour wheel by this fraction of a turn, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise failed_assertion("adjust_hue", "a hue_factor from -0.5 to 0.5", hue_factor)
    return functions_for("adjust_hue", img).adjust_hue(img, hue_factor)


def to_grayscale(img: Picture, num_output_channels: int = 1) -> Any:
    """The luminance of an RGB image, in one channel or three."""
    if num_output_channels not in (1, 3):
        raise invalid("to_grayscale", "num_output_channels of 1 or 3", num_output_channels)
    return functions_for("to_grayscale", img).to_grayscale(img, num_output_channels)

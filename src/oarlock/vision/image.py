"""Opening image files, and the setting that says what kind of image they give."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import IO

import numpy as np
from PIL import ImageOps, UnidentifiedImageError
from PIL.Image import Image
from PIL.Image import open as open_image

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.tensor import to_tensor

__all__ = ["get_image_backend", "image_load", "set_image_backend"]

_backend = "pil"


def chosen_backend(
    op: str, backend: str | None, offered: Sequence[str] = ("pil", "cv2", "tensor")
) -> str:
    backend = _backend if backend is None else backend
    if backend not in offered:
        raise invalid(op, f"a backend among {', '.join(offered)}", repr(backend))
    return backend


def set_image_backend(backend: str) -> None:
    """Make images load as "pil" images, as "cv2" arrays (without OpenCV), or as "tensor"s."""
    global _backend
    _backend = chosen_backend("set_image_backend", str(backend))


def get_image_backend() -> str:
    """What `set_image_backend` last chose; at first "pil"."""
    return _backend


def image_load(path: str | os.PathLike[str], backend: str | None = None) -> Image | Array | Tensor:
    """An image file as a PIL image, a BGR array ("cv2"), or an RGB [3, H, W] uint8 "tensor"."""
    backend = chosen_backend("image_load", backend)
    with open(path, "rb") as file:
        image = decoded("image_load", file, repr(os.fspath(path)))
    if backend == "pil":
        return image
    pixels = upright_pixels(image)
    return pixels[..., ::-1].copy() if backend == "cv2" else to_tensor(pixels.transpose(2, 0, 1))


def upright_pixels(image: Image) -> Array:
    """8-bit RGB, turned as the camera noted: what OpenCV reads, but for the channels' order."""
    image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip these.
        return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
    return np.array(image.convert("RGB"))


class _UnreadableImage(ValueError, OSError):
    """Programs that skip bad images catch Pillow's OSError."""


def decoded(op: str, file: IO[bytes], source: str, formats: list[str] | None = None) -> Image:
    """The image in `file`, read to its end so that damage shows now."""
    try:
        image = open_image(file, formats=formats)
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        reason = "of another format" if isinstance(error, UnidentifiedImageError) else error
        needs = f"a whole {' or '.join(formats or ['image'])} file"
        raise _UnreadableImage(*invalid(op, needs, f"{source} ({reason})").args) from error
    return image

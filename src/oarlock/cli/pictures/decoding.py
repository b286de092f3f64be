"""From a picture file of any common kind to upright 8-bit RGB."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# Some of these are here so that they are named as unreadable, and not passed over as stray files.
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".heic", ".heif"),
)
# Not all of Pillow's: it would hand a PostScript file to an interpreter.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


class Unusable(Exception):
    """The message says what is wrong with a file, without its name."""


def is_picture_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def read_picture(path: Path, side: int) -> Image.Image:
    """The picture in `path`, shrunk until its shorter side is at most `side`."""
    try:
        if not path.is_file():
            raise Unusable("it is not a file" if path.exists() else "there is no such file")
        if path.stat().st_size == 0:
            raise Unusable("it is empty")
        # Pillow warns of odd metadata, and of half the size that it refuses.
        with warnings.catch_warnings(action="ignore"):
            return _shrunk(_decoded(path, side), side)
    except Unusable:
        raise
    except UnidentifiedImageError:
        if path.suffix.lower() in (".heic", ".heif"):
            raise Unusable("HEIC is not supported; convert it to JPEG") from None
        raise Unusable("it is not a picture, or its header is damaged") from None
    except (Image.DecompressionBombError, MemoryError):
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise Unusable(f"it is too large (the limit is {limit:,} pixels)") from None
    except Exception as error:  # Decoders raise nearly anything on damaged bytes.
        reason = getattr(error, "strerror", None)
        raise Unusable(reason or f"it is damaged ({error})") from None


def _decoded(path: Path, side: int) -> Image.Image:
    Image.init()
    with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as picture:
        picture.draft(None, (side, side))  # A JPEG decodes several times faster at a small scale.
        picture.load()
        ImageOps.exif_transpose(picture, in_place=True)
        return _as_rgb(picture)


def _as_rgb(picture: Image.Image) -> Image.Image:
    # Pillow's own conversion would clip these to white.
    if picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format != "TIFF"):
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8)).convert("RGB")
    if picture.mode in ("I", "F"):
        raise Unusable("its samples are signed or 32-bit, so white has no set value")
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    return picture.convert("RGB")


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    picture.info.clear()
    if (scale := side / min(picture.size)) >= 1:
        return picture
    size = round(picture.width * scale), round(picture.height * scale)
    return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)

"""Picture files as people have them."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from oarlock.cli.pictures.decoding import Unusable, read_picture
from oarlock.cli.pictures.framing import Framing
from tests.cli.pictures.support import swatch

COLOUR = swatch("red", 0, (12, 7))
GREY = COLOUR.convert("L")
DEEP = np.asarray(GREY).astype(np.uint16) * 257


def pixels(picture, name, **options):
    picture.save(name, **options)
    return np.asarray(read_picture(Path(name), 64))


@pytest.mark.parametrize(
    ("name", "stored", "clean"),
    [
        ("a b é.PNG", COLOUR, COLOUR),
        ("opaque.png", COLOUR.convert("RGBA"), COLOUR),
        ("cmyk.tif", COLOUR.convert("CMYK"), COLOUR),
        ("palette.gif", GREY.convert("P"), GREY),
        ("grey.bmp", GREY, GREY),
        ("grey-alpha.png", GREY.convert("LA"), GREY),
        ("deep.png", Image.fromarray(DEEP), GREY),
        ("deep.pgm", Image.fromarray(DEEP), GREY),
        ("big-endian.tif", Image.fromarray(DEEP.astype(">u2")), GREY),
        ("clear.png", Image.new("RGBA", (3, 3)), Image.new("L", (3, 3), 255)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_gives_the_clean_pixels(name, stored, clean):
    assert np.array_equal(pixels(stored, name), clean.convert("RGB"))


def test_a_cmyk_jpeg_keeps_its_colours():
    found = pixels(COLOUR.convert("CMYK"), "a.jpg", quality=100)
    assert np.abs(found.astype(int) - COLOUR).max() <= 2


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.webp", "a.jpg"])
def test_a_picture_is_turned_as_the_camera_noted(name):
    exif = Image.Exif()
    exif[0x0112] = 6
    lying = COLOUR.transpose(Image.Transpose.ROTATE_90)
    found = pixels(lying, name, exif=exif, lossless=True, quality=100, subsampling=0)
    assert np.abs(found.astype(int) - COLOUR).max() <= 4 * (name == "a.jpg")


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (300, 40), (90, 120)])
def test_any_shape_is_framed(size):
    Image.new("RGB", size, (255, 0, 51)).save("a.png")
    framing = Framing("NCHW", 8, 11, (0.5, 0, 0), (0.25, 1, 1))
    picture = read_picture(Path("a.png"), 11)
    assert min(picture.size) == min(*size, 11)
    plain = framing.normalized(framing.centred(picture))
    assert np.allclose(plain, np.broadcast_to([[[2]], [[0]], [[0.2]]], (3, 8, 8)))
    for seed in range(20):
        assert framing.varied(picture, np.random.default_rng(seed), True).size == (8, 8)


@pytest.mark.parametrize("flips", [False, True])
def test_mirroring_can_be_turned_off(flips):
    ramp = Image.linear_gradient("L").rotate(90).convert("RGB")
    framing, rng = Framing("NCHW", 8, 11, (0, 0, 0), (1, 1, 1)), np.random.default_rng(0)
    crops = [np.asarray(framing.varied(ramp, rng, flips)) for _ in range(20)]
    assert {crop[4, 0, 0] < crop[4, -1, 0] for crop in crops} == {True, not flips}


def vast_png():
    header = b"IHDR" + struct.pack(">2I5B", 60000, 60000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT"


def test_what_cannot_be_used_says_why():
    COLOUR.save("whole.png")
    Path("cut.png").write_bytes(Path("whole.png").read_bytes()[:150])
    Path("vast.png").write_bytes(vast_png())
    Path("empty.jpg").touch()
    Path("page.jpg").write_text("<html>")
    Path("phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    GREY.convert("F").save("float.tif")
    COLOUR.save("program.jpg", "EPS")
    os.mkfifo("pipe.png")
    reasons = {
        "cut.png": "damaged",
        "vast.png": "too large",
        "empty.jpg": "empty",
        "page.jpg": "not a picture",
        "program.jpg": "not a picture",
        "phone.HEIC": "convert it",
        "float.tif": "32-bit",
        "pipe.png": "not a file",
        "absent.png": "no such file",
    }
    for name, reason in reasons.items():
        with pytest.raises(Unusable, match=reason):
            read_picture(Path(name), 8)

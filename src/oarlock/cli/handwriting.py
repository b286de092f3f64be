"""Makes a picture of one digit look like those that the digits model was trained on."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from oarlock.cli.pictures.decoding import Unusable, read_picture
from oarlock.foundation.dtypes import Array

_SIDE = 8
_WORKING_SIDE = 256


def read_digit(path: Path) -> Array:
    """The share of ink in each cell of an 8x8 grid, which the digit fills from top to bottom."""
    grey = np.asarray(read_picture(path, _WORKING_SIDE).convert("L"), np.float32)
    if not (contrast := np.ptp(grey)):
        raise Unusable("it is blank")
    ink = (grey - grey.min()) / contrast
    if np.median(ink[:, [0, -1]]) > 0.5:  # The sides are paper, be it light or dark.
        ink = 1 - ink
    if ink.shape != (_SIDE, _SIDE):
        ink = _gridded(ink > 0.5)
    cells: Array = ink.reshape(_SIDE, _SIDE, 1)
    return cells


def _gridded(marks: Array) -> Array:
    drawing = Image.fromarray(marks.astype(np.float32))
    digit = drawing.crop(drawing.getbbox())
    side = max(digit.size)
    square = Image.new("F", (side, side))
    square.paste(digit, ((side - digit.width) // 2, (side - digit.height) // 2))
    cells = np.asarray(square.resize((_SIDE, _SIDE), Image.Resampling.BOX))
    # A fine pen fills no cell, and the training digits were drawn with a broad one.
    bold: Array = cells / cells.max()
    return bold

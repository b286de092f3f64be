"""Image files as tensors."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np

from oarlock.core.known_values import is_tracing
from oarlock.core.mode import announce_refusal
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, unsupported, wrong_type
from oarlock.tensor import to_tensor
from oarlock.tensor.arguments import dtype_of
from oarlock.vision.image import decoded

__all__ = ["decode_jpeg", "read_file"]

_MODES = {"unchanged": None, "gray": "L", "rgb": "RGB"}


def read_file(filename: str | os.PathLike[str], name: str | None = None) -> Tensor:
    """The bytes of a file, as uint8."""
    if is_tracing():
        announce_refusal("a graph would keep what read_file read once", "Pass the bytes in")
        raise unsupported("read_file", "reading a file in a traced function")
    return to_tensor(np.frombuffer(Path(filename).read_bytes(), np.uint8))


def decode_jpeg(x: Tensor, mode: str = "unchanged", name: str | None = None) -> Tensor:
    """The [channels, height, width] uint8 pixels of a JPEG's bytes. Also mode "gray" or "rgb"."""
    if dtype_of("decode_jpeg", x) != np.uint8 or x.ndim != 1:
        raise wrong_type("decode_jpeg", "a list of uint8", f"{x.dtype} of shape {list(x.shape)}")
    if mode not in _MODES:
        raise invalid("decode_jpeg", f"a mode among {', '.join(_MODES)}", repr(mode))
    image = decoded("decode_jpeg", io.BytesIO(x.numpy().tobytes()), "the given bytes", ["JPEG"])
    pixels = np.asarray(image.convert(_MODES[mode] or image.mode))
    return to_tensor(np.atleast_3d(pixels).transpose(2, 0, 1))

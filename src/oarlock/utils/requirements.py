"""Checks that a program makes of what is installed."""

from __future__ import annotations

import importlib
import re
from types import ModuleType

import numpy as np

from oarlock.foundation import release
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn import functional
from oarlock.tensor import to_tensor

__all__ = ["require_version", "run_check", "try_import"]

_DISTRIBUTIONS = {"PIL": "pillow", "cv2": "opencv-python", "sklearn": "scikit-learn"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """The module, or an ImportError with `err_msg`, which by default says what to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        package = module_name.partition(".")[0]
        advice = f"try `pip install {_DISTRIBUTIONS.get(package, package)}`"
        raise ImportError(err_msg or f"{module_name} cannot be imported: {advice}") from error


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the Paddle release that Oarlock follows lies within these bounds."""
    ours = _numbers(release.FOLLOWED_PADDLE)
    lowest = _numbers(min_version)
    highest = ours if max_version is None else _numbers(max_version)
    if not lowest <= ours <= highest:
        bounds = "or later" if max_version is None else f"to {max_version}"
        raise RuntimeError(
            f"require_version: needs Paddle {min_version} {bounds}, got {release.FOLLOWED_PADDLE}"
        )


def _numbers(version: str) -> list[int]:
    if not isinstance(version, str):
        raise wrong_type("require_version", "a version as a string", type(version).__name__)
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise invalid("require_version", "a version such as '2.6.1'", repr(version))
    return [int(part) for part in [*version.split("."), "0", "0", "0"][:4]]


def run_check() -> None:
    """Run a compiled convolution forward and backward, check it against NumPy, and say so."""
    # Eighths, which a GPU's rounding to TF32 leaves as they are.
    images, filters = (
        np.round(8 * np.cos(np.arange(np.prod(shape), dtype=np.float32))).reshape(shape) / 8
        for shape in [(2, 16, 32, 32), (16, 16, 1, 1)]
    )
    weight = to_tensor(filters, stop_gradient=False)
    result = functional.conv2d(to_tensor(images), weight)
    result.sum().backward()
    assert weight.grad is not None
    for ours, expected in [
        (result, np.einsum("nchw,ocij->nohw", images, filters)),
        (weight.grad, images.sum((0, 2, 3))[:, None, None]),
    ]:
        if not np.allclose(ours.numpy(), expected, atol=1e-3):
            raise RuntimeError("run_check: a convolution differs from NumPy's on this machine")
    device = "GPU" if result.place.is_gpu_place() else "CPU"
    print(f"Oarlock {release.VERSION} works on this {device}, as Paddle {release.FOLLOWED_PADDLE}.")

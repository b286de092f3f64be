"""`oarlock info`."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import platform

from oarlock.backends import devices
from oarlock.backends.cpu.report import describe
from oarlock.foundation.release import VERSION

_LIBRARIES = ("numpy", "scipy", "ml_dtypes", "llvmlite")


def main() -> None:
    """Print what a bug report or a benchmark result should come with."""
    rows = {
        "oarlock": VERSION,
        "python": platform.python_version(),
        **{name: _version(name) for name in _LIBRARIES},
        "system": platform.platform(),
        **describe(),
        **_gpus(),
    }
    width = max(map(len, rows))
    for name, value in rows.items():
        print(f"{name:{width}}  {value}")


def _gpus() -> dict[str, str]:
    rows = {}
    for index in range(devices.gpu_count()):
        name, major, minor, size, _ = devices.gpu_properties(index)
        rows[f"gpu:{index}"] = f"{name}, compute capability {major}.{minor}, {size >> 20} MiB"
    has_extra = importlib.util.find_spec("cupy") is not None
    return rows or {"gpu": "none found" if has_extra else "none: the cuda extra is not installed"}


def _version(library: str) -> str:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"

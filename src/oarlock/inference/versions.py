"""What deployment scripts ask about the build."""

from __future__ import annotations

from oarlock.foundation import release


def get_version() -> str:
    """Lines of `key: value`. The first has the version of Paddle that Oarlock follows."""
    return f"version: {release.FOLLOWED_PADDLE}\noarlock: {release.VERSION}\n"


def get_trt_compile_version() -> tuple[int, int, int]:
    """Zeros, which mean that there is no TensorRT."""
    return 0, 0, 0


def get_trt_runtime_version() -> tuple[int, int, int]:
    """Zeros, which mean that there is no TensorRT."""
    return 0, 0, 0

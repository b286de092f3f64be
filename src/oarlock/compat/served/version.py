"""The Paddle release that Oarlock follows, described as its CPU build describes itself."""

from __future__ import annotations

from oarlock.foundation import release

__all__ = [
    "cuda",
    "cuda_archs",
    "cudnn",
    "hip",
    "nccl",
    "show",
    "tensorrt",
    "xpu",
    "xpu_xccl",
    "xpu_xhpc",
    "xpu_xre",
]

full_version = release.FOLLOWED_PADDLE
major, minor, patch = full_version.split(".")
rc = "0"
commit = f"oarlock-{release.VERSION}"
is_tagged = True
with_mkl = "OFF"
hip = hip_version = None
nccl_version = "0"
cuda_version = cudnn_version = _ABSENT = "False"  # A string, which programs compare with.


def show() -> None:
    """Print the versions, one a line."""
    for name in ("full_version", "major", "minor", "patch", "rc", "commit"):
        print(f"{name}: {globals()[name]}")
    print(f"cuda: {cuda()}\ncudnn: {cudnn()}")


def cuda() -> str:
    """The version of CUDA: the string `"False"`."""
    return cuda_version


def cuda_archs() -> list[int]:
    """The GPU architectures that there are kernels for: none."""
    return []


def cudnn() -> str:
    """The version of cuDNN: the string `"False"`."""
    return cudnn_version


def nccl() -> str:
    """The version of NCCL: `"0"`."""
    return nccl_version


def tensorrt() -> str:
    """The version of TensorRT: the string `"None"`."""
    return "None"


def xpu() -> str:
    """The version of a Kunlun library: the string `"False"`."""
    return _ABSENT


cinn = xpu_xccl = xpu_xhpc = xpu_xre = xpu

"""The Paddle release that Oarlock follows, and the GPU's libraries if a GPU can be used."""

from __future__ import annotations

from oarlock.foundation import release
from oarlock.tensor import runtime as _runtime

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
    """The version of CUDA, such as `"13.0"`, or the string `"False"` if no GPU can be used."""
    if not _runtime.is_compiled_with_cuda():
        return _ABSENT
    from oarlock.backends.cuda.backend import cuda_version

    return "{}.{}".format(*cuda_version())


def cuda_archs() -> list[int]:
    """The GPU architectures that there are kernels for: none."""
    return []


def cudnn() -> str:
    """The version of cuDNN, such as `"9.5.1"`, or the string `"False"` if no GPU can be used."""
    if (number := _runtime.get_cudnn_version()) is None:
        return _ABSENT
    return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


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

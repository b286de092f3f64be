"""Saying what a file is, when it is not a checkpoint."""

from __future__ import annotations

from oarlock.serialization.source import Source, Unreadable

_ZIP = "a zip archive, such as PyTorch's checkpoints and NumPy's .npz"
_KINDS = {
    b"pk\x03\x04": _ZIP,
    b"\x1f\x8b": "compressed with gzip",
    b"\x93numpy": "a NumPy .npy file",
    b"\x89hdf": "an HDF5 file",
    b"version https://git-lfs": "a Git LFS pointer: run `git lfs pull`",
    b"<!doctype": "a web page, as a failed download leaves",
    b"<html": "a web page, as a failed download leaves",
    b"{": "JSON: a saved or exported program opens with jit.load",
}
# The whole first pickle of a file from PyTorch before 1.6.
_PYTORCH_MAGIC = 0x1950A86A20F9469CFC6C


def refusal(source: Source) -> Unreadable:
    """The error for a stream that starts like no checkpoint."""
    if not (opening := source.peek(32).lower()):
        return Unreadable("it is empty")
    for start, kind in _KINDS.items():
        if opening.startswith(start):
            return Unreadable(f"it is not a pickle but {kind}")
    return Unreadable("it is not a pickle, safetensors or a tensor in Paddle's binary format")


def refuse_pytorch(unpickled: object) -> None:
    if type(unpickled) is int and unpickled == _PYTORCH_MAGIC:
        raise Unreadable("it is PyTorch's; save its tensors as safetensors there")

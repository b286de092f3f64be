"""Object code kept on disk between runs. Whatever goes wrong here only costs a compilation.

An entry is `MAGIC`, the SHA-256 of the key and the code together, and the code.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

from oarlock.foundation.settings import cache_directory

MAGIC = b"oarlock kernel 1\n"
_LARGEST_ENTRY = 2**24


def directory() -> Path:
    return cache_directory() / "kernels"


def read(key: str) -> bytes | None:
    try:
        # Without O_NONBLOCK, a pipe under this name would hang the process.
        with open(os.open(directory() / key, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not _is_trusted(os.fstat(file.fileno())):
                return None
            entry = file.read(_LARGEST_ENTRY)
    except OSError:
        return None
    code = entry[len(MAGIC) + hashlib.sha256().digest_size :]
    return code if entry == _entry(key, code) else None


def write(key: str, code: bytes) -> None:
    with contextlib.suppress(OSError):
        directory().mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=directory(), prefix=".")
        try:
            with open(descriptor, "wb") as file:
                file.write(_entry(key, code))
            os.replace(temporary, directory() / key)
        except BaseException:
            os.unlink(temporary)
            raise


def _entry(key: str, code: bytes) -> bytes:
    return MAGIC + hashlib.sha256(key.encode() + code).digest() + code


def _is_trusted(status: os.stat_result) -> bool:
    """Entries are run as machine code, so in a shared folder only the user's own count."""
    others_may_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid() and not others_may_write

"""Fetching weights and data sets into a cache."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from oarlock.foundation.errors import failed_assertion, invalid, unsupported
from oarlock.serialization.atomic import atomic_write

__all__ = ["get_path_from_url", "get_weights_path_from_url", "is_url"]

# Paddle's own folder, so that weights which it fetched are found.
WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3

_SILENCE_SECONDS = 60.0
_PAUSE_SECONDS = 1.0
_CHUNK_BYTES = 1 << 20


def is_url(path: str) -> bool:
    """Whether `path` is an HTTP or HTTPS address."""
    return isinstance(path, str) and path.startswith(("http://", "https://"))


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """The cached copy of `url` under `WEIGHTS_HOME`, which is fetched if need be."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """The copy of `url` in `root_dir`, or what it unpacks to if it is a tar or zip file.

    A file appears only once it is whole and matches `md5sum`. `check_exist=False` fetches it anew.
    """
    from oarlock.utils.archives import is_archive, unpack  # tarfile is slow to import.

    if not is_url(url):
        raise failed_assertion("download", "an http:// or https:// address", repr(url))
    if method != "get":
        raise unsupported("download", f"method={method!r}")
    name = url.rpartition("/")[2]
    if name in ("", ".", "..") or "\\" in name:
        raise invalid("download", "an address that ends in a file's name", repr(url))
    path = Path(root_dir, name)
    if not (check_exist and path.is_file() and _md5check(path, md5sum)):
        path.parent.mkdir(parents=True, exist_ok=True)
        _fetch_with_retries(url, path, md5sum)
    return str(unpack(path) if decompress and is_archive(path) else path)


def _md5check(fullname: str | os.PathLike[str], md5sum: str | None = None) -> bool:
    if md5sum is None:
        return True
    with open(fullname, "rb") as file:
        return hashlib.file_digest(file, _new_md5).hexdigest() == md5sum.lower()


def _new_md5() -> hashlib._Hash:
    return hashlib.md5(usedforsecurity=False)


def _fetch_with_retries(url: str, path: Path, md5sum: str | None) -> None:
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError

    print(f"Downloading {url} to {path}", file=sys.stderr)
    attempts_left = DOWNLOAD_RETRY_LIMIT
    while True:
        try:
            return _fetch(url, path, md5sum)
        except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
            attempts_left -= 1
            if isinstance(error, HTTPError):
                error.close()
                if error.code < 500:  # The server will refuse again.
                    attempts_left = 0
            if attempts_left <= 0:
                raise RuntimeError(f"download: could not fetch {url}: {error}") from error
        time.sleep(_PAUSE_SECONDS)


def _fetch(url: str, path: Path, md5sum: str | None) -> None:
    from urllib.request import urlopen

    digest = _new_md5()
    with urlopen(url, timeout=_SILENCE_SECONDS) as response, atomic_write(path) as file:
        while chunk := response.read(_CHUNK_BYTES):
            digest.update(chunk)
            file.write(chunk)
        if response.length:
            raise ConnectionError(f"the connection closed {response.length} bytes early")
        if md5sum is not None and digest.hexdigest() != md5sum.lower():
            raise ConnectionError(f"needs the MD5 sum {md5sum}, got {digest.hexdigest()}")


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """One `host:port` for each host. Projects use it to choose which rank downloads."""
    last_first = sorted(trainer_endpoints, reverse=True)
    return set({endpoint.partition(":")[0]: endpoint for endpoint in last_first}.values())

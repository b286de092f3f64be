"""Unpacking a tar or zip file that came from elsewhere."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Generator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, NamedTuple

from oarlock.foundation.errors import invalid


class _Member(NamedTuple):
    name: str
    contents: IO[bytes] | None  # None for a folder
    is_executable: bool = False


def is_archive(path: Path) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


def unpack(archive: Path) -> Path:
    """Unpack beside `archive`, and return its one top entry, or a new folder that holds them all.

    Nothing is put in place until every member has been checked and read.
    """
    with tempfile.TemporaryDirectory(prefix=".oarlock-", dir=archive.parent) as name:
        staging = Path(name)
        try:
            with contextlib.closing(_members(archive)) as members:
                for member in members:
                    _write(member, staging / _inner_path(archive, member.name))
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise invalid(f"unpacking {archive}", "an undamaged archive", error) from error
        entries = list(staging.iterdir())
        source = entries[0] if len(entries) == 1 else staging
        target = archive.with_name(source.name if len(entries) == 1 else archive.stem)
        if target == archive:
            raise invalid(f"unpacking {archive}", "contents with another name", archive.name)
        _move(source, target)
    return target


def _members(archive: Path) -> Generator[_Member, None, None]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            for entry in tar:
                if not (entry.isfile() or entry.isdir()):
                    raise invalid(f"unpacking {archive}", "only files and folders", entry.name)
                yield _Member(entry.name, tar.extractfile(entry), bool(entry.mode & stat.S_IXUSR))
    else:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                yield _Member(info.filename, None if info.is_dir() else zipped.open(info))


def _inner_path(archive: Path, name: str) -> PurePosixPath:
    # Windows' rules find every escape that POSIX's do, and drives and backslashes too.
    strict = PureWindowsPath(name)
    if strict.anchor or ".." in strict.parts:
        raise invalid(f"unpacking {archive}", "members that stay inside its folder", repr(name))
    return PurePosixPath(name)


def _write(member: _Member, path: Path) -> None:
    if member.contents is None:
        path.mkdir(parents=True, exist_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with member.contents, path.open("wb") as file:
        shutil.copyfileobj(member.contents, file)
    if member.is_executable:
        path.chmod(path.stat().st_mode | stat.S_IXUSR)


def _move(source: Path, target: Path) -> None:
    """File by file, so that whatever else an existing folder holds is kept."""
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            _move(entry, target / entry.name)
    else:
        os.replace(source, target)

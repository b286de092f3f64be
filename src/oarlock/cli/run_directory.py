"""The directory that holds a training run: its weights, and a record of what they are."""

from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oarlock.cli.errors import CommandError
from oarlock.foundation.release import VERSION
from oarlock.serialization import save
from oarlock.serialization.atomic import atomic_write

WEIGHTS = "model.pdparams"
RECORD = "run.json"
STATE = "resume.state"

_FORMAT = "oarlock-run"
# A run on pictures describes its input in another way. One on the digits keeps the first version.
DIGITS_VERSION, PICTURES_VERSION = 1, 2
# The workers of a killed run hold its lock for a moment.
_SECONDS_FOR_LOCK = 2.0


@contextlib.contextmanager
def reserve(chosen: Path | None, default: Path) -> Iterator[Path]:
    """A writable directory with no run in it. If it is new and stays empty, it is removed."""
    made: list[Path] = []
    directory = chosen or default
    try:
        try:
            made = [path for path in (directory, *directory.parents) if not path.exists()]
            if chosen is None:
                directory = _make_numbered(default)
                made[:1] = [directory]
            else:
                _make_unused(chosen)
            with tempfile.TemporaryFile(dir=directory, buffering=0) as probe:
                probe.write(b"\0")
        except OSError as error:
            raise _unwritable(directory, error) from None
        yield directory
    finally:
        for path in made:
            with contextlib.suppress(OSError):
                path.rmdir()


def _make_numbered(first: Path) -> Path:
    first.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        directory = first if number == 1 else first.with_name(f"{first.name}-{number}")
        with contextlib.suppress(FileExistsError):
            directory.mkdir()
            break
    return directory


def _make_unused(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in (RECORD, WEIGHTS):
        if (directory / name).exists():
            raise CommandError(f"{directory / name} exists; remove it or choose another --out")
    if (directory / STATE).exists():
        advice = "add --resume, remove it or choose another --out"
        raise CommandError(f"{directory} holds an unfinished run; {advice}")


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other runs out of `directory`, and clear away the drafts of a killed one."""
    with contextlib.ExitStack() as stack:
        with saving(directory):
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _SECONDS_FOR_LOCK
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise CommandError(f"another process is training in {directory}")
                time.sleep(0.05)
            for draft in directory.glob(".oarlock-*.tmp"):
                draft.unlink()
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some network file systems have no locks, and are no reason not to train.
        return not isinstance(error, BlockingIOError)
    return True


def write(
    directory: Path,
    weights: Mapping[str, Any],
    record: Mapping[str, Any],
    version: int = DIGITS_VERSION,
) -> None:
    """Save a finished run. The record goes last, so a run that has one is whole."""
    header = {"format": _FORMAT, "version": version, "written_by": VERSION}
    with saving(directory):
        save(weights, directory / WEIGHTS)
        with atomic_write(directory / RECORD) as file:
            file.write(json.dumps({**header, **record}, indent=2).encode() + b"\n")


def read(directory: Path) -> dict[str, Any]:
    """The record of a finished run."""
    path = directory / RECORD
    if not path.is_file():
        if (directory / STATE).is_file():
            raise CommandError(f"the run in {directory} is unfinished; train it with --resume")
        raise CommandError(f"needs the directory of a run, and there is no {path}")
    with understanding(directory):
        record: dict[str, Any] = json.loads(path.read_bytes())
    check_format(path, record, _FORMAT, PICTURES_VERSION)
    return record


def check_format(path: Path, stored: object, name: str, newest: int) -> None:
    if not isinstance(stored, dict) or stored.get("format") != name:
        raise CommandError(f"{path} is not in the format {name}")
    if (version := stored.get("version")) not in range(1, newest + 1):
        raise CommandError(f"{path} has format version {version!r}; it needs a newer Oarlock")


@contextlib.contextmanager
def understanding(directory: Path) -> Iterator[None]:
    """Explains what goes wrong in using a run whose files may have been edited or damaged."""
    try:
        yield
    except BrokenPipeError:
        raise
    except KeyError as error:
        raise CommandError(f"cannot use the run in {directory}: it lacks {error}") from None
    except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
        raise CommandError(f"cannot use the run in {directory}: {error}") from None


@contextlib.contextmanager
def saving(directory: Path) -> Iterator[None]:
    """Explains a failure to write there."""
    try:
        yield
    except OSError as error:
        raise _unwritable(directory, error) from None


def _unwritable(directory: Path, error: OSError) -> CommandError:
    reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
    return CommandError(f"cannot save a run in {directory}: {reason}")

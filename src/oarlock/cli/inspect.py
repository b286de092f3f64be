"""`oarlock inspect`: tells a file's kind by its contents, and lists what it holds."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.cli import run_directory
from oarlock.cli.errors import CommandError
from oarlock.cli.listings import checkpoints, onnx_models, programs
from oarlock.cli.listings.text import printable, section
from oarlock.jit.paddle_exports import files as exports
from oarlock.jit.saving import fields, files
from oarlock.serialization import binary_format, json_text, safe_pickle, safetensors_format
from oarlock.serialization.source import Source, Unreadable

# What a prefix, as given to `jit.save`, stands for.
_PROGRAM_SUFFIXES = (files.SUFFIX, exports.PROGRAM_SUFFIX)


def main(path: Path) -> None:
    """Print what `path` holds. Nothing in it is run."""
    for line in _listing(path):
        print(line)


def _listing(path: Path) -> list[str]:
    try:
        return [printable(line) for line in _lines(path)]
    except OSError as error:
        reason = f"{error.filename or path}: {error.strerror}"
    except MemoryError:
        reason = f"{path}: it holds more data than fits in memory"
    except (Unreadable, fields.FormatError) as error:
        reason = f"{path}: {error}"
    raise CommandError(printable(f"cannot read {reason}"))


def _lines(path: Path) -> Iterator[str]:
    if path.is_dir():
        return _directory(path)
    if not path.exists():
        path = next(filter(Path.exists, (Path(f"{path}{end}") for end in _PROGRAM_SUFFIXES)), path)
    return _file(path)


def _file(path: Path) -> Iterator[str]:
    # Opening a pipe might never end.
    if path.exists() and not path.is_file():
        raise Unreadable("it is not a regular file")
    with path.open("rb") as file:
        source = Source(file)
        if safetensors_format.is_next(source):
            yield from checkpoints.safetensors(path, source)
        elif binary_format.is_next(source):
            yield from _binary(path, source)
        elif not safe_pickle.is_next(source) and onnx_models.is_next(source):
            yield from onnx_models.listing(path)
        elif source.peek(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            yield from _json(path, source)
        elif path.suffix == exports.LEGACY_SUFFIX:
            raise Unreadable("it is a Paddle 2 program: export it again with Paddle 3")
        else:
            yield from checkpoints.pickled(path, source)


def _binary(path: Path, source: Source) -> Iterator[str]:
    """Exported weights have their names in the program beside them."""
    program = path.with_suffix(exports.PROGRAM_SUFFIX)
    if path.suffix == exports.WEIGHTS_SUFFIX and exports.is_program(str(program)):
        return programs.exported(program)
    return checkpoints.binary(path, source)


def _json(path: Path, source: Source) -> Iterator[str]:
    fields.at_most(fields.MOST_JSON_BYTES, "bytes of JSON", size := path.stat().st_size)
    document = json_text.parse(source.read(size))
    if document.get("format") == "oarlock-run":
        return _record(path, document)
    if document.get("format") == files.FORMAT:
        return programs.saved(path)
    if "base_code" in document:
        return programs.exported(path)
    raise Unreadable("it is JSON, but neither a program nor the record of a run")


def _record(path: Path, record: dict[str, Any]) -> Iterator[str]:
    version = fields.integer("a version", record.get("version"), 1)
    yield f"{path}: the record of a training run, format version {version}"
    del record["format"], record["version"]
    yield from checkpoints.contents(record, heading="Settings and results")


def _directory(directory: Path) -> Iterator[str]:
    record, weights = directory / run_directory.RECORD, directory / run_directory.WEIGHTS
    if not record.exists():
        raise Unreadable(f"it is a directory with no {record.name}, so not a finished run")
    yield f"{directory}: a training run"
    paths = sorted(filter(Path.is_file, directory.iterdir()))
    yield from section("Files", [(x.name, f"{x.stat().st_size:,} B") for x in paths], numbers=1)
    for path in (record, weights):
        yield ""
        yield from _listing(path)

"""The two files of a saved program, and replacing them as a pair.

The JSON holds the hash of the weights, and the weights' file is named after that hash. New weights
therefore never overwrite old ones, and the one rename of the JSON switches from pair to pair.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import stat
from typing import Any

from oarlock.foundation import release
from oarlock.foundation.errors import invalid, wrong_type
from oarlock.jit.saving import fields
from oarlock.jit.saving.fields import FormatError, expect, malformed, members
from oarlock.serialization.atomic import atomic_write

FORMAT = "oarlock-program"
VERSION = 2
SUFFIX = ".oarlock.json"

_SHA256 = re.compile("[0-9a-f]{64}")
# How often a reader starts again because a save has replaced the pair under it.
_MOST_ATTEMPTS = 5


def prefix_of(op: str, path: str | os.PathLike[str]) -> str:
    """What the names of both files start with."""
    if not isinstance(path, str | os.PathLike):
        raise wrong_type(op, "a path", type(path).__name__)
    if not os.path.basename(prefix := os.fsdecode(path)):
        raise invalid(op, "a path that ends in a prefix for the files' names", repr(prefix))
    return prefix


def write(prefix: str, program: dict[str, Any], blob: bytes) -> None:
    """Store a pair. If this fails or is killed, the earlier pair stays whole."""
    digest = hashlib.sha256(blob).hexdigest()
    text = seal({"weights_file": {"sha256": digest, "bytes": len(blob)}, "program": program})
    fields.at_most(fields.MOST_JSON_BYTES, "bytes of JSON", len(text))
    fields.parse(text)
    os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    weights, earlier = _weights_path(prefix, digest), weights_in_use(prefix)
    created = None if os.path.exists(weights) else weights
    try:
        with atomic_write(weights) as file:
            file.write(blob)
        with atomic_write(prefix + SUFFIX) as file:
            file.write(text)
    finally:
        # The disk says which pair won: an interrupt can arrive just after the rename.
        with contextlib.suppress(OSError):
            for unused in filter(None, {created, earlier} - {weights_in_use(prefix)}):
                os.unlink(unused)


def read(prefix: str) -> tuple[Any, bytes]:
    """The program's JSON value and its safetensors, exactly as they were written together."""
    for _ in range(_MOST_ATTEMPTS):
        program, digest, size = _read_json(prefix)
        weights = _weights_path(prefix, digest)
        with contextlib.suppress(FileNotFoundError):
            blob = _read_file(weights, size)
            if len(blob) != size or hashlib.sha256(blob).hexdigest() != digest:
                raise FormatError(f"{weights!r} is damaged, or belongs to another program")
            return program, blob
        if weights_in_use(prefix) == weights:
            break
    raise FormatError(f"its weights, {weights!r}, are missing")


def seal(body: dict[str, Any]) -> bytes:
    """The JSON file for `body`, with an instruction on each line."""
    envelope = {"format": FORMAT, "version": VERSION, "checksum": _checksum(body), **body}
    text = json.dumps(envelope, separators=(",", ":"))
    return re.sub(r'(?=\{"(?:op|region)":)', "\n", text).encode() + b"\n"


def _checksum(body: dict[str, Any]) -> str:
    """Of the values and not the text, so that a formatter or a change of line ends does no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _read_json(prefix: str) -> tuple[Any, str, int]:
    """The program, and the hash and size of its weights."""
    envelope = fields.parse(_read_file(prefix + SUFFIX, fields.MOST_JSON_BYTES))
    if not isinstance(envelope, dict) or envelope.get("format") != FORMAT:
        raise FormatError("it is not a program that jit.save wrote")
    if (version := fields.integer("a version", envelope.get("version"), 1)) > VERSION:
        raise FormatError(
            f"it has format version {version}, and Oarlock {release.VERSION} reads up to "
            f"version {VERSION}. Upgrade Oarlock"
        )
    names = ("format", "version", "checksum", "weights_file", "program")
    _, _, checksum, weights, program = members("a file", envelope, *names)
    if checksum != _checksum({"weights_file": weights, "program": program}):
        raise FormatError("it was edited or damaged after it was saved: its checksum is wrong")
    digest, size = members("the weights' file", weights, "sha256", "bytes")
    if not _SHA256.fullmatch(expect(str, "a hash", digest)):
        raise malformed("a SHA-256 hash", digest)
    return program, digest, fields.integer("a size", size, 0)


def _read_file(path: str, most_bytes: int) -> bytes:
    status = os.stat(path)
    # Reading a pipe or a device might never end.
    if not stat.S_ISREG(status.st_mode):
        raise FormatError(f"{path!r} is not a regular file")
    fields.at_most(most_bytes, f"bytes in {path!r}", status.st_size)
    with open(path, "rb") as file:
        return file.read(status.st_size)


def _weights_path(prefix: str, digest: str) -> str:
    return f"{prefix}.{digest[:16]}.safetensors"


def weights_in_use(prefix: str) -> str | None:
    try:
        return _weights_path(prefix, _read_json(prefix)[1])
    except (FileNotFoundError, FormatError):
        return None

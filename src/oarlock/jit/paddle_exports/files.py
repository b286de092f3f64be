"""Finding and opening the pairs of files that Paddle exported."""

from __future__ import annotations

import os
import stat
from typing import BinaryIO, NamedTuple

from oarlock.foundation.dtypes import Array
from oarlock.jit.paddle_exports.program import Program, read_program
from oarlock.jit.paddle_exports.weights import read_weights
from oarlock.jit.saving import fields
from oarlock.jit.saving.fields import FormatError

PROGRAM_SUFFIX, WEIGHTS_SUFFIX, LEGACY_SUFFIX = ".json", ".pdiparams", ".pdmodel"


class Export(NamedTuple):
    """One method: a program, and its weights by name."""

    program: Program
    arrays: dict[str, Array]


def is_program(path: str) -> bool:
    """Whether the file starts as Paddle's programs do, however it has been formatted."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b'"base_code"' in file.read(256)


def read_export(program_path: str, weights_path: str | None = None) -> Export:
    """Raises FormatError for files that are damaged. The weights are by default beside the JSON."""
    with _open(program_path) as file:
        size = os.fstat(file.fileno()).st_size
        fields.at_most(fields.MOST_JSON_BYTES, "bytes of JSON", size)
        program = read_program(file.read(size))
    if weights_path is None:
        weights_path = program_path.removesuffix(PROGRAM_SUFFIX) + WEIGHTS_SUFFIX
    if not os.path.exists(weights_path):
        if program.weights:
            raise FormatError(f"its weights, {weights_path!r}, are missing")
        return Export(program, {})
    with _open(weights_path) as file:
        return Export(program, read_weights(file, program.weights))


def method_programs(prefix: str) -> dict[str, str]:
    """The program of each method: `model.json` is `forward`, and `model.head.json` is `head`."""
    folder, stem = os.path.split(prefix)
    paths = {"forward": prefix + PROGRAM_SUFFIX}
    for entry in sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else ():
        name = entry[len(stem) + 1 : -len(PROGRAM_SUFFIX)]
        if entry == f"{stem}.{name}{PROGRAM_SUFFIX}" and name.isidentifier():
            paths.setdefault(name, os.path.join(folder, entry))
    return {name: path for name, path in paths.items() if is_program(path)}


def _open(path: str) -> BinaryIO:
    # Reading a pipe or a device might never end.
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise FormatError(f"{path!r} is not a regular file")
    return open(path, "rb")

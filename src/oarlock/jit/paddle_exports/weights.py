"""A `.pdiparams` file: tensors one after another, which only the program gives names to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

from oarlock.foundation.dtypes import Array
from oarlock.jit.paddle_exports.program import Declared, Variable
from oarlock.jit.saving.fields import FormatError
from oarlock.serialization import binary_format
from oarlock.serialization.source import Source, Unreadable


def read_weights(file: BinaryIO, wanted: Sequence[Variable]) -> dict[str, Array]:
    source = Source(file)
    arrays = {name: _read(source, f"{name!r:.100}", declared) for name, _, declared, _ in wanted}
    if source.peek(1):
        raise FormatError("the weights belong to another program: bytes are left over")
    return arrays


def _read(source: Source, label: str, declared: Declared) -> Array:
    try:
        dtype, shape = binary_format.read_header(source)
        if (stored := Declared(dtype, tuple(shape))) == declared:
            return source.read_array(dtype, shape)
    except Unreadable as error:
        raise FormatError(
            f"the weights are cut short or are not a .pdiparams file: at {label}, {error}"
        ) from None
    raise FormatError(
        f"the weights belong to another program: {label} is {declared}, "
        f"and the file has {stored} in its place"
    )

"""The safetensors format: a length, a JSON header, and the tensors' bytes end to end.

The `safetensors` library takes only paths and whole byte strings, and holds a file twice while it
loads. This streams, to and from any file object.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.serialization.json_text import parse
from oarlock.serialization.source import Source, Unreadable, byte_count, damaged

METADATA_KEY = "__metadata__"

_DTYPES: dict[str, NumpyDType] = {
    "BOOL": dtypes.BOOL,
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": dtypes.BFLOAT16,
    "C64": dtypes.COMPLEX64,
    "F8_E4M3": np.dtype(ml_dtypes.float8_e4m3fn),
    "F8_E5M2": np.dtype(ml_dtypes.float8_e5m2),
}
CODES = {dtype: code for code, dtype in _DTYPES.items()}

_MOST_HEADER_BYTES = 100_000_000
# What bytes 3 to 8 can be: the top of the header's length, and the header's first character.
_SIGNATURE = (range(6), b"\0", b"\0", b"\0", b"\0", b"{")


class Entry(NamedTuple):
    dtype: NumpyDType
    shape: tuple[int, ...]
    start: int
    stop: int


class Header(NamedTuple):
    entries: dict[str, Entry]
    metadata: dict[str, Any]


def is_next(source: Source) -> bool:
    """Looks no further than the first byte that differs, so never past the end of a pickle."""
    return all(
        len(opening := source.peek(index + 1)) > index and opening[index] in allowed
        for index, allowed in enumerate(_SIGNATURE, 3)
    )


def write(arrays: Mapping[str, Array], file: IO[bytes]) -> None:
    # Widest first, so that each array is aligned for a reader that maps the file.
    keys = sorted(arrays, key=lambda key: -arrays[key].itemsize)
    header: dict[str, Any] = dict.fromkeys(arrays)
    start = 0
    for key in keys:
        array, stop = arrays[key], start + arrays[key].nbytes
        code = CODES[array.dtype]
        header[key] = {"dtype": code, "shape": array.shape, "data_offsets": (start, stop)}
        start = stop
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for key in keys:
        file.write(arrays[key].ravel().view(np.uint8).data)


def read(source: Source) -> dict[str, Array]:
    entries = read_header(source).entries
    arrays = {key: source.read_array(x.dtype, x.shape) for key, x in _in_file_order(entries)}
    return {key: arrays[key] for key in entries}


def read_header(source: Source) -> Header:
    """The header, whose entries are known to cover the data with no gap or overlap."""
    length = int.from_bytes(source.read(8), "little")
    if length > _MOST_HEADER_BYTES:
        raise damaged(f"it declares a header of {length:,} bytes")
    header = parse(source.read(length), object_pairs_hook=_without_repeats)
    metadata = (header.pop(METADATA_KEY, None) or {}) if isinstance(header, dict) else None
    if not isinstance(metadata, dict):
        raise damaged("its header or its metadata is not a JSON object")
    entries = {key: _entry(key, fields) for key, fields in header.items()}
    end = 0
    for key, entry in _in_file_order(entries):
        if entry.start != end:
            raise damaged(f"{key!r:.100} does not start where the tensor before it ends")
        end = entry.stop
    source.require(end)
    return Header(entries, metadata)


def _in_file_order(entries: Mapping[str, Entry]) -> list[tuple[str, Entry]]:
    return sorted(entries.items(), key=lambda item: (item[1].start, item[1].stop))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) != len(pairs):
        raise damaged("its header has a key twice")
    return members


def _entry(key: str, fields: Any) -> Entry:
    match fields:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [int(start), int(stop)]}:
            if code not in _DTYPES:
                raise Unreadable(f"it holds {key!r:.100} in the unknown dtype {code!r:.100}")
            if (declared := byte_count(_DTYPES[code], shape)) != stop - start:
                raise damaged(f"{key!r:.100} declares {declared:,} bytes, and its offsets differ")
            return Entry(_DTYPES[code], tuple(shape), start, stop)
    raise damaged(f"{key!r:.100} needs a dtype, a shape and two offsets")

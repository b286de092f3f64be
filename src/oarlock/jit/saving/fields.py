"""Taking JSON apart without trusting it. The limits on a saved program are here."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from oarlock.foundation import dtypes
from oarlock.foundation.dtypes import NumpyDType
from oarlock.serialization import json_text

T = TypeVar("T")

MOST_JSON_BYTES = 2**26
MOST_JSON_DEPTH = 256
MOST_AXES = 64
MOST_KEY_PARTS = 64
MOST_GUARDS = 1024
LARGEST_INTEGER = 2**64
# Of the product of a shape's symbolic sizes, once it is multiplied out.
MOST_TERMS = 256

DTYPES = {dtype.name: dtype for dtype in dtypes.ANY}

_KINDS = {
    bool: "true or false",
    dict: "an object",
    int: "an integer",
    list: "a list",
    str: "a string",
}


class FormatError(ValueError):
    """Something that the format does not allow."""


def malformed(needs: str, got: object) -> FormatError:
    return FormatError(f"needs {needs}, got {reprlib.repr(got)}")


def parse(text: bytes) -> Any:
    """JSON's value. The depth is measured first, because the parser recurses on the C stack."""
    at_most(MOST_JSON_DEPTH, "levels of nesting", json_text.depth(text))
    try:
        return json.loads(text.decode())
    except ValueError as error:
        raise FormatError(f"it is cut short, or is not JSON ({error})") from None


def at_most(limit: int, what: str, count: int) -> None:
    if count > limit:
        raise malformed(f"at most {limit} {what}", int(count))


def expect(kind: type[T], what: str, data: Any) -> T:
    if type(data) is not kind:
        raise malformed(f"{_KINDS[kind]} for {what}", data)
    return data


def integer(what: str, data: Any, least: int = -LARGEST_INTEGER) -> int:
    number = expect(int, what, data)
    if not least <= number <= LARGEST_INTEGER:
        raise malformed(f"{what} from {least} to {LARGEST_INTEGER}", number)
    return number


def members(what: str, data: Any, *names: str) -> list[Any]:
    """The values of an object that has exactly these names."""
    if expect(dict, what, data).keys() != set(names):
        raise malformed(f"{what} with {', '.join(names)}", list(data))
    return [data[name] for name in names]


def tagged(tag: str, data: Any) -> Any:
    """The value in `{tag: value}`."""
    return members(f"a {tag}", data, tag)[0]


def items(what: str, data: Any, count: int) -> list[Any]:
    if len(expect(list, what, data)) != count:
        raise malformed(f"{count} item(s) in {what}", data)
    return list(data)


def numbered(what: str, data: Any, known: Sequence[T]) -> T:
    if not 0 <= expect(int, what, data) < len(known):
        raise malformed(f"{what} below {len(known)}", data)
    found: T = known[data]
    return found


def named(what: str, data: Any, known: Mapping[str, T]) -> T:
    if expect(str, what, data) not in known:
        raise malformed(f"the name of {what}", data)
    return known[data]


def dtype_named(data: Any) -> NumpyDType:
    return named("a dtype", data, DTYPES)

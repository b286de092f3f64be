"""Parsing JSON that a stranger wrote."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from oarlock.serialization.source import Unreadable

MOST_LEVELS = 256


def depth(text: bytes) -> int:
    """How deeply brackets nest outside strings."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    characters = np.frombuffer(b"".join(unescaped.split(b'"')[::2]), np.uint8)
    steps = np.zeros(256, np.int8)
    steps[list(b"[{")], steps[list(b"]}")] = 1, -1
    return int(steps[characters].cumsum(dtype="i4").max(initial=0))


def parse(text: bytes, **options: Any) -> Any:
    """JSON's value. The depth is measured first, because the parser recurses on the C stack."""
    if depth(text) > MOST_LEVELS:
        raise Unreadable(f"its JSON nests over {MOST_LEVELS} deep")
    try:
        return json.loads(text.decode("utf-8-sig"), **options)
    except Unreadable:
        raise
    except ValueError as error:
        raise Unreadable(f"its JSON is truncated or damaged ({error})") from None

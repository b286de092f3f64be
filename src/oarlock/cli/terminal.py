"""Terminal output."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console


def console(*, stderr: bool = False) -> Console:
    """A console that prints text as given: paths and names may look like rich's markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def visible(text: object) -> str:
    """`text` with escapes for what a terminal would obey or could not show, as names may hold."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter
        for letter in str(text)
    )


def say(text: str) -> None:
    """Print one line of results."""
    _print(text, sys.stdout)


def note(text: str) -> None:
    """Print one line on standard error."""
    _print(text, sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    shown = visible(text).encode(encoding, "backslashreplace").decode(encoding)
    print(shown, file=stream, flush=True)


def counted(count: int, noun: str) -> str:
    """Such as "1 picture" or "2 pictures"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[object], most: int = 5) -> str:
    """The first few of `names`, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more

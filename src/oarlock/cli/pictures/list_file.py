"""Reading a text file of paths and labels.

The separator, the column of paths and the folder that they start from are the ones under which
most lines name a file that exists.
"""

from __future__ import annotations

import codecs
import csv
import itertools
import os
import re
import unicodedata
from pathlib import Path

from oarlock.cli.errors import CommandError
from oarlock.cli.pictures.decoding import SUFFIXES, is_picture_name
from oarlock.cli.pictures.folders import Listing

_SPACES = " "
_SEPARATORS = ("\t", ",", ";", "|", _SPACES)
_LABEL_HEADINGS = ("label", "labels", "class", "category")
_LINES_TO_TRY = 200
# A path may hold spaces, so it ends at its suffix.
_PATH_FIRST = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, SUFFIXES))}))\s+(.+)", re.IGNORECASE)
_NUMBERS = re.compile(r"[-+\d.]+(\s+[-+\d.]+)+")


def read_list(source: Path) -> Listing:
    """The pictures that `source` names. They need not all exist."""
    lines = _lines(source)
    separator, column, base = _best_reading(source, [line for _, line in lines[:_LINES_TO_TRY]])
    listing = Listing()
    heading: list[str] = []
    labels: dict[Path, tuple[str, int]] = {}
    for number, line in lines:
        cells = _cells(line, separator)
        name = cells[column] if column < len(cells) else ""
        path = _located(base, name)
        exists = os.path.isfile(path)
        # A label may start with `#`, so a line that names a picture needs a space after it too.
        is_comment = line.startswith("#") and (not exists or _is_remark(cells[0], column))
        if not any(cells) or is_comment:
            continue
        try:
            if exists or is_picture_name(name):
                label = _label(cells, column, heading, separator)
            elif labels or any(map(is_picture_name, re.split(r"[\s,;|\"]", line))):
                raise ValueError("needs a picture's path and a label, as the other lines have")
            else:
                heading = cells
                continue
            earlier, earlier_number = labels.setdefault(path, (label, number))
            if earlier != label:
                raise ValueError(f"line {earlier_number} gave this picture the label {earlier!r}")
        except ValueError as error:
            raise CommandError(f"{source}, line {number}: {error}; it says {line!r:.200}") from None
        listing.add(path, label)
    first_lines = dict(reversed(labels.values()))
    for label, number in first_lines.items():
        if column and label.startswith("#") and label[1:] in first_lines:
            doubt = f"{label!r} may be a label or a comment; put a space after a comment's `#`"
            raise CommandError(f"{source}, line {number}: {doubt}")
    return listing


def _is_remark(first_cell: str, path_column: int) -> bool:
    return path_column > 0 and first_cell[1:2].isspace()


def _lines(source: Path) -> list[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    try:
        data = source.read_bytes()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise CommandError(f"cannot read {source}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        needs = "needs a folder, or a list of pictures saved as UTF-8 text"
        raise CommandError(f"{source}, line {number}: {needs}") from None
    lines = enumerate(re.split(r"\r\n|\r|\n", text), 1)
    return [(number, line.strip(" ")) for number, line in lines if line.strip()]


def _best_reading(source: Path, lines: list[str]) -> tuple[str, int, Path]:
    most, best = 0, None
    for base, separator in itertools.product((source.parent, Path.cwd()), _SEPARATORS):
        rows = [_cells(line, separator) for line in lines]
        for column, names in enumerate(itertools.zip_longest(*rows, fillvalue="")):
            found = sum(os.path.isfile(_located(base, name)) for name in names)
            if found > most:
                most, best = found, (separator, column, base)
    if best is None:
        last = f"; one says {lines[-1]!r:.200}" if lines else ""
        raise CommandError(
            f"{source}: needs a picture's path and a label on each line, but no line names a file "
            f"in {source.parent} or in the current folder{last}"
        )
    return best


def _cells(line: str, separator: str) -> list[str]:
    if separator == _SPACES and line[0] != '"' and (match := _PATH_FIRST.fullmatch(line.strip())):
        return [match[1], match[2].strip('"')]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _located(base: Path, name: str) -> Path:
    plain = name.replace("\\", "/")
    spellings = (plain, unicodedata.normalize("NFC", plain), unicodedata.normalize("NFD", plain))
    return next((base / x for x in spellings if os.path.isfile(base / x)), base / plain)


def _label(cells: list[str], path_column: int, heading: list[str], separator: str) -> str:
    named = [at for at, title in enumerate(heading) if title.lower() in _LABEL_HEADINGS]
    others = [cell for at, cell in enumerate(cells) if at != path_column and cell]
    if len(named) == 1 and named != [path_column] and len(heading) > 2:
        if any(cells[len(heading) :]):
            raise ValueError("has more columns than the header")
        others = [cell for cell in cells[named[0] : named[0] + 1] if cell]
    if not others:
        raise ValueError("needs a label beside the path")
    if len(others) > 1 or (separator == _SPACES and _NUMBERS.fullmatch(others[0])):
        raise ValueError("needs one label, or a header that calls one column `label`")
    if separator == _SPACES and len(heading) > 2 and len(named) == 1 and " " in others[0]:
        raise ValueError("needs tabs, commas or semicolons between more than two columns")
    return others[0]

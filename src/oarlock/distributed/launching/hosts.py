"""Lists of hosts, and how many ranks each one runs."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from oarlock.foundation.errors import invalid

# A name cannot start with a dash, or hold anything that a remote shell would interpret.
_ENTRY = re.compile(r"(\w[\w.@-]*)(?:(?:\s*:\s*|\s+slots\s*=\s*|\s+)0*([1-9]\d{0,5}))?", re.ASCII)
_FORMS = "hosts as NAME, NAME:RANKS or NAME slots=RANKS"


class Host(NamedTuple):
    name: str
    ranks: int | None


def parse_list(text: str) -> list[Host]:
    """Such as `a,b` or `a:2,b:4`."""
    return _parse(("", entry) for entry in text.split(","))


def read_file(path: Path) -> list[Host]:
    """A host on each line. `#` starts a comment."""
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    lines = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").splitlines()
    return _parse(
        (f" in line {number} of {path}", line.partition("#")[0].replace("\xa0", " "))
        for number, line in enumerate(lines, 1)
    )


def spread(hosts: list[Host], total: int | None) -> dict[str, int]:
    """The ranks on each host: as listed, or else `total` shared evenly, or else one each."""
    counts = [host.ranks for host in hosts]
    if total is not None and not any(counts):
        counts = [(total + index) // len(hosts) for index in reversed(range(len(hosts)))]
    else:
        counts = [count or 1 for count in counts]
    ranks: dict[str, int] = {}
    for host, count in zip(hosts, counts, strict=True):
        if count:
            ranks[host.name] = ranks.get(host.name, 0) + count
    if total not in (None, sum(ranks.values())):
        raise invalid("launch", f"the {sum(ranks.values())} ranks that the hosts list", total)
    return ranks


def _parse(entries: Iterable[tuple[str, str]]) -> list[Host]:
    hosts = []
    for place, entry in entries:
        if match := _ENTRY.fullmatch(entry.strip()):
            hosts.append(Host(match[1], int(match[2]) if match[2] else None))
        elif entry.strip():
            raise invalid("launch", _FORMS, f"{entry.strip()!r}{place}")
    if not hosts:
        raise invalid("launch", _FORMS, "none")
    return hosts

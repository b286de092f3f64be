"""All that an unfinished run needs to go on, kept in one file that is replaced atomically."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

from oarlock.cli import run_directory
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures.framing import Framing
from oarlock.cli.pictures.settings import Settings
from oarlock.foundation.release import VERSION
from oarlock.serialization import load, save

_FORMAT = "oarlock-resume"
_VERSION = 1


@dataclasses.dataclass
class State:
    """No generator is stored: each draw follows from the seed, the epoch and the picture."""

    settings: Settings
    framing: Framing
    model: dict[str, Any]
    # The catalogue's.
    fingerprint: str = ""
    # What else decides the last bits of a result.
    machine: str = ""
    weights: dict[str, Any] = dataclasses.field(default_factory=dict)
    optimizer: dict[str, Any] = dataclasses.field(default_factory=dict)
    # The loss and the accuracy of each step so far.
    steps: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    epochs: list[dict[str, float]] = dataclasses.field(default_factory=list)
    # Of the latest validation: a row for each true class, and a column for each predicted one.
    confusion: list[list[int]] | None = None


def write(directory: Path, state: State) -> None:
    header = {"format": _FORMAT, "version": _VERSION, "written_by": VERSION}
    plain = {"settings": vars(state.settings), "framing": vars(state.framing)}
    with run_directory.saving(directory):
        save({**header, **vars(state), **plain}, directory / run_directory.STATE)


def read(directory: Path) -> State | None:
    """None if nothing was saved."""
    if not (path := directory / run_directory.STATE).is_file():
        return None
    try:
        fields = load(path)
        run_directory.check_format(path, fields, _FORMAT, _VERSION)
        del fields["format"], fields["version"], fields["written_by"]
        settings, framing = Settings(**fields.pop("settings")), Framing(**fields.pop("framing"))
        return State(settings, framing, **fields)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise CommandError(f"cannot resume from {path}: {error}") from None

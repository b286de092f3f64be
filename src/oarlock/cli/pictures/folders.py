"""Finding pictures and their classes in folders."""

from __future__ import annotations

import dataclasses
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from oarlock.cli import run_directory
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures.decoding import is_picture_name
from oarlock.cli.terminal import some

_VALIDATION_NAMES = ("val", "valid", "validation")
_TEST_NAMES = ("test", "testing")
_TRAINING_NAMES = ("train", "training")
# What archivers, file managers and Synology's servers leave among pictures.
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


@dataclasses.dataclass
class Listing:
    """Pictures with their class names, and what was passed over on the way."""

    labelled: list[tuple[Path, str]] = dataclasses.field(default_factory=list)
    ignored: list[Path] = dataclasses.field(default_factory=list)

    def add(self, path: Path, label: str) -> None:
        # macOS spells an accented letter as two characters, and other systems as one.
        self.labelled.append((path, unicodedata.normalize("NFC", label)))


def ready_made_split(root: Path) -> tuple[Path, Path | None, list[Path]] | None:
    """The training folder, the validation folder and all else, if `root` is divided that way."""
    children = _children(root)
    folders = [child for child in children if child.is_dir()]
    training, validation, test = (
        [folder for folder in folders if folder.name.lower() in names]
        for names in (_TRAINING_NAMES, _VALIDATION_NAMES, _TEST_NAMES)
    )
    # Among cars and buses, `train` is a class.
    if not training or not (validation or test or folders == training):
        return None
    for rivals in (training, validation):
        if len(rivals) > 1:
            raise CommandError(f"needs one folder for each part, got {some(rivals)}")
    others = [child for child in children if child not in training + validation]
    return training[0], next(iter(validation), None), others


def read_classes(root: Path) -> Listing:
    """Each folder in `root` is a class, of all the pictures under it."""
    listing = Listing()
    for child in _children(root):
        count = len(listing.labelled)
        for path in _files_under(child, (root.resolve(),)) if child.is_dir() else ():
            if is_picture_name(path.name):
                listing.add(path, child.name)
            else:
                listing.ignored.append(path)
        if len(listing.labelled) == count:
            listing.ignored.append(child)
    if not listing.labelled:
        raise CommandError(f"needs a folder of pictures for each class, and {root} has none")
    return listing


def pictures_under(folder: Path) -> list[Path]:
    return [path for path in _files_under(folder, ()) if is_picture_name(path.name)]


def _files_under(folder: Path, ancestors: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:  # A link that leads back up.
        return
    for child in _children(folder):
        yield from _files_under(child, (*ancestors, real)) if child.is_dir() else [child]


def _children(folder: Path) -> list[Path]:
    """All but hidden files, litter, and runs, whose plots are not pictures to learn from."""
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise CommandError(f"cannot read {folder}: {error.strerror}") from None
    if run_directory.RECORD in names or run_directory.STATE in names:
        return []
    return [folder / name for name in names if name[0] != "." and name.lower() not in _LITTER]

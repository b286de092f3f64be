"""The pictures of a run: found, each decoded once to check it, and split."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import folders, ranks
from oarlock.cli.pictures.decoding import Unusable, read_picture
from oarlock.cli.pictures.folders import Listing
from oarlock.cli.pictures.list_file import read_list
from oarlock.cli.pictures.ranks import note
from oarlock.cli.progress import counting
from oarlock.cli.terminal import counted, some
from oarlock.foundation import job
from oarlock.io import DataLoader

# Shrunk pictures stay in memory up to this, on each machine. The rest are decoded at each use.
_MEMORY_BYTES = 2**31
_PICTURES_AT_ONCE = 16


@dataclasses.dataclass
class Sample:
    path: Path
    label: str
    # Of the pixels. Samples are ordered and split by it, so names and listing order decide nothing.
    digest: bytes
    kept: Image.Image | None

    def picture(self, side: int) -> Image.Image:
        try:
            return read_picture(self.path, side) if self.kept is None else self.kept
        except Unusable as error:
            raise CommandError(f"{self.path} could be read before, but now {error}") from None


@dataclasses.dataclass
class Catalogue:
    classes: list[str]
    training: list[Sample]
    validation: list[Sample]
    skipped: int

    def fingerprint(self) -> str:
        """Changes with any picture, label or side of the split."""
        parts = [[(x.label, x.digest) for x in part] for part in (self.training, self.validation)]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def find(data: Path, val: Path | None) -> tuple[Listing, Listing | None]:
    """The training pictures, and those for validation if they are given apart."""
    others: list[Path] = []
    if data.is_dir() and (split := folders.ready_made_split(data)):
        data, own_val, others = split
        if val and own_val:
            raise CommandError(f"needs one validation set, got --val and {own_val}")
        val = val or own_val
    training = _listing(data)
    training.ignored[:0] = others
    return training, _listing(val) if val else None


def _listing(source: Path) -> Listing:
    return folders.read_classes(source) if source.is_dir() else read_list(source)


def checked(
    training: Listing, validation: Listing | None, fraction: float, side: int, workers: int
) -> Catalogue:
    """Decode every picture, name those that cannot be used, and hold some out if none are yet."""
    parts = [training, validation or Listing()]
    if ignored := [path for part in parts for path in part.ignored]:
        note(f"ignored {len(ignored):,} that are not pictures in a class: {some(ignored)}")
    _check_names(*({label for _, label in part.labelled} for part in parts))

    listed = [entry for part in parts for entry in part.labelled]
    results = list(_decode_all(listed, side, workers))
    for (path, _), result in zip(listed, results, strict=True):
        if isinstance(result, str):
            note(f"skipped {path}: {result}")
    if skipped := sum(isinstance(result, str) for result in results):
        note(f"skipped {skipped:,} of {counted(len(listed), 'picture')}")

    count = len(training.labelled)
    train, held = (
        sorted((x for x in part if isinstance(x, Sample)), key=lambda x: (x.label, x.digest))
        for part in (results[:count], results[count:])
    )
    if lost := {label for _, label in training.labelled} - {sample.label for sample in train}:
        raise CommandError(f"no training picture can be read for {some(sorted(lost))}")
    if validation is None:
        train, held = _split(train, fraction)
    elif not held:
        raise CommandError("no validation picture can be read")
    classes = sorted({sample.label for sample in train}, key=_natural_order)
    _note_doubts(classes, train, held)
    return Catalogue(classes, train, held, skipped)


def _check_names(trained: set[str], validated: set[str]) -> None:
    if len(trained) < 2:
        raise CommandError(f"needs pictures of at least two classes, got only {some([*trained])}")
    if unknown := sorted(validated - trained):
        raise CommandError(f"the validation set has classes that training lacks: {some(unknown)}")
    for _, group in itertools.groupby(sorted(trained, key=_loosely), _loosely):
        if len(alike := sorted(group)) > 1:
            note(f"these are taken as different classes: {some([*map(repr, alike)])}")


def _loosely(label: str) -> str:
    try:
        return repr(float(label))
    except ValueError:
        return "".join(label.casefold().split())


def _natural_order(label: str) -> tuple[list[str], str]:
    """Puts 2 before 10."""
    return [x.zfill(20) if x.isdecimal() else x for x in re.split(r"(\d+)", label)], label


class _Decoder:
    """A dataset of samples, with a reason in place of each that cannot be used."""

    def __init__(self, listed: Sequence[tuple[Path, str]], side: int) -> None:
        self._listed, self._side = listed, side

    def __getitem__(self, index: int) -> Sample | str:
        path, label = self._listed[index]
        try:
            picture = read_picture(path, self._side)
        except Unusable as error:
            return str(error)
        digest = hashlib.sha256(b"%d %d " % picture.size + picture.tobytes()).digest()
        return Sample(path, label, digest, picture)


def _decode_all(
    listed: Sequence[tuple[Path, str]], side: int, workers: int
) -> Iterator[Sample | str]:
    """In order. The ranks divide the work, and all get every result."""
    indices, first = range(len(listed)), _PICTURES_AT_ONCE * job.rank()
    shares = [
        indices[start + first :][:_PICTURES_AT_ONCE]
        for start in indices[:: _PICTURES_AT_ONCE * job.size()]
    ]
    loader = DataLoader(
        _Decoder(listed, side), batch_sampler=shares, collate_fn=list, num_workers=workers
    )
    room = _MEMORY_BYTES // job.local_size()
    with counting("checking pictures", len(listed), quiet=job.rank() > 0) as advance:
        for share in loader:
            for result in itertools.chain(*ranks.gathered(share)):
                if isinstance(result, Sample) and result.kept is not None:
                    room -= 4 * result.kept.width * result.kept.height
                    if room < 0:
                        result.kept = None
                advance()
                yield result


def _split(samples: list[Sample], fraction: float) -> tuple[list[Sample], list[Sample]]:
    """That share of each class is held out. Copies of a picture stay on one side."""
    held = set()
    for label, group in itertools.groupby(samples, lambda sample: sample.label):
        digests = sorted({sample.digest for sample in group})
        count = min(max(round(fraction * len(digests)), fraction > 0), len(digests) - 1)
        held |= {(label, digest) for digest in digests[:count]}
    return (
        [sample for sample in samples if (sample.label, sample.digest) not in held],
        [sample for sample in samples if (sample.label, sample.digest) in held],
    )


def _note_doubts(classes: list[str], train: list[Sample], held: list[Sample]) -> None:
    """Say what would make the validation accuracy mislead."""
    trained = {sample.digest for sample in train}
    if seen := [sample.path for sample in held if sample.digest in trained]:
        note(f"{counted(len(seen), 'validation picture')} also in training: {some(seen)}")
    if held and (absent := set(classes) - {sample.label for sample in held}):
        note(f"no validation picture for {some(sorted(absent))}")

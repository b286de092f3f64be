"""`oarlock predict`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from oarlock import nn
from oarlock.autograd import no_grad
from oarlock.cli import models, run_directory
from oarlock.cli.device import use_device
from oarlock.cli.errors import CommandError
from oarlock.cli.handwriting import read_digit
from oarlock.cli.pictures.decoding import Unusable, read_picture
from oarlock.cli.pictures.folders import pictures_under
from oarlock.cli.pictures.framing import Framing
from oarlock.cli.terminal import counted, note, say
from oarlock.foundation.dtypes import Array
from oarlock.serialization import load
from oarlock.tensor import to_tensor

_BATCH_SIZE = 32


def main(run: Path, images: list[Path], top: int, as_json: bool, device: str = "cpu") -> None:
    """Print the likeliest classes of each picture. One that cannot be read fails only itself."""
    use_device(device)
    classifier = Classifier(run)
    paths = [path for image in images for path in _expanded(image)]
    results: list[dict[str, object]] = []
    for path, outcome in zip(paths, classifier.probabilities(paths), strict=True):
        if isinstance(outcome, Unusable):
            note(f"skipped {path}: {outcome}")
            results.append({"path": str(path), "error": str(outcome)})
            continue
        best = [
            {"label": classifier.classes[number], "confidence": float(outcome[number])}
            for number in np.argsort(-outcome, kind="stable")[:top]
        ]
        results.append({"path": str(path), **best[0], "top": best})
        if not as_json:
            say(f"{path}: " + ", ".join(f"{x['label']} {x['confidence']:.1%}" for x in best))
    if as_json:
        print(json.dumps(results, indent=2))
    if failed := sum("error" in result for result in results):
        raise CommandError(f"skipped {failed:,} of {counted(len(paths), 'picture')}")


def _expanded(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (found := pictures_under(path)):
        raise CommandError(f"there is no picture in {path}")
    return found


class Classifier:
    """The model of a finished run, with its way of preparing pictures."""

    def __init__(self, directory: Path) -> None:
        record = run_directory.read(directory)
        self._directory = directory
        self._prepare: Callable[[Path], Array]
        with run_directory.understanding(directory):
            self.classes = [str(name) for name in record["classes"]]
            if record["version"] == run_directory.PICTURES_VERSION:
                framing = Framing(**record["input"])
                self._prepare = lambda path: framing.normalized(
                    framing.centred(read_picture(path, framing.shorter_side))
                )
            else:
                self._prepare = read_digit
            self._model = models.build(record["model"])
            models.restore(self._model, load(directory / run_directory.WEIGHTS))
        self._model.eval()

    def probabilities(self, paths: Sequence[Path]) -> Iterator[Array | Unusable]:
        """For each file, the probability of every class, or what is wrong with it."""
        for start in range(0, len(paths), _BATCH_SIZE):
            inputs = [self._input(path) for path in paths[start : start + _BATCH_SIZE]]
            usable = [x for x in inputs if not isinstance(x, Unusable)]
            rows = iter(self._classify(np.stack(usable)) if usable else ())
            yield from (x if isinstance(x, Unusable) else next(rows) for x in inputs)

    def _input(self, path: Path) -> Array | Unusable:
        try:
            return self._prepare(path)
        except Unusable as error:
            return error

    def _classify(self, batch: Array) -> Array:
        with no_grad():
            rows: Array = nn.functional.softmax(self._model(to_tensor(batch))).numpy()
        if rows.shape[1] != len(self.classes) or not np.isfinite(rows).all():
            raise CommandError(f"the model in {self._directory} gives no probability per class")
        return rows

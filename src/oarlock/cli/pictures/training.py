"""`oarlock train DATA`: checks what it can at once, then starts or resumes a run."""

from __future__ import annotations

import contextlib
import math
from pathlib import Path
from typing import Any

from oarlock.backends.cpu.runtime.target import current_target
from oarlock.backends.cpu.runtime.threads import thread_count
from oarlock.cli import extras, launch, models, run_directory
from oarlock.cli.device import use_device
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import catalogue, pretrained, ranks, sitting
from oarlock.cli.pictures import state as state_file
from oarlock.cli.pictures.batches import Batches
from oarlock.cli.pictures.catalogue import Catalogue
from oarlock.cli.pictures.framing import IMAGENET_MEAN, IMAGENET_STD, Framing
from oarlock.cli.pictures.settings import Settings, as_flags
from oarlock.cli.pictures.state import State
from oarlock.cli.terminal import counted, say, some
from oarlock.foundation import job, random
from oarlock.foundation.release import VERSION
from oarlock.nn.layer import Layer

_DEFAULT_DIRECTORY = Path("runs/pictures")
_MOST_WORKERS = 8


def main(
    out: Path | None, resume: bool, workers: int | None, given: dict[str, Any], device: str = "cpu"
) -> None:
    """Train on pictures. `given` holds the settings that the command line names."""
    if job.size() > 1:
        given = {**given, "ranks": job.size()}
    state = None
    if resume:
        if out is None:
            raise CommandError("--resume needs --out, the directory of the run")
        if (out / run_directory.RECORD).exists():
            _revisit(out, given)
            return
        state = state_file.read(out)
    if state is None and "data" not in given:
        raise CommandError(f"nothing is saved in {out}; give the whole command, with the pictures")
    settings = state.settings.continued(given) if state else Settings.chosen(given)
    if settings.batch_size < 2 * settings.ranks:
        needs = f"a --batch-size of at least {2 * settings.ranks}, two pictures for each rank"
        raise CommandError(f"needs {needs}, got {settings.batch_size}")
    places = Path(settings.data), Path(settings.val) if settings.val else None
    listings = catalogue.find(*places)
    if listings[1] is not None and "val_fraction" in given:
        raise CommandError("--val-fraction has no use, as there is a validation set already")
    if out is not None and any(x and x.resolve() == out.resolve() for x in places):
        # A run's directory is never searched for pictures, so this one could not be resumed.
        raise CommandError(f"--out needs a directory of its own, and {out} holds the pictures")
    if settings.ranks > job.size():
        if state is None and settings.pretrained:
            pretrained.fetch(settings.pretrained, settings.model)  # Once, and not on each rank.
        flags = as_flags(
            {"out": out, "resume": resume, "workers": workers, "device": device, **given}
        )
        launch.main(["-m", "oarlock", "train", *flags], settings.ranks, labels_first_rank=False)
        return

    use_device(device)
    with contextlib.ExitStack() as stack:
        directory = out or _DEFAULT_DIRECTORY
        if job.rank() == 0:
            if state is None:
                directory = stack.enter_context(run_directory.reserve(out, _DEFAULT_DIRECTORY))
            stack.enter_context(run_directory.locked(directory))
        if not extras.has("plot"):
            ranks.note(f"plots and TensorBoard logs are off. They need {extras.advice('plot')}")
        if state is None:
            state, model = _begin(settings, len({label for _, label in listings[0].labelled}))
        else:
            state.settings, model = settings, _restore(state, directory)
        workers = min(thread_count(), _MOST_WORKERS) if workers is None else workers
        side = state.framing.shorter_side
        pictures = catalogue.checked(*listings, settings.val_fraction, side, workers)
        _admit(state, pictures)
        batches = Batches(pictures, settings, state.framing, workers)
        _announce(state, pictures, batches)
        directory = ranks.gathered(directory)[0]
        sitting.train(model, state, batches, pictures.classes, directory)
        if job.rank() == 0:
            _finish(directory, model, state, pictures)


def _begin(settings: Settings, classes: int) -> tuple[State, Layer]:
    weights = pretrained.fetch(settings.pretrained, settings.model) if settings.pretrained else None
    description = models.describe(settings.model, classes)
    random.seed(settings.seed)
    model = models.build(description)
    if weights is not None:
        weights.load_into(model, settings.model)
    scaling = (weights.mean, weights.std) if weights else (IMAGENET_MEAN, IMAGENET_STD)
    shorter_side = math.ceil(settings.size * 4 / 3)
    try:
        framing = Framing(models.layout(settings.model), settings.size, shorter_side, *scaling)
    except ValueError as error:
        raise CommandError(f"{settings.pretrained} is not for RGB pictures: {error}") from None
    return State(settings, framing, description), model


def _restore(state: State, directory: Path) -> Layer:
    try:
        model = models.build(state.model)
        models.restore(model, state.weights)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CommandError(f"cannot resume from {directory}: {error}") from None
    return model


def _admit(state: State, pictures: Catalogue) -> None:
    """Tie a new run to these pictures and this machine, or check that a resumed one still is."""
    if len(pictures.training) < (least := 2 * job.size()):
        raise CommandError(f"needs {least} training pictures, got {len(pictures.training)}")
    fingerprint = pictures.fingerprint()
    if state.fingerprint not in ("", fingerprint):
        raise CommandError(
            f"the pictures or labels in {state.settings.data} are not those that the run began "
            "with; put them back, or start a new run"
        )
    machine = f"Oarlock {VERSION}, {counted(thread_count(), 'thread')} of {current_target().cpu}"
    if state.machine not in ("", machine):
        ranks.note(f"the run began on {state.machine}; on {machine} its rounding may differ")
    state.fingerprint, state.machine = fingerprint, machine


def _announce(state: State, pictures: Catalogue, batches: Batches) -> None:
    if job.rank() > 0:
        return
    start = f"from {state.settings.pretrained or 'random weights'}"
    say(
        f"training {state.settings.model} {start} on {counted(len(pictures.training), 'picture')}, "
        f"with {len(pictures.validation):,} held out"
    )
    say(f"{len(pictures.classes):,} classes: {some(pictures.classes, 12)}")
    if state.steps:
        say(f"resuming after step {len(state.steps)} of {batches.in_all}")


def _finish(directory: Path, model: Layer, state: State, pictures: Catalogue) -> None:
    record = {
        "model": state.model,
        "input": vars(state.framing),
        "classes": pictures.classes,
        "training": vars(state.settings),
        "pictures": {
            "training": len(pictures.training),
            "validation": len(pictures.validation),
            "skipped": pictures.skipped,
        },
        "metrics": {**state.epochs[-1], "epochs": state.epochs, "confusion": state.confusion},
    }
    run_directory.write(directory, model.state_dict(), record, run_directory.PICTURES_VERSION)
    (directory / run_directory.STATE).unlink()
    _conclude(directory, record)


def _revisit(directory: Path, given: dict[str, Any]) -> None:
    """A finished run has nothing left to do but the plots, if it was trained without them."""
    record = run_directory.read(directory)
    if record["version"] != run_directory.PICTURES_VERSION:
        raise CommandError(f"--resume is for runs on pictures, and {directory} is on the digits")
    if job.rank() > 0:
        return
    with run_directory.understanding(directory), run_directory.locked(directory):
        Settings(**record["training"]).continued(given)
        (directory / run_directory.STATE).unlink(missing_ok=True)
        if extras.has("plot"):
            from oarlock.cli.pictures import plots

            metrics = record["metrics"]
            plots.draw(directory, record["classes"], metrics["epochs"], metrics["confusion"])
        say("the run had already finished")
        _conclude(directory, record)


def _conclude(directory: Path, record: dict[str, Any]) -> None:
    if skipped := record["pictures"]["skipped"]:
        say(f"{counted(skipped, 'picture')} skipped")
    if "val_accuracy" in record["metrics"]:
        say(f"validation accuracy {record['metrics']['val_accuracy']:.4f}")
    say(f"saved {directory / run_directory.WEIGHTS}")

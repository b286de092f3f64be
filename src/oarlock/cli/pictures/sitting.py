"""Training from a state until the run ends or is stopped, with saves on the way."""

from __future__ import annotations

import contextlib
import shlex
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from oarlock.cli import extras
from oarlock.cli.errors import CommandError
from oarlock.cli.pictures import ranks
from oarlock.cli.pictures import state as state_file
from oarlock.cli.pictures.batches import Batches
from oarlock.cli.pictures.fitting import Fitter
from oarlock.cli.pictures.state import State
from oarlock.cli.progress import timed_progress
from oarlock.foundation import job
from oarlock.nn.layer import Layer

_SECONDS_BETWEEN_SAVES = 60
_INTERRUPTED = 128 + signal.SIGINT


def train(
    model: Layer, state: State, batches: Batches, classes: Sequence[str], directory: Path
) -> None:
    """Take the steps that are left. Only the first rank writes to `directory`."""
    fitter, leads = Fitter(model, state, batches, len(classes)), job.rank() == 0
    with contextlib.ExitStack() as stack:
        remaining = iter(batches.training(len(state.steps)))
        wants_to_stop = stack.enter_context(_deferring_signals())
        report: Callable[[State], None] = _nothing
        if leads:
            state_file.write(directory, fitter.snapshot())
            report = stack.enter_context(_reporting(directory, classes, batches.per_epoch))
        report(state)
        show = stack.enter_context(timed_progress(len(state.steps), batches.in_all, not leads))
        saved_at = time.monotonic()
        for images, labels in remaining:
            fitter.step(images, labels)
            if ends_epoch := len(state.steps) % batches.per_epoch == 0:
                fitter.end_epoch()
            # All stop after the same step, or one would wait for another's gradients.
            stops = any(ranks.gathered(wants_to_stop())) and len(state.steps) < batches.in_all
            is_due = time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES
            if leads and (ends_epoch or stops or is_due):
                state_file.write(directory, fitter.snapshot())
                saved_at = time.monotonic()
            report(state)
            show(_status(state, batches.per_epoch), ends_epoch)
            if stops:
                ranks.gathered("saved")
                if not leads:
                    raise SystemExit(_INTERRUPTED)
                again = shlex.join(["oarlock", "train", "--resume", f"--out={directory}"])
                message = f"interrupted after step {len(state.steps)}; to go on: {again}"
                raise CommandError(message, _INTERRUPTED)


def _status(state: State, per_epoch: int) -> str:
    finished, step = divmod(len(state.steps), per_epoch)
    if step:
        loss = sum(loss for loss, _ in state.steps[-step:]) / step
        where = f"epoch {finished + 1}/{state.settings.epochs}  step {step}/{per_epoch}"
        return f"{where}  loss {loss:.4f}"
    results = (f"{name.replace('_', ' ')} {x:.4f}" for name, x in state.epochs[-1].items())
    return "  ".join([f"epoch {finished}/{state.settings.epochs}", *results])


def _nothing(state: State) -> None:
    pass


@contextlib.contextmanager
def _reporting(
    directory: Path, classes: Sequence[str], per_epoch: int
) -> Iterator[Callable[[State], None]]:
    if not extras.has("plot"):
        yield _nothing
        return
    from oarlock.cli.pictures.reports import Reports

    with contextlib.closing(Reports(directory, classes, per_epoch)) as reports:
        yield reports.update


@contextlib.contextmanager
def _deferring_signals() -> Iterator[Callable[[], bool]]:
    """A function that tells whether Ctrl-C or SIGTERM has come. A second one is not deferred."""
    received: list[int] = []

    def receive(number: int, frame: object) -> None:
        # A launcher passes on a signal that a rank may have had already, and does its own killing.
        if received and job.size() == 1:
            raise KeyboardInterrupt
        received.append(number)

    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if is_main else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, receive))
        yield lambda: bool(received)

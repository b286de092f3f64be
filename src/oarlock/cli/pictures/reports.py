"""What a run leaves to look at: TensorBoard logs and plots. They need the `plot` extra."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from oarlock.cli import run_directory
from oarlock.cli.pictures import plots
from oarlock.cli.pictures.fitting import learning_rate
from oarlock.cli.pictures.state import State

_LOGS = "tensorboard"
_LOG_SUFFIX = ".oarlock"


class Reports:
    """Brings a run's logs and plots up to its state."""

    def __init__(self, directory: Path, classes: Sequence[str], steps_per_epoch: int) -> None:
        self._directory, self._classes, self._per_epoch = directory, classes, steps_per_epoch
        self._steps = self._epochs = 0
        logs = (directory / _LOGS).absolute()
        with run_directory.saving(directory):
            logs.mkdir(exist_ok=True)
            # A killed run has logged steps that it will take again, so the log is written anew.
            for old in logs.glob(f"events.out.tfevents.*{_LOG_SUFFIX}"):
                old.unlink()
            self._writer = EventsWriter(str(logs / "events"), _LOG_SUFFIX)

    def update(self, state: State) -> None:
        settings = state.settings
        with run_directory.saving(self._directory):
            for step, (loss, _) in enumerate(state.steps[self._steps :], self._steps):
                rate = learning_rate(settings.lr, step, settings.epochs * self._per_epoch)
                self._log("step", step + 1, {"loss": loss, "learning_rate": rate})
            for epoch, results in enumerate(state.epochs[self._epochs :], self._epochs + 1):
                self._log("epoch", epoch, results)
            self._writer.flush()
        if len(state.epochs) > self._epochs:
            plots.draw(self._directory, self._classes, state.epochs, state.confusion)
        self._steps, self._epochs = len(state.steps), len(state.epochs)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # `update` has flushed, or said why it could not.
            self._writer.close()

    def _log(self, group: str, number: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            summary = scalar(f"{group}/{name}", value)
            self._writer.write_event(Event(wall_time=time.time(), step=number, summary=summary))

"""Callbacks that send the loss and the metrics to another program's charts."""

from __future__ import annotations

import contextlib
from typing import Any

from oarlock.hapi import ranks
from oarlock.hapi.callbacks.base import Callback, Logs, first_number
from oarlock.utils import try_import


class _Charting(Callback):
    """Reports `train/NAME` by step and `eval/NAME` by epoch, from the first rank."""

    def __init__(self) -> None:
        super().__init__()
        self.epoch = self.train_step = 0
        self._is_fitting = False

    def _send(self, numbers: dict[str, float], clock: str, time: int) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def _report(self, phase: str, logs: Logs | None, clock: str, time: int) -> None:
        numbers = {}
        for name in self.params["metrics"]:
            with contextlib.suppress(KeyError, TypeError, ValueError):  # Not every one is a number.
                numbers[f"{phase}/{name}"] = first_number((logs or {})[name])
        if ranks.is_first():
            self._send(numbers, clock, time)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.train_step, self._is_fitting = 0, True

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        self.train_step += 1
        self._report("train", logs, "train/step", self.train_step)

    def on_eval_end(self, logs: Logs | None = None) -> None:
        self._report("eval", logs, "epoch", self.epoch)
        if not self._is_fitting:
            self._close()

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._is_fitting = False
        self._close()


class VisualDL(_Charting):
    """Writes the loss and the metrics into `log_dir`. It needs the package `visualdl`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _send(self, numbers: dict[str, float], clock: str, time: int) -> None:
        if self.writer is None:
            self.writer = try_import("visualdl").LogWriter(self.log_dir)
        for tag, value in numbers.items():
            self.writer.add_scalar(tag=tag, step=time, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


class WandbCallback(_Charting):
    """Logs to the current Weights & Biases run, or to a new one made from the options."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb: Any = try_import("wandb")
        self.wandb_args = dict(
            kwargs, project=project, entity=entity, name=name, dir=dir, mode=mode, job_type=job_type
        )
        self._run: Any = None
        self._open()

    @property
    def run(self) -> Any:
        """The run, on the first rank."""
        self._open()
        return self._run

    def _open(self) -> None:
        if self._run is None and ranks.is_first():
            self._run = self.wandb.run or self.wandb.init(**self.wandb_args)
            for phase, clock in (("train", "train/step"), ("eval", "epoch")):
                self._run.define_metric(clock)
                self._run.define_metric(f"{phase}/*", step_metric=clock)

    def _send(self, numbers: dict[str, float], clock: str, time: int) -> None:
        self.run.log({clock: time, **numbers})

    def _close(self) -> None:
        if self._run is not None:
            self._run.finish()
            self._run = None

"""Callbacks that save, stop or slow down the training."""

from __future__ import annotations

import math
import os
import warnings

from oarlock.foundation.errors import invalid
from oarlock.hapi import ranks
from oarlock.hapi.callbacks.base import Callback, Logs, first_number
from oarlock.optimizer import lr


class ModelCheckpoint(Callback):
    """Saves the model as `save_dir/EPOCH` every `save_freq` epochs, then as `save_dir/final`."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        if save_freq < 1:
            raise invalid("ModelCheckpoint", "a positive save_freq", save_freq)
        self.save_freq = save_freq
        self.save_dir = save_dir

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.save_dir and epoch % self.save_freq == 0:
            self.model.save(os.path.join(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.save_dir:
            self.model.save(os.path.join(self.save_dir, "final"))


class LRScheduler(Callback):
    """Steps the optimizer's schedule, if it has one, after each batch or each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise invalid("LRScheduler", "one of by_step and by_epoch", "both")
        self.by_step = by_step
        self.by_epoch = by_epoch

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        if self.by_step and (schedule := _schedule_of(self)) is not None:
            schedule.step()

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self.by_epoch and (schedule := _schedule_of(self)) is not None:
            schedule.step()


def _schedule_of(callback: Callback) -> lr.LRScheduler | None:
    rate = getattr(callback.model._optimizer, "_learning_rate", None)
    return rate if isinstance(rate, lr.LRScheduler) else None


class _Watching(Callback):
    """Follows one result of the evaluations. In mode "auto", only an accuracy should rise."""

    def __init__(
        self, monitor: str, mode: str, min_delta: float, patience: int, verbose: int
    ) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"{type(self).__name__}: takes mode {mode!r} for 'auto'", stacklevel=3)
        self._sign = 1 if mode == "max" or (mode != "min" and "acc" in monitor) else -1
        self.monitor = monitor
        self.min_delta = min_delta
        self.patience = patience
        self.verbose = verbose

    def _read(self, logs: Logs | None) -> float | None:
        if logs is None or self.monitor not in logs:
            problem = (
                f"cannot watch {self.monitor!r}, which is none of {self.params.get('metrics')}"
            )
            warnings.warn(f"{type(self).__name__}: {problem}", stacklevel=1)
            return None
        return first_number(logs[self.monitor])

    def _is_better(self, value: float, best: float) -> bool:
        return self._sign * value - self.min_delta > self._sign * best

    def _say(self, text: str) -> None:
        if self.verbose and ranks.is_first():
            print(f"{type(self).__name__}: {text}")


class EarlyStopping(_Watching):
    """Stops `fit` once `patience` evaluations in a row have not improved `monitor` by `min_delta`.

    So a patience of 0 stops at the first evaluation. If `fit` has a `save_dir`, the best model is
    kept there as `best_model`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, abs(min_delta), patience, verbose)
        self.baseline = baseline
        self.save_best_model = save_best_model
        self.save_dir: str | None = None
        self._forget()

    def _forget(self) -> None:
        self.wait_epoch = self.stopped_epoch = 0
        self.best_value = -self._sign * math.inf if self.baseline is None else self.baseline

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._forget()

    def on_eval_end(self, logs: Logs | None = None) -> None:
        if (value := self._read(logs)) is None:
            return
        self.stopped_epoch += 1
        self.wait_epoch += 1
        if self._is_better(value, self.best_value):
            self.best_value, self.wait_epoch = value, 0
            if self.save_best_model and self.save_dir:
                self.model.save(os.path.join(self.save_dir, "best_model"))
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            self._say(f"stopping, with a best {self.monitor} of {self.best_value:.4g}")


class ReduceLROnPlateau(_Watching):
    """Multiplies a constant rate by `factor` once `patience` evaluations bring no improvement.

    It then rests for `cooldown` evaluations. The rate stays at or above `min_lr`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, patience, verbose)
        if factor >= 1:
            raise invalid("ReduceLROnPlateau", "a factor below 1", factor)
        self.factor = factor
        self.cooldown = cooldown
        self.min_lr = min_lr
        self._forget()

    def _forget(self) -> None:
        self.wait = self.cooldown_counter = 0
        self.best = -self._sign * math.inf

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._forget()

    def in_cooldown(self) -> bool:
        """Whether it is resting after a reduction."""
        return self.cooldown_counter > 0

    def on_eval_end(self, logs: Logs | None = None) -> None:
        if (value := self._read(logs)) is None:
            return
        if (optimizer := self.model._optimizer) is None or _schedule_of(self) is not None:
            warnings.warn("ReduceLROnPlateau: has no constant rate to reduce", stacklevel=1)
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._is_better(value, self.best):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
                optimizer.set_lr(max(optimizer.get_lr() * self.factor, self.min_lr))
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._say(f"the rate is now {optimizer.get_lr():.4g}")

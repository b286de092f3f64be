"""The schedule that follows a metric."""

from __future__ import annotations

from numbers import Real

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import wrong_type
from oarlock.optimizer.schedules.base import LRScheduler, require


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` steps without a better metric.

    Better means by more than `threshold`, a share of the best so far ("rel") or an amount ("abs").
    The `cooldown` steps after a reduction do not count, and none smaller than `epsilon` is made.
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 0.0001,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        require(self, self.mode in ("min", "max"), "'min' or 'max' for mode", repr(mode))
        is_known = self.threshold_mode in ("rel", "abs")
        require(self, is_known, "'rel' or 'abs' for threshold_mode", repr(threshold_mode))
        require(self, factor < 1, "a factor below 1", factor)
        self.factor = factor
        self.patience = patience
        self.threshold = threshold
        self.cooldown = cooldown
        self.min_lr = min_lr
        self.epsilon = epsilon
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0
        self._begin(learning_rate, 0, verbose)

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def step(self, metrics: float | Tensor | Array, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take in the latest value of the metric."""
        if isinstance(metrics, Tensor | np.ndarray):
            require(self, metrics.size == 1, "one number as the metric", list(metrics.shape))
            metrics = float(metrics.item())
        elif not isinstance(metrics, Real):
            raise wrong_type("ReduceOnPlateau", "a number as the metric", type(metrics).__name__)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
        elif self.best is None or self._is_better(float(metrics), self.best):
            self.best, self.num_bad_epochs = float(metrics), 0
        elif self.num_bad_epochs < self.patience:
            self.num_bad_epochs += 1
        else:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            reduced = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - reduced > self.epsilon:
                self.last_lr = reduced
                self._announce()

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (abs(best) if self.threshold_mode == "rel" else 1)
        if np.isinf(best):
            margin = 0
        return current < best - margin if self.mode == "min" else current > best + margin

"""Schedules that begin by rising."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from oarlock.foundation.errors import wrong_type
from oarlock.optimizer.schedules.base import LRScheduler, positive_count, require


class LinearWarmup(LRScheduler):
    """Rises from `start_lr` to `end_lr`, then gives `learning_rate`: a number or a schedule."""

    _INNER_KEY = "LinearWarmup_LR"

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not isinstance(learning_rate, Real | LRScheduler):
            raise wrong_type("LinearWarmup", "a number or an LRScheduler", repr(learning_rate))
        require(self, end_lr > start_lr, f"an end_lr above start_lr, {start_lr}", end_lr)
        self.learning_rate: float | LRScheduler = learning_rate
        self.warmup_steps = positive_count(self, "warmup_steps", warmup_steps)
        self.start_lr = start_lr
        self.end_lr = end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            rise = self.end_lr - self.start_lr
            return self.start_lr + rise * self.last_epoch / self.warmup_steps
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state[self._INNER_KEY] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            self.state_keys()
            self._require_keys(state_dict, [*self.keys, self._INNER_KEY])
            self.learning_rate.set_state_dict(state_dict[self._INNER_KEY])
        super().set_state_dict(state_dict)


class LinearLR(LRScheduler):
    """A factor on the rate that goes from `start_factor` to `end_factor` over `total_steps`."""

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, 0 < start_factor <= 1, "a start_factor in (0, 1]", start_factor)
        require(self, 0 <= end_factor <= 1, "an end_factor in [0, 1]", end_factor)
        require(self, total_steps > 0, "a positive total_steps", total_steps)
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_steps = total_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        share = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * share)


class NoamDecay(LRScheduler):
    """Rises linearly for `warmup_steps`, then is `learning_rate / sqrt(d_model * epoch)`."""

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, d_model > 0, "a positive d_model", d_model)
        require(self, warmup_steps > 0, "a positive warmup_steps", warmup_steps)
        self.d_model = d_model
        self.warmup_steps = warmup_steps
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rise = min(self.last_epoch / self.warmup_steps, 1)
        return (
            self.base_lr * rise / math.sqrt(self.d_model * max(self.last_epoch, self.warmup_steps))
        )

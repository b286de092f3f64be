"""Schedules that go down and up again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

from oarlock.optimizer.schedules.base import LRScheduler, positive_count, require


def _along_cosine(start: float, end: float, share: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * share)) / 2


def _along_line(start: float, end: float, share: float) -> float:
    return start + (end - start) * share


class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine down to `eta_min`, which it reaches at epoch `T_max`."""

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max = positive_count(self, "T_max", T_max)
        self.eta_min = float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2

    def _get_closed_form_lr(self) -> float:
        return self.eta_min + (self.base_lr - self.eta_min) * self._height(self.last_epoch)

    def get_lr(self) -> float:
        # Relative to the last rate, as in Paddle, so a rate that was loaded or set carries on.
        if self.last_epoch == 0:
            return self.base_lr
        height, previous = self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if previous == 0:
            return self.last_lr + (self.base_lr - self.eta_min) * height
        return self.eta_min + (self.last_lr - self.eta_min) * height / previous


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosines down to `eta_min`. The first lasts `T_0` epochs, each next `T_mult` times that."""

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0 = positive_count(self, "T_0", T_0)
        self.T_mult = positive_count(self, "T_mult", T_mult)
        self.eta_min = eta_min
        self._fraction: float = 0
        super().__init__(learning_rate, last_epoch, verbose)

    def _locate(self, epoch: float) -> None:
        """Set `T_i`, the length of the cosine that holds `epoch`, and `T_cur`, the place in it."""
        self.T_i = self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)

    def step(self, epoch: float | None = None) -> None:
        """Move to the next epoch, or to `epoch`, which may have a fraction."""
        if epoch is None:
            epoch = 0 if self.last_epoch < 0 else self.last_epoch + 1 + self._fraction
        require(self, 0 <= epoch < math.inf, "an epoch that is not negative", epoch)
        self._locate(epoch)
        self.last_epoch = math.floor(epoch)
        self._fraction = epoch - self.last_epoch
        self.last_lr = self.get_lr()
        self._announce()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().set_state_dict(state_dict)
        self._fraction = 0
        self._locate(self.last_epoch)


class OneCycleLR(LRScheduler):
    """Rises to `max_learning_rate` over `phase_pct` of the steps, then falls to the end rate.

    It starts at the maximum over `divide_factor`. With `three_phase` it first falls back to that
    start as quickly as it rose.
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, end_learning_rate >= 0, "an end rate that is not negative", end_learning_rate)
        require(self, divide_factor > 0, "a positive divide_factor", divide_factor)
        require(self, 0 <= phase_pct <= 1, "a phase_pct in [0, 1]", phase_pct)
        require(self, not three_phase or phase_pct < 0.5, "a phase_pct below 0.5", phase_pct)
        is_known = anneal_strategy in ("cos", "linear")
        require(self, is_known, "'cos' or 'linear' for anneal_strategy", repr(anneal_strategy))
        self.total_steps = positive_count(self, "total_steps", total_steps)
        self.anneal_func = _along_cosine if anneal_strategy == "cos" else _along_line
        start, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        # The (step, rate) at which each phase begins or ends.
        self._corners = [
            (0, start),
            (peak, max_learning_rate),
            *([(2 * peak, start)] if three_phase else []),
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(start, last_epoch, verbose)

    def get_lr(self) -> float:
        now = self.last_epoch
        require(self, now <= self.total_steps, f"at most {self.total_steps} steps", now)
        phases = list(itertools.pairwise(self._corners))
        (first, start), (last, end) = next((p for p in phases if now <= p[1][0]), phases[-1])
        return self.anneal_func(start, end, (now - first) / (last - first) if last > first else 1)


class CyclicLR(LRScheduler):
    """Goes up and down in straight lines between two rates.

    The height halves each cycle with "triangular2", and shrinks by `exp_gamma` each step with
    "exp_range". A `scale_fn` of the cycle or the step, as `scale_mode` says, replaces the mode.
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, max_learning_rate >= 0, "a maximum that is not negative", max_learning_rate)
        modes = ("triangular", "triangular2", "exp_range")
        require(self, scale_fn is not None or mode in modes, f"a mode in {modes}", repr(mode))
        is_known = scale_mode in ("cycle", "iterations")
        require(self, is_known, "'cycle' or 'iterations' for scale_mode", repr(scale_mode))
        self._steps_up = self._steps_down = positive_count(self, "step_size_up", step_size_up)
        if step_size_down is not None:
            self._steps_down = positive_count(self, "step_size_down", step_size_down)
        self.max_lr = float(max_learning_rate)
        self.mode = mode
        self.gamma = exp_gamma
        self.scale_fn = scale_fn
        self.scale_mode = scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _scale(self, finished_cycles: int) -> float:
        if self.scale_fn is not None:
            is_by_cycle = self.scale_mode == "cycle"
            return self.scale_fn(finished_cycles + 1 if is_by_cycle else self.last_epoch)
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return 0.5**finished_cycles if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        length = self._steps_up + self._steps_down
        finished_cycles, place = divmod(self.last_epoch, length)
        height = min(place / self._steps_up, (length - place) / self._steps_down)
        return _along_line(self.base_lr, self.max_lr, height * self._scale(finished_cycles))

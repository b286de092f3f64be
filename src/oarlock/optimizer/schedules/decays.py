"""Schedules that fall."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Sequence

from oarlock.foundation.errors import wrong_type
from oarlock.optimizer.schedules.base import LRScheduler, positive_count, require


class StepDecay(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, gamma < 1, "a gamma below 1", gamma)
        self.step_size = positive_count(self, "step_size", step_size)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(LRScheduler):
    """Multiplies the rate by `gamma` at each of `milestones`."""

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        increasing = all(a < b for a, b in itertools.pairwise(milestones))
        require(self, increasing, "increasing milestones", milestones)
        require(self, gamma < 1, "a gamma below 1", gamma)
        self.milestones = milestones
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect_right(self.milestones, self.last_epoch)


class PiecewiseDecay(LRScheduler):
    """`values[i]` until epoch `boundaries[i]`, and the last value after the last boundary."""

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(
            self,
            0 < len(boundaries) < len(values),
            "at least one boundary, and more values than boundaries",
            f"{len(boundaries)} and {len(values)}",
        )
        self.boundaries = boundaries
        self.values = values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        pieces = zip(self.boundaries, self.values, strict=False)
        return next((value for end, value in pieces if self.last_epoch < end), self.values[-1])


class ExponentialDecay(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(self, 0 < gamma < 1, "a gamma between 0 and 1", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` over `decay_steps`. With `cycle` the span then grows by as much again."""

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        require(self, power > 0, "a positive power", power)
        self.decay_steps = positive_count(self, "decay_steps", decay_steps)
        self.end_lr = end_lr
        self.power = power
        self.cycle = cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        remaining = max(1 - self.last_epoch / (spans * self.decay_steps), 0)
        return self.end_lr + (self.base_lr - self.end_lr) * math.pow(remaining, self.power)


class LambdaDecay(LRScheduler):
    """The first rate times `lr_lambda(epoch)`."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not callable(lr_lambda):
            raise wrong_type("LambdaDecay", "a function for 'lr_lambda'", repr(lr_lambda))
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(LRScheduler):
    """Multiplies the rate by `lr_lambda(epoch)` at each epoch after the first."""

    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        if not callable(lr_lambda):
            raise wrong_type("MultiplicativeDecay", "a function for 'lr_lambda'", repr(lr_lambda))
        self.lr_lambda = lr_lambda
        # An epoch and the product of the factors up to it, so that a step costs one call.
        self._product = 0, 1.0
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch, product = self._product if self._product[0] <= self.last_epoch else (0, 1.0)
        factors = map(self.lr_lambda, range(epoch + 1, self.last_epoch + 1))
        self._product = max(self.last_epoch, 0), math.prod(factors, start=product)
        return self.base_lr * self._product[1]


class NaturalExpDecay(LRScheduler):
    """The first rate times `exp(-gamma * epoch)`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        require(self, gamma > 0, "a positive gamma", gamma)
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(LRScheduler):
    """The first rate divided by `1 + gamma * epoch`."""

    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)

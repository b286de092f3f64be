"""Learning-rate schedules. Give one to an optimizer, and call its `step()` to move it on."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, wrong_type

__all__ = [
    "CosineAnnealingDecay",
    "ExponentialDecay",
    "LRScheduler",
    "LambdaDecay",
    "LinearWarmup",
    "MultiStepDecay",
    "PiecewiseDecay",
    "PolynomialDecay",
    "StepDecay",
]


class LRScheduler:
    """The base of all schedules. A subclass defines `get_lr` from `base_lr` and `last_epoch`."""

    base_lr: float
    last_lr: float
    last_epoch: int
    verbose: bool
    keys: list[str]

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        if not isinstance(learning_rate, Real):
            raise wrong_type(
                type(self).__name__, "a number for 'learning_rate'", type(learning_rate).__name__
            )
        self.base_lr = self.last_lr = float(learning_rate)
        _require(self, self.base_lr >= 0, "a learning_rate that is not negative", learning_rate)
        self.last_epoch = last_epoch
        self.verbose = verbose
        self.step()

    def __call__(self) -> float:
        """The current rate."""
        return self.last_lr

    def get_lr(self) -> float:
        """Compute the rate for `last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def _get_closed_form_lr(self) -> float:
        # For a jump to any epoch. Paddle's name, because users' schedules override it.
        return self.get_lr()

    def step(self, epoch: int | None = None) -> None:
        """Move to the next epoch, or to `epoch`."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.last_lr = self.get_lr() if epoch is None else self._get_closed_form_lr()
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} now gives {self.last_lr}")

    def state_keys(self) -> None:
        """Set `keys`, the names of the attributes that `state_dict` holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands."""
        self.state_keys()
        state = {key: vars(self)[key] for key in self.keys if key in vars(self)}
        return {k: float(v) if isinstance(v, Tensor) else v for k, v in state.items()}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go back to what `state_dict` returned."""
        self.state_keys()
        self._require_keys(state_dict, self.keys)
        vars(self).update({key: state_dict[key] for key in self.keys})

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Another name for `set_state_dict`."""
        self.set_state_dict(state_dict)

    def _require_keys(self, state_dict: Mapping[str, Any], keys: list[str]) -> None:
        if not all(key in state_dict for key in keys):
            # A RuntimeError, as in Paddle.
            raise RuntimeError(
                f"{type(self).__name__}: needs a state with {keys}, got {list(state_dict)}"
            )


def _require(schedule: LRScheduler, holds: bool, needs: str, got: object) -> None:
    if not holds:
        raise invalid(type(schedule).__name__, needs, got)


def _count(schedule: LRScheduler, name: str, value: object) -> int:
    if not isinstance(value, Integral):
        raise wrong_type(type(schedule).__name__, f"an integer for {name!r}", repr(value))
    _require(schedule, int(value) > 0, f"a positive {name}", value)
    return int(value)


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
        _require(self, gamma < 1, "a gamma below 1", gamma)
        self.step_size = _count(self, "step_size", step_size)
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
        _require(self, increasing, "increasing milestones", milestones)
        _require(self, gamma < 1, "a gamma below 1", gamma)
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
        _require(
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
        _require(self, 0 < gamma < 1, "a gamma between 0 and 1", gamma)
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
        _require(self, power > 0, "a positive power", power)
        self.decay_steps = _count(self, "decay_steps", decay_steps)
        self.end_lr = end_lr
        self.power = power
        self.cycle = cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        remaining = max(1 - self.last_epoch / (spans * self.decay_steps), 0)
        return self.end_lr + (self.base_lr - self.end_lr) * math.pow(remaining, self.power)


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
        self.T_max = _count(self, "T_max", T_max)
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
        _require(self, end_lr > start_lr, f"an end_lr above start_lr, {start_lr}", end_lr)
        self.learning_rate: float | LRScheduler = learning_rate
        self.warmup_steps = _count(self, "warmup_steps", warmup_steps)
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

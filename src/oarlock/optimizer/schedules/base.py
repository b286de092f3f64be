"""What all learning-rate schedules share."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion, wrong_type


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
        self._begin(learning_rate, last_epoch, verbose)
        self.step()

    def _begin(self, learning_rate: float, last_epoch: int, verbose: bool) -> None:
        if not isinstance(learning_rate, Real):
            raise wrong_type(
                type(self).__name__, "a number for 'learning_rate'", type(learning_rate).__name__
            )
        self.base_lr = self.last_lr = float(learning_rate)
        require(self, self.base_lr >= 0, "a learning_rate that is not negative", learning_rate)
        self.last_epoch = last_epoch
        self.verbose = verbose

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
        self._announce()

    def _announce(self) -> None:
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


def require(schedule: LRScheduler, holds: bool, needs: str, got: object) -> None:
    """Refuse one of a schedule's arguments unless `holds`."""
    if not holds:
        raise failed_assertion(type(schedule).__name__, needs, got)


def positive_count(schedule: LRScheduler, name: str, value: object) -> int:
    """One of a schedule's arguments, as a positive int."""
    if not isinstance(value, Integral):
        raise wrong_type(type(schedule).__name__, f"an integer for {name!r}", repr(value))
    require(schedule, int(value) > 0, f"a positive {name}", value)
    return int(value)

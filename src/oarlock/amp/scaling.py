"""Loss scaling, which keeps small gradients from rounding to zero in float16."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.amp.support import may_take_effect, warn_of_no_effect
from oarlock.core.autocast import autocasting
from oarlock.core.mode import recording_as
from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor
from oarlock.core.together import changed_and_summed
from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.errors import failed_assertion, unmet_precondition, wrong_type
from oarlock.optimizer import Optimizer
from oarlock.tensor.arguments import widened

_OP = "GradScaler"
# Besides "scale", a state holds these attributes.
_SAVED = (
    "incr_ratio",
    "decr_ratio",
    "incr_every_n_steps",
    "decr_every_n_nan_or_inf",
    "incr_count",
    "decr_count",
    "use_dynamic_loss_scaling",
)
_LARGEST_SCALE = 2.0**127


def _overflowed(x: Any) -> Any:
    return ~np.isfinite(x)


class _Stage(enum.Enum):
    FINITE = enum.auto()
    OVERFLOWED = enum.auto()
    STEPPED = enum.auto()


class GradScaler:
    """Multiplies the loss, divides the gradients, and skips a step whose gradients overflowed.

    The scale grows after `incr_every_n_steps` good steps in a row, and shrinks after
    `decr_every_n_nan_or_inf` bad ones. Where mixed precision has no effect, neither has this.
    """

    _scale: float

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        self._enable = bool(enable) and may_take_effect()
        if enable and not self._enable:
            warn_of_no_effect(_OP)
        self.set_init_loss_scaling(init_loss_scaling if self._enable else 1.0)
        self.set_incr_ratio(incr_ratio)
        self.set_decr_ratio(decr_ratio)
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf
        self._use_dynamic_loss_scaling = self._enable and use_dynamic_loss_scaling
        self._incr_count = self._decr_count = 0
        # Since the last `update`.
        self._stages: dict[Optimizer, _Stage] = {}
        self._has_overflowed = False

    def scale(self, var: Tensor) -> Tensor:
        """`var` times the scale. Call `backward` on this."""
        if not isinstance(var, Tensor):
            raise wrong_type(_OP, "a Tensor to scale", type(var).__name__)
        if not self._enable:
            return var
        with autocasting(None):
            return widened(var) * self._scale

    def unscale_(self, optimizer: Optimizer) -> None:
        """Divide the optimizer's gradients by the scale, to read or clip them before `step`."""
        if not self._enable:
            return
        if optimizer in self._stages:
            raise unmet_precondition(_OP, "an update() before it unscales again", "none")
        gradients = [grad for p in optimizer._parameters() if (grad := p.grad) is not None]
        with recording_as(False), autocasting(None):
            overflows, others = changed_and_summed(np.divide, _overflowed, gradients, self._scale)
            for gradient in others:
                overwrite(_OP, gradient, (widened(gradient) / self._scale).astype(gradient.dtype))
            is_finite = not overflows and all(gradient.isfinite().all() for gradient in others)
        self._stages[optimizer] = _Stage.FINITE if is_finite else _Stage.OVERFLOWED
        self._has_overflowed |= not is_finite

    def _may_step(self, optimizer: Optimizer) -> bool:
        if not self._enable:
            return True
        if optimizer not in self._stages:
            self.unscale_(optimizer)
        stage, self._stages[optimizer] = self._stages[optimizer], _Stage.STEPPED
        if stage is _Stage.STEPPED:
            raise unmet_precondition(_OP, "an update() between two steps", "none")
        if not self._use_dynamic_loss_scaling:
            del self._stages[optimizer]
        return stage is _Stage.FINITE

    def step(self, optimizer: Optimizer) -> None:
        """Unscale the gradients, and step unless one is infinite or NaN."""
        if self._may_step(optimizer):
            optimizer.step()

    def minimize(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """`step` by way of `optimizer.minimize`, and then `update`."""
        result = optimizer.minimize(*args, **kwargs) if self._may_step(optimizer) else (None, None)
        self.update()
        return result

    def update(self) -> None:
        """Adjust the scale, once every optimizer has stepped."""
        has_overflowed, self._has_overflowed = self._has_overflowed, False
        self._stages.clear()
        if not self._use_dynamic_loss_scaling:
            return
        self._incr_count = 0 if has_overflowed else self._incr_count + 1
        self._decr_count = self._decr_count + 1 if has_overflowed else 0
        if has_overflowed and self._decr_count >= self._decr_every_n_nan_or_inf:
            self._scale, self._decr_count = self._scale * self._decr_ratio, 0
        elif not has_overflowed and self._incr_count >= self._incr_every_n_steps:
            self._scale, self._incr_count = min(self._scale * self._incr_ratio, _LARGEST_SCALE), 0

    def state_dict(self) -> dict[str, Any]:
        """The scale, the options and the counts. Empty if the scaler has no effect."""
        if not self._enable:
            return {}
        options = {key: getattr(self, f"_{key}") for key in _SAVED}
        return {"scale": np.array([self._scale], FLOAT32), **options}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go back to what `state_dict` returned, if the scaler has an effect."""
        if not self._enable:
            return
        if missing := [key for key in ("scale", *_SAVED) if key not in state_dict]:
            raise unmet_precondition(_OP, f"{missing} in the state", list(state_dict))
        self.set_init_loss_scaling(float(state_dict["scale"][0]))
        vars(self).update({f"_{key}": state_dict[key] for key in _SAVED})

    def is_enable(self) -> bool:
        """Whether the scaler has an effect."""
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        """Whether `update` adjusts the scale."""
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        """The scale that it began with."""
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Begin again from this scale."""
        if not 0 < new_init_loss_scaling <= _LARGEST_SCALE:
            raise failed_assertion(_OP, "a positive scale within float32", new_init_loss_scaling)
        self._init_loss_scaling = self._scale = float(new_init_loss_scaling)

    def get_incr_ratio(self) -> float:
        """The factor by which the scale grows."""
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        """Set the factor by which the scale grows."""
        if not new_incr_ratio > 1:
            raise failed_assertion(_OP, "an incr_ratio above 1", new_incr_ratio)
        self._incr_ratio = new_incr_ratio

    def get_decr_ratio(self) -> float:
        """The factor by which the scale shrinks."""
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        """Set the factor by which the scale shrinks."""
        if not 0 < new_decr_ratio < 1:
            raise failed_assertion(_OP, "a decr_ratio between 0 and 1", new_decr_ratio)
        self._decr_ratio = new_decr_ratio

    def get_incr_every_n_steps(self) -> int:
        """How many good steps in a row make the scale grow."""
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        """Set how many good steps in a row make the scale grow."""
        self._incr_every_n_steps = new_incr_every_n_steps

    def get_decr_every_n_nan_or_inf(self) -> int:
        """How many bad steps in a row make the scale shrink."""
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        """Set how many bad steps in a row make the scale shrink."""
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf

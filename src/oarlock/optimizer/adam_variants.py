"""Adam's relatives: Adamax, NAdam, RAdam and Lamb."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor, wrap
from oarlock.foundation.dtypes import FLOAT64
from oarlock.foundation.errors import wrong_type
from oarlock.nn.clip import ClipGradBase
from oarlock.ops.optimizers import squared_norm
from oarlock.optimizer.base import Group, Optimizer, Parameters, Update, WeightDecay
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.state import Elements, Number, zeros_beside

_MOMENTS = (Elements("moment1"), Elements("moment2"))
# NAdam's momentum follows the powers of this number.
_FADE = 0.96


class _Averaging(Optimizer):
    """An optimizer with `beta1`, `beta2` and `epsilon`."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._defaults = {**self._defaults, "beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, below_one=["beta1", "beta2"], others=["epsilon"])
        super()._settle_options(group)


class Adamax(_Averaging):
    """Adam that divides by the gradient's fading peak, in place of its root mean square."""

    _slots = (Elements("moment"), Elements("inf_norm"), Number("beta1_pow_acc"))

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        beta1 = update.rounded("beta1")
        moments, powers = self._state(parameter, beta1)
        rate /= 1 - float(powers[0])
        options = beta1, float(group["beta2"]), float(group["epsilon"])
        self._run("adamax_update", weights, *moments, gradient, rate, decay, *options)
        powers[0] *= beta1


class RAdam(_Averaging):
    """Adam that damps its early steps, and takes the first few by momentum alone."""

    _slots = (*_MOMENTS, *(Number(n, is_spread=True) for n in ("beta1_pow", "beta2_pow", "rho")))

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        beta1, beta2 = update.rounded("beta1"), update.rounded("beta2")
        moments, numbers = self._state(parameter, 1, 1, 1)
        power1, power2 = numbers[0] * beta1, numbers[1] * beta2
        # A recurrence for `steps * power2 / (1 - power2)`, since a checkpoint holds no step count.
        rho = (numbers[2] * (beta2 - power2) + power2) / (1 - power2)
        # How many gradients the second moment in effect averages: at most, and now.
        most = 2 / (1 - beta2) - 1
        now = float(most - 2 * rho)
        rate /= 1 - float(power1)
        scale, epsilon = 0.0, 1.0
        if now > 5:
            rectifier = (now - 4) * (now - 2) * most / ((most - 4) * (most - 2) * now)
            rate *= math.sqrt(rectifier * (1 - float(power2)))
            scale, epsilon = 1.0, float(group["epsilon"])
        options = decay, beta1, beta2, scale, epsilon
        self._run("blended_adam_update", weights, *moments, gradient, rate, 0.0, *options)
        numbers[:] = power1, power2, rho


class NAdam(_Averaging):
    """Adam with Nesterov's momentum, which rises towards `beta1` at the pace `momentum_decay`."""

    _slots = (
        *_MOMENTS,
        *(Number(n, is_spread=True) for n in ("momentum_decay_pow", "beta2_pow", "mu_product")),
    )

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.002,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._defaults = {"momentum_decay": momentum_decay}
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip, name
        )

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, others=["momentum_decay"])
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        beta1, beta2 = update.rounded("beta1"), update.rounded("beta2")
        moments, numbers = self._state(parameter, 1, 1, 1)
        faded, power2 = numbers[0] * _FADE, numbers[1] * beta2
        # The first power underflows float32 after 2,100 steps. The second then goes on counting.
        steps = max(_exponent(faded, _FADE), _exponent(power2, beta2))
        pace = _FADE ** float(group["momentum_decay"])
        momentum, next_momentum = (beta1 * (1 - pace**n / 2) for n in (steps, steps + 1))
        product = numbers[2] * momentum
        rates = (
            rate * next_momentum / (1 - float(product) * next_momentum),
            rate * (1 - momentum) / (1 - float(product)),
        )
        options = decay, beta1, beta2, 1 / math.sqrt(1 - float(power2)), float(group["epsilon"])
        self._run("blended_adam_update", weights, *moments, gradient, *rates, *options)
        numbers[:] = faded, power2, product


def _exponent(power: Any, base: float) -> int:
    """The n of `power = base ** n`, or the largest n that its dtype can tell."""
    return round(math.log(max(power, np.finfo(power.dtype).tiny), base)) if base else 0


class Lamb(_Averaging):
    """AdamW whose step, for each parameter, is as long as the parameter times the rate.

    A parameter that does not decay takes Adam's own step, unless `always_adapt` is set.
    """

    _slots = (*_MOMENTS, Number("beta1_pow_acc"), Number("beta2_pow_acc"))

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-6,
        parameters: Parameters | None = None,
        grad_clip: ClipGradBase | None = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        self._defaults = {
            "lamb_weight_decay": lamb_weight_decay,
            "exclude_from_weight_decay_fn": exclude_from_weight_decay_fn,
        }
        self._multi_precision = multi_precision
        self.always_adapt = always_adapt
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, others=["lamb_weight_decay"])
        if (excludes := group["exclude_from_weight_decay_fn"]) and not callable(excludes):
            raise wrong_type(
                "Lamb", "a function for 'exclude_from_weight_decay_fn'", repr(excludes)
            )
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        beta1, beta2 = update.rounded("beta1"), update.rounded("beta2")
        moments, powers = self._state(parameter, beta1, beta2)
        excludes = group["exclude_from_weight_decay_fn"]
        shrink = 0.0 if excludes and excludes(parameter) else float(group["lamb_weight_decay"])
        correction = math.sqrt(1 - float(powers[1]))
        boost, epsilon = correction / (1 - float(powers[0])), float(group["epsilon"]) * correction
        # Two passes, since the step's length depends on all of it.
        direction = wrap(zeros_beside(weights, weights._data.dtype))
        options = boost, decay, shrink, beta1, beta2, epsilon
        self._run("lamb_direction", direction, *moments, weights, gradient, *options)
        if shrink > 0 or self.always_adapt:
            self._pending.finish()
            own, step = (math.sqrt(float(squared_norm(x, FLOAT64))) for x in (weights, direction))
            rate *= own / step if own > 0 and step > 0 else 1
        self._run("sgd_update", weights, direction, rate, 0.0)
        powers[0] *= beta1
        powers[1] *= beta2

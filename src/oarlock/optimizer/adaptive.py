"""Optimizers that give each element a step size of its own, without Adam's bias correction."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real

from oarlock.foundation.errors import invalid, wrong_type
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer.base import Group, Optimizer, Parameters, Update, WeightDecay
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.state import Elements


class Adagrad(Optimizer):
    """Divides each step by the root of the sum of all squared gradients so far."""

    _slots = (Elements("moment"),)

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        epsilon: float = 1e-6,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        self._defaults = {
            "epsilon": epsilon,
            "initial_accumulator_value": initial_accumulator_value,
        }
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, others=["epsilon", "initial_accumulator_value"])
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        if parameter not in self._states:
            self._state(parameter).tensors[0].fill_(float(group["initial_accumulator_value"]))
        (squares,), _ = self._state(parameter)
        self._run(
            "adagrad_update", weights, squares, gradient, rate, decay, float(group["epsilon"])
        )


class Adadelta(Optimizer):
    """Scales each step by the root mean square of recent steps, over that of recent gradients."""

    _slots = (Elements("_avg_squared_grad"), Elements("_avg_squared_update"))

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._defaults = {"epsilon": epsilon, "rho": rho}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, others=["epsilon", "rho"])
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        squares, _ = self._state(parameter)
        rho, epsilon = float(group["rho"]), float(group["epsilon"])
        self._run("adadelta_update", weights, *squares, gradient, rate, decay, rho, epsilon)


class RMSProp(Optimizer):
    """Divides each step by the gradient's running root mean square, or `centered`, its spread."""

    _slots = (Elements("momentum"), Elements("mean_square"), Elements("mean_grad"))

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        name: str | None = None,
    ) -> None:
        self._defaults = {
            "rho": rho,
            "epsilon": epsilon,
            "momentum": momentum,
            "centered": centered,
        }
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, others=["rho", "epsilon", "momentum"])
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        (velocity, mean_square, mean), _ = self._state(parameter)
        rest = gradient, rate, decay, *(float(group[key]) for key in ("rho", "momentum", "epsilon"))
        if group["centered"]:
            self._run("centered_rmsprop_update", weights, velocity, mean_square, mean, *rest)
        else:
            self._run("rmsprop_update", weights, velocity, mean_square, *rest)


class Rprop(Optimizer):
    """Steps by the gradient's sign, for full batches. `learning_rate` is the first step's size.

    A size is multiplied by `etas[1]` while the sign holds and by `etas[0]` when it turns, and
    stays within `learning_rate_range`.
    """

    _slots = (Elements("prevs"), Elements("learning_rates"))

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: Sequence[float] = (1e-5, 50),
        parameters: Parameters | None = None,
        etas: Sequence[float] = (0.5, 1.2),
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(learning_rate, Real):
            raise wrong_type("Rprop", "a number for 'learning_rate'", repr(learning_rate))
        self._defaults = {"learning_rate_range": learning_rate_range, "etas": etas}
        self._multi_precision = multi_precision
        super().__init__(learning_rate, parameters, None, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        (smallest, largest), (shrink, grow) = group["learning_rate_range"], group["etas"]
        if not 0 < smallest <= self.get_lr() <= largest:
            needs = f"a positive learning_rate_range around {self.get_lr()}"
            raise invalid("Rprop", needs, (smallest, largest))
        if not 0 < shrink < 1 < grow:
            raise invalid("Rprop", "0 < etas[0] < 1 < etas[1]", (shrink, grow))
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        if parameter not in self._states:
            self._state(parameter).tensors[1].fill_(rate)
        (previous, sizes), _ = self._state(parameter)
        options = map(float, (*group["etas"], *group["learning_rate_range"]))
        self._run("rprop_update", weights, previous, sizes, gradient, decay, *options)

"""Stochastic gradient descent, plain, with momentum, and over several batches."""

from __future__ import annotations

from numbers import Integral

from oarlock.foundation.errors import invalid
from oarlock.nn.clip import ClipGradBase
from oarlock.optimizer.base import Group, Optimizer, Parameters, Update, WeightDecay
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.state import Elements, Number


class SGD(Optimizer):
    """Steps against the gradient. `multi_precision` concerns half-precision parameters only."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        self._multi_precision = multi_precision
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _update(self, update: Update) -> None:
        self._run("sgd_update", update.weights, update.gradient, update.rate, update.decay)


class Momentum(Optimizer):
    """Steps along a velocity: `momentum * velocity + rescale_grad * gradient`.

    `multi_precision` concerns half-precision parameters only; `use_multi_tensor` changes no result.
    """

    _slots = (Elements("velocity"),)

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        momentum: float = 0.9,
        parameters: Parameters | None = None,
        use_nesterov: bool = False,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        self._defaults = {
            "momentum": momentum,
            "use_nesterov": use_nesterov,
            "rescale_grad": rescale_grad,
        }
        self._multi_precision = multi_precision
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._number(group, "momentum")
        self._number(group, "rescale_grad")
        # Only in this optimizer does Paddle read a group's None as "no decay".
        if "weight_decay" in group:
            group["regularization"] = self._regularizer(group["weight_decay"])

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, group = update
        (velocity,), _ = self._state(parameter)
        op = "nesterov_update" if group["use_nesterov"] else "momentum_update"
        momentum, rescale = float(group["momentum"]), float(group["rescale_grad"])
        self._run(op, weights, velocity, gradient, rate, decay, momentum, rescale)


class ASGD(Optimizer):
    """Steps against the mean of the last `batch_num` gradients, all of which it keeps."""

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        batch_num: int = 1,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(batch_num, Integral) or batch_num < 1:
            raise invalid("ASGD", "a positive integer for batch_num", repr(batch_num))
        self._slots = (Elements("d"), Elements("y", batch_num), Number("m", is_count=True))
        self._multi_precision = multi_precision
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _update(self, update: Update) -> None:
        parameter, weights, gradient, rate, decay, _ = update
        (total, *recent), steps = self._state(parameter, 0)
        oldest, count = recent[steps[0] % len(recent)], min(int(steps[0]) + 1, len(recent))
        self._run("asgd_update", weights, total, oldest, gradient, rate / count, decay)
        steps[0] += 1

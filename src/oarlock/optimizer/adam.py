"""Adam, and Adam with decoupled weight decay."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock.core.mutation import overwrite, update_in_place
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported, wrong_type
from oarlock.nn.clip import ClipGradBase
from oarlock.ops.gather import take_at
from oarlock.optimizer.base import Group, Optimizer, Parameters, Update, WeightDecay
from oarlock.optimizer.lr import LRScheduler
from oarlock.optimizer.state import Elements, Number


class Adam(Optimizer):
    """Steps along the gradient's running mean, divided by its running root mean square.

    With `lazy_mode`, the rows of a `sparse` embedding that have no gradient stay as they are.
    `multi_precision` concerns half-precision parameters, and `use_multi_tensor` changes no result.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: WeightDecay = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._op = "amsgrad_update" if amsgrad else "adam_update"
        moments = ("moment1", "moment2", *(["moment2_max"] if amsgrad else []))
        self._slots = (*map(Elements, moments), Number("beta1_pow_acc"), Number("beta2_pow_acc"))
        self._multi_precision = multi_precision
        options = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon, "lazy_mode": lazy_mode}
        self._defaults = {**self._defaults, **options}
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, below_one=["beta1", "beta2"], others=["epsilon"])
        super()._settle_options(group)

    def _update(self, update: Update) -> None:
        self._step_parameter(update, update.rate, 0.0)

    def _step_parameter(self, update: Update, rate: float, shrink: float) -> None:
        parameter, weights, gradient, _, decay, group = update
        beta1, beta2 = update.rounded("beta1"), update.rounded("beta2")
        moments, powers = self._state(parameter, beta1, beta2)
        correction = math.sqrt(1 - float(powers[1]))
        rate *= correction / (1 - float(powers[0]))
        epsilon = float(group["epsilon"]) * correction
        targets = [weights, *moments]
        # An L2 penalty gives every row a gradient.
        if group.get("lazy_mode") and "_has_sparse_gradient" in vars(parameter) and not decay:
            self._step_used_rows(targets, gradient, shrink, (rate, 0.0, 0.0, beta1, beta2, epsilon))
        else:
            self._run(self._op, *targets, gradient, rate, decay, shrink, beta1, beta2, epsilon)
        powers[0] *= beta1
        powers[1] *= beta2

    def _step_used_rows(
        self, targets: list[Tensor], gradient: Tensor, shrink: float, numbers: tuple[float, ...]
    ) -> None:
        """The other rows only shrink."""
        self._pending.finish()
        if shrink:
            overwrite(self._title, targets[0], targets[0] * (1 - shrink), spare_graphs=True)
        rows = [(gradient != 0).any(1).nonzero().flatten()]
        parts = [take_at(target, rows) for target in targets]
        self._run(self._op, *parts, take_at(gradient, rows), *numbers)
        self._pending.finish()
        for target, part in zip(targets, parts, strict=True):
            update_in_place(self._title, OPS["put_at"], (target, rows, part), spare_graphs=True)


class AdamW(Adam):
    """Adam that also takes `rate * weight_decay` of each parameter off it at every step.

    `apply_decay_param_fun` tells from a parameter's name whether it decays, and `lr_ratio` gives
    a parameter a factor on its rate. `use_lowprecision_moment` concerns half precision only.
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters | None = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: ClipGradBase | None = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        for function in (lr_ratio, apply_decay_param_fun):
            if function is not None and not callable(function):
                needs = "functions for 'lr_ratio' and 'apply_decay_param_fun'"
                raise wrong_type("AdamW", needs, repr(function))
        self._lr_ratio = lr_ratio
        self._wants_low_precision_moments = use_lowprecision_moment
        self._apply_decay_param_fun = apply_decay_param_fun
        self._defaults = {"weight_decay": weight_decay}
        super().__init__(
            learning_rate,
            beta1,
            beta2,
            epsilon,
            parameters,
            grad_clip=grad_clip,
            lazy_mode=lazy_mode,
            multi_precision=multi_precision,
            amsgrad=amsgrad,
            name=name,
        )

    def _settle_options(self, group: Group) -> None:
        self._check_options(group, below_one=["beta1", "beta2"], others=["epsilon"])
        self._number(group, "weight_decay")

    def _override_attributes(self, parameter: Any, group: Group) -> None:
        # The group's decay is of another kind, so the parameter keeps its regularizer.
        regularizer = getattr(parameter, "regularizer", None)
        super()._override_attributes(parameter, group)
        parameter.regularizer = regularizer

    def _update(self, update: Update) -> None:
        parameter, weights, _, rate, _, group = update
        if self._wants_low_precision_moments and weights is not parameter:
            raise unsupported("AdamW", "use_lowprecision_moment with half-precision parameters")
        if self._lr_ratio is not None:
            rate *= float(self._lr_ratio(parameter))
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(parameter.name)
        shrink = rate * float(group["weight_decay"]) if decays else 0.0
        self._step_parameter(update, rate, shrink)

"""Losses for predicted numbers, as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid
from oarlock.nn.functional import regression_losses as F
from oarlock.nn.layer import Layer
from oarlock.nn.losses import checked_reduction
from oarlock.tensor.arguments import accepts_aliases

__all__ = ["GaussianNLLLoss", "HuberLoss", "L1Loss", "MSELoss", "PoissonNLLLoss", "SmoothL1Loss"]


class MSELoss(Layer):
    """The squared difference of input and label."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        self.reduction = checked_reduction("MSELoss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.mse_loss(input, label, self.reduction)


class L1Loss(Layer):
    """The absolute difference of input and label."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = checked_reduction("L1Loss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.l1_loss(input, label, self.reduction)


class SmoothL1Loss(Layer):
    """`functional.smooth_l1_loss`, with its options fixed."""

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.reduction = checked_reduction("SmoothL1Loss", reduction)
        self.delta = delta
        self.is_huber = is_huber

    @accepts_aliases(target="label")
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class PoissonNLLLoss(Layer):
    """`functional.poisson_nll_loss`, with its options fixed."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-8,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if not epsilon > 0:
            raise invalid("PoissonNLLLoss", "a positive epsilon", epsilon)
        self.log_input = log_input
        self.full = full
        self.epsilon = epsilon
        self.reduction = checked_reduction("PoissonNLLLoss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            input, label, self.log_input, self.full, self.epsilon, self.reduction
        )


class GaussianNLLLoss(Layer):
    """`functional.gaussian_nll_loss`, with its options fixed."""

    def __init__(
        self,
        full: bool = False,
        epsilon: float = 1e-6,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.full = full
        self.epsilon = epsilon
        self.reduction = checked_reduction("GaussianNLLLoss", reduction)

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return F.gaussian_nll_loss(input, label, variance, self.full, self.epsilon, self.reduction)


HuberLoss = SmoothL1Loss

"""Losses for labels that say yes or no, as layers."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.nn.functional import binary_losses as F
from oarlock.nn.layer import Layer
from oarlock.nn.losses import checked_reduction

__all__ = ["BCELoss", "BCEWithLogitsLoss", "MultiLabelSoftMarginLoss", "SoftMarginLoss"]


class BCELoss(Layer):
    """`functional.binary_cross_entropy`, with its options fixed."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = checked_reduction("BCELoss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(Layer):
    """`functional.binary_cross_entropy_with_logits`, with its options fixed."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = checked_reduction("BCEWithLogitsLoss", reduction)
        self.pos_weight = pos_weight

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class SoftMarginLoss(Layer):
    """`functional.soft_margin_loss`, with its options fixed."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        self.reduction = checked_reduction("SoftMarginLoss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.soft_margin_loss(input, label, self.reduction)


class MultiLabelSoftMarginLoss(Layer):
    """`functional.multi_label_soft_margin_loss`, with its options fixed."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__()
        self.weight = weight
        self.reduction = checked_reduction("MultiLabelSoftMarginLoss", reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return F.multi_label_soft_margin_loss(input, label, self.weight, self.reduction)

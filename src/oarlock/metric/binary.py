"""Metrics for two classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import failed_assertion, invalid
from oarlock.metric.base import Metric, as_array, share


def _paired(op: str, preds: object, labels: object) -> tuple[Array, Array]:
    scores, truths = as_array(op, "preds", preds), as_array(op, "labels", labels)
    if scores.size != truths.size:
        got = f"shapes {list(scores.shape)} and {list(truths.shape)}"
        raise invalid(op, "one probability for each label", got)
    return scores.ravel(), truths.ravel()


class _Named(Metric):
    _name: str

    def name(self) -> str:
        """The name of the result."""
        return self._name


class Precision(_Named):
    """Of the samples with a probability of at least one half, the share whose label is 1."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        self.reset()

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        """Take in a probability and a label for each sample."""
        scores, truths = _paired("Precision", preds, labels)
        chosen = truths[np.floor(scores + 0.5) == 1]
        self.tp += int(np.count_nonzero(chosen == 1))
        self.fp += int(np.count_nonzero(chosen != 1))

    def accumulate(self) -> float:
        """The precision so far."""
        return share(self.tp, self.tp + self.fp)

    def reset(self) -> None:
        """Forget all batches."""
        self.tp: int = 0
        self.fp: int = 0


class Recall(_Named):
    """Of the samples whose label is 1, the share with a probability above one half."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        self.reset()

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        """Take in a probability and a label for each sample."""
        scores, truths = _paired("Recall", preds, labels)
        guesses = np.rint(scores[truths == 1])
        self.tp += int(np.count_nonzero(guesses == 1))
        self.fn += int(np.count_nonzero(guesses != 1))

    def accumulate(self) -> float:
        """The recall so far."""
        return share(self.tp, self.tp + self.fn)

    def reset(self) -> None:
        """Forget all batches."""
        self.tp: int = 0
        self.fn: int = 0


class Auc(_Named):
    """The area under the "ROC" or the precision-recall ("PR") curve, from a histogram of scores."""

    def __init__(
        self,
        curve: str = "ROC",
        num_thresholds: int = 4095,
        name: str = "auc",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if curve not in ("ROC", "PR"):
            raise invalid("Auc", "'ROC' or 'PR' for curve", repr(curve))
        if num_thresholds < 1:
            raise invalid("Auc", "a positive num_thresholds", num_thresholds)
        self._curve = curve
        self._num_thresholds = num_thresholds
        self._name = name
        self.reset()

    def update(self, preds: Tensor | Array, labels: Tensor | Array) -> None:
        """Take in the probabilities of both classes, shaped [N, 2], and N labels."""
        both = as_array("Auc", "preds", preds)
        if both.ndim != 2 or both.shape[1] < 2:
            raise invalid("Auc", "probabilities of shape [N, 2]", list(both.shape))
        scores, truths = _paired("Auc", both[:, 1], labels)
        bins = np.trunc(scores.astype(np.result_type(scores, np.float32)) * self._num_thresholds)
        if (outside := scores[~((bins >= 0) & (bins <= self._num_thresholds))]).size:
            raise failed_assertion("Auc", "probabilities in [0, 1]", outside[0])
        for histogram, chosen in ((self._stat_pos, truths != 0), (self._stat_neg, truths == 0)):
            histogram += np.bincount(bins[chosen].astype(np.int64), minlength=len(histogram))

    def accumulate(self) -> float:
        """The area so far. For "PR" it is the average precision."""
        # From the highest threshold down.
        positives, negatives = self._stat_pos[::-1], self._stat_neg[::-1]
        found = np.cumsum(positives)
        if self._curve == "PR":
            precisions = found / np.maximum(found + np.cumsum(negatives), 1)
            return share(positives @ precisions, found[-1])
        return share(negatives @ (found - positives / 2), found[-1] * negatives.sum())

    def reset(self) -> None:
        """Forget all batches."""
        self._stat_pos: Array = np.zeros(self._num_thresholds + 1)
        self._stat_neg: Array = np.zeros(self._num_thresholds + 1)

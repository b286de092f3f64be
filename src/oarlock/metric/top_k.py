"""How often the label is among the best-scored classes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock.core.mutation import overwrite
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import Array
from oarlock.foundation.errors import invalid
from oarlock.metric.base import Metric, as_array, share
from oarlock.tensor import full_like, topk
from oarlock.tensor.arguments import shape_of


def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows whose label is among their `k` highest scores.

    The two counts are written into `correct` and `total`, if those are given.
    """
    scores, labels = shape_of("accuracy", input), shape_of("accuracy", label)
    if len(scores) != 2 or labels[1:] not in ((), (1,)) or labels[:1] != scores[:1]:
        needs = "scores [N, classes] and labels [N, 1]"
        raise invalid("accuracy", needs, f"{list(scores)} and {list(labels)}")
    hits = _matches(input.detach(), label.reshape([scores[0], 1]), k).sum(-1)
    right, rows = hits.sum(), full_like(hits, 1).sum()
    for counter, count in ((correct, right), (total, rows)):
        if counter is not None:
            overwrite("accuracy", counter, count.astype(counter.dtype))
    return right / rows.clip(min=1)


def _matches(scores: Tensor, label: Tensor, k: int) -> Tensor:
    """For each of the `k` best classes, from the best down: 1 if it is the label, and else 0."""
    return (topk(scores, k)[1] == label.astype("int64")).astype("float32")


class Accuracy(Metric):
    """For each k in `topk`, the share of samples whose label is among the k best classes."""

    total: list[float]
    count: list[int]

    def __init__(
        self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        if not topk or min(topk) < 1:
            raise invalid("Accuracy", "positive numbers for topk", topk)
        self.topk = topk
        self.maxk = max(topk)
        name = name or "acc"
        self._name = [name] if self.maxk == 1 else [f"{name}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:
        """Which of each sample's best classes is its label. Labels are indices, or one-hot."""
        scores, labels = shape_of("Accuracy", pred), shape_of("Accuracy", label)
        if len(labels) == len(scores) - 1:
            label = label.unsqueeze(-1)
        elif labels and labels[-1] != 1:
            label = label.argmax(-1, keepdim=True)
        if label.shape[:-1] != pred.shape[:-1]:
            got = f"{list(labels)} for scores {list(scores)}"
            raise invalid("Accuracy", "a label for each row of scores", got)
        return _matches(pred.detach(), label, min(self.maxk, scores[-1]))

    def update(self, correct: Tensor | Array, *args: Any) -> float | list[float]:
        """Take in what `compute` gave, and return the accuracy of that batch alone."""
        matches = as_array("Accuracy", "correct", correct)
        samples = math.prod(matches.shape[:-1])
        hits = [float(matches[..., :k].sum(dtype="float64")) for k in self.topk]
        self.total = [total + more for total, more in zip(self.total, hits, strict=True)]
        self.count = [count + samples for count in self.count]
        return _one_or_all([share(each, samples) for each in hits])

    def accumulate(self) -> float | list[float]:
        """The accuracy so far, or a list of them for several k."""
        return _one_or_all(list(map(share, self.total, self.count)))

    def reset(self) -> None:
        """Forget all batches."""
        self.total = [0.0] * len(self.topk)
        self.count = [0] * len(self.topk)

    def name(self) -> list[str]:
        """A name for each k, such as `acc_top5`."""
        return self._name


def _one_or_all(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values

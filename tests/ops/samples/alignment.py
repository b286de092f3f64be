"""The references list every alignment."""

import itertools

import numpy as np
from scipy.special import softmax

from tests.ops.samples import Row, real


def ctc_loss(logits, labels, input_lengths, label_lengths, blank):
    losses = []
    for n, (frames, count) in enumerate(zip(input_lengths, label_lengths, strict=True)):
        probabilities, total = softmax(logits[:, n], -1), 0
        for path in itertools.product(range(logits.shape[2]), repeat=frames):
            if [c for c, _ in itertools.groupby(path) if c != blank] == list(labels[n, :count]):
                total += probabilities[range(frames), path].prod()
        losses.append(-np.log(total))
    return np.array(losses), ...


def rnnt_loss(log_probs, labels, input_lengths, label_lengths, blank, label_boost):
    def total(n, t, u):
        if t == input_lengths[n]:
            return float(u == label_lengths[n])
        chances = np.exp(log_probs[n, t, u])
        emitting = chances[labels[n, u]] * total(n, t, u + 1) if u < label_lengths[n] else 0
        return chances[blank] * total(n, t + 1, u) + emitting

    return -np.log([total(n, 0, 0) for n in range(len(labels))]), ...


LABELS = np.array([[1, 1], [2, 1], [2, -1], [9, 9]])
LENGTHS = np.array([3, 3, 2, 1]), np.array([2, 2, 1, 0])

ROWS = [
    Row(
        "ctc_loss",
        ctc_loss,
        (real(3, 4, 3), LABELS, *LENGTHS, 0),
        (real(5, 1, 3), np.array([[0, 1, 1]], "int32"), np.array([5]), np.array([3]), 2),
        derivatives=1,
    ),
    Row("rnnt_loss", rnnt_loss, (real(4, 3, 3, 3), LABELS, *LENGTHS, 0, 0.0), derivatives=1),
]

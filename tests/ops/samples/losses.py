import numpy as np
from scipy import special

from tests.ops.samples import Row, between, integers, positive, real


def keeping(x, shape, axis):
    """Labels, or one value per label, in a shape that broadcasts against the scores."""
    return x.reshape(*shape[:axis], 1, *shape[axis + 1 :])


def chosen(label, shape, axis, ignore_index):
    label = keeping(label, shape, axis)
    return (np.indices(shape)[axis] == label) & (label != ignore_index)


def take(x, label, axis, ignore_index, caller=None):
    return (x * chosen(label, x.shape, axis, ignore_index)).sum(axis).reshape(label.shape)


def put(value, label, shape, axis, ignore_index, caller):
    return keeping(value, shape, axis) * chosen(label, shape, axis, ignore_index)


def cross_entropy(logits, label, axis, ignore_index, averaged):
    loss = -take(special.log_softmax(logits, axis), label, axis, ignore_index)
    target = chosen(label, logits.shape, axis, ignore_index)
    slope = special.softmax(logits, axis) * target.any(axis, keepdims=True) - target
    return (loss.mean(), slope / label.size) if averaged else (loss, slope)


LABELLED = [
    (real(4, 3), np.array([2, 0, -100, 1]), 1, -100),
    (real(4, 3), np.array([[2], [0], [1], [1]], "int32"), 1, 1),
    (real(2, 4, 3), integers(0, 4, 2, 3), 1, None),
    (real(4, 3), integers(0, 4, 3), 0, None),
    (real(3), np.array(1), 0, -100),
]

ROWS = [
    Row("take_labelled", take, *((*sample, "test") for sample in LABELLED)),
    Row(
        "put_labelled",
        put,
        *((real(*label.shape), label, x.shape, *rest, "test") for x, label, *rest in LABELLED),
    ),
    Row(
        "cross_entropy",
        cross_entropy,
        *((*sample, averaged) for sample in LABELLED for averaged in (False, True)),
    ),
    Row(
        "binary_cross_entropy",
        lambda x, y: -np.log(x**y * (1 - x) ** (1 - y)),
        (between(0.2, 0.8, 2, 3), between(0, 1, 2, 3)),
        (between(0.2, 0.8), np.array(1.0)),
    ),
    Row(
        "logistic_loss",
        lambda x, yes, no: -yes * special.log_expit(x) - no * special.log_expit(-x),
        (3 * real(2, 3), positive(2, 3), positive(3)),
    ),
    Row(
        "huber_loss",
        lambda x, y, delta: special.huber(delta, x - y),
        (np.array([[-3, 0.25, 2], [0.5, -0.5, 4]]), real(3) / 8, np.array(1.25)),
    ),
]

"""Losses that sum over every alignment of frames with labels: CTC and the transducer.

Each op also returns the loss's derivative by each score. A sample that has no alignment gets an
infinite loss and a derivative of zero.
"""

from __future__ import annotations

from oarlock.backends.cpu import alignment as kernels
from oarlock.core.declare import primitive
from oarlock.core.op import Autocast, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import invalid
from oarlock.ops.graph_marks import without_derivative
from oarlock.ops.memory import zeros
from oarlock.ops.shape_rules import require_dtype, require_shape
from oarlock.ops.views import reshaped


def _infer(
    op: str, scores: Typed, batch: int, labels: Typed, lengths: tuple[Typed, Typed], blank: int
) -> tuple[TensorType, TensorType]:
    require_dtype(op, "scores", scores, dtypes.FLOATING)
    if labels.ndim != 2 or labels.shape[0] != batch:
        raise invalid(op, f"labels of shape [{batch}, longest]", list(labels.shape))
    require_dtype(op, "labels", labels, dtypes.INTEGER)
    for given in lengths:
        require_shape(op, "lengths", given, (batch,))
        require_dtype(op, "lengths", given, dtypes.INTEGER)
    if not 0 <= blank < scores.shape[-1]:
        raise invalid(op, f"a blank in [0, {scores.shape[-1]})", blank)
    return TensorType((batch,), scores.dtype), TensorType(scores.shape, scores.dtype)


def _per_sample(op: str, grad: Tensor, loss: Tensor, trailing_axes: int) -> Tensor:
    """`grad`, ready to multiply a slope. The slope is a constant, so a second derivative raises."""
    shape, dtype = grad._data.shape, grad._data.dtype
    refusal = without_derivative(zeros(shape, dtype), [loss], f"{op} has no second derivative")
    return reshaped(grad + refusal, (*shape, *(1,) * trailing_axes))


def _infer_ctc(
    logits: Typed, labels: Typed, input_lengths: Typed, label_lengths: Typed, blank: int
) -> tuple[TensorType, TensorType]:
    if logits.ndim != 3:
        raise invalid("ctc_loss", "logits of shape [frames, batch, classes]", list(logits.shape))
    return _infer(
        "ctc_loss", logits, logits.shape[1], labels, (input_lengths, label_lengths), blank
    )


@primitive(
    infer=_infer_ctc,
    kernel=kernels.ctc_loss,
    grads={
        "logits": lambda grad, loss, slope: slope * _per_sample("ctc_loss", grad, loss, 1),
        "labels": None,
        "input_lengths": None,
        "label_lengths": None,
    },
    outputs=("loss", "slope"),
    autocast=Autocast.FULL,
)
def ctc_loss(
    logits: Tensor, labels: Tensor, input_lengths: Tensor, label_lengths: Tensor, blank: int
) -> tuple[Tensor, Tensor]:
    """Minus the log-probability of each row of labels, under the softmax of each frame."""


def _infer_rnnt(
    log_probs: Typed,
    labels: Typed,
    input_lengths: Typed,
    label_lengths: Typed,
    blank: int,
    label_boost: float,
) -> tuple[TensorType, TensorType]:
    op, shape = "rnnt_loss", log_probs.shape
    if len(shape) != 4:
        raise invalid(op, "an input of shape [batch, frames, labels + 1, classes]", list(shape))
    require_shape(op, "labels", labels, (shape[0], shape[2] - 1))
    return _infer(op, log_probs, shape[0], labels, (input_lengths, label_lengths), blank)


@primitive(
    infer=_infer_rnnt,
    kernel=kernels.rnnt_loss,
    grads={
        "log_probs": lambda grad, loss, slope: slope * _per_sample("rnnt_loss", grad, loss, 3),
        "labels": None,
        "input_lengths": None,
        "label_lengths": None,
    },
    outputs=("loss", "slope"),
    autocast=Autocast.FULL,
)
def rnnt_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int,
    label_boost: float,
) -> tuple[Tensor, Tensor]:
    """Minus the log-probability of each row of labels, under a transducer.

    The slopes of the labels' scores, but not the blanks', are multiplied by `1 + label_boost`.
    """

"""Losses for sequences whose alignment with their labels is unknown."""

from __future__ import annotations

from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import failed_assertion
from oarlock.nn.losses import check_loss, reduced
from oarlock.ops import alignment as ops
from oarlock.ops.comparison import where
from oarlock.ops.graph_marks import with_gradient_of
from oarlock.tensor.arguments import as_dtype, integer, number

__all__ = ["ctc_loss", "rnnt_loss"]


def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """The connectionist temporal classification loss of logits [frames, batch, classes].

    It applies the softmax itself. `labels` is [batch, longest]. "mean" first divides each loss by
    its label length; `norm_by_times` divides only the gradient, by the input length. Labels that
    need more frames than there are give no gradient, and an infinite loss unless `zero_infinity`.
    """
    op = "ctc_loss"
    lengths = {"input_lengths": input_lengths, "label_lengths": label_lengths}
    _check(op, reduction, log_probs=log_probs, labels=labels, **lengths)
    blank = integer(op, "'blank'", blank)
    loss, _ = ops.ctc_loss(log_probs, labels, input_lengths, label_lengths, blank)
    if norm_by_times:
        loss = with_gradient_of(loss, _per_step(loss, input_lengths))
    if zero_infinity:
        loss = where(loss.isinf(), 0, loss)
    return reduced(_per_step(loss, label_lengths) if reduction == "mean" else loss, reduction)


def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
    name: str | None = None,
) -> Tensor:
    """The transducer loss of log-probabilities [batch, frames, labels + 1, classes].

    It applies no softmax. `fastemit_lambda` enlarges the gradient of emitting a label by that
    share, which teaches a model to emit sooner.
    """
    op = "rnnt_loss"
    lengths = {"input_lengths": input_lengths, "label_lengths": label_lengths}
    _check(op, reduction, input=input, label=label, **lengths)
    options = integer(op, "'blank'", blank), float(number(op, "'fastemit_lambda'", fastemit_lambda))
    return reduced(
        ops.rnnt_loss(input, label, input_lengths, label_lengths, *options)[0], reduction
    )


def _check(op: str, reduction: str, **tensors: Tensor) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise failed_assertion(op, "the reduction 'mean', 'sum' or 'none'", repr(reduction))
    check_loss(op, reduction, **tensors)


def _per_step(loss: Tensor, lengths: Tensor) -> Tensor:
    return loss / as_dtype(lengths.clip(min=1), loss._data.dtype)

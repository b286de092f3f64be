"""Jacobians and Hessians of a function, as one matrix over all its inputs and outputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock.autograd import jacobians
from oarlock.autograd.arguments import Tensors, tensor_list
from oarlock.autograd.grad_mode import enable_grad
from oarlock.autograd.products import gradients_or_zeros, new_variable
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import invalid, unmet_precondition
from oarlock.ops.joining import concat
from oarlock.ops.memory import clone
from oarlock.ops.views import reshaped


def _joined(op: str, tensors: Sequence[Tensor], batch_rank: int) -> Tensor:
    """The elements of all the tensors in one vector, or in one for each sample."""
    shapes = [x._data.shape for x in tensors]
    if any(len(shape) < batch_rank for shape in shapes):
        raise invalid(op, "a batch axis on every input and output", [*map(list, shapes)])
    flat = [(*shape[:batch_rank], math.prod(shape[batch_rank:])) for shape in shapes]
    return concat(list(map(reshaped, tensors, flat)), batch_rank)


@enable_grad()
def _evaluate(
    op: str, func: Callable[..., Any], xs: Tensors, batch_rank: int
) -> tuple[Tensor, Tensor]:
    """The joined outputs of `func`, and the joined inputs that they depend on."""
    inputs = tensor_list(op, "xs", xs)
    joined = new_variable(op, _joined(op, inputs, batch_rank))
    ends = itertools.accumulate((math.prod(x.shape[batch_rank:]) for x in inputs), initial=0)
    arguments = [
        clone(reshaped(joined[..., start:stop], x._data.shape))
        for x, (start, stop) in zip(inputs, itertools.pairwise(ends), strict=True)
    ]
    outputs = tensor_list(op, "the function's result", func(*arguments))
    return _joined(op, outputs, batch_rank), joined


class Jacobian(jacobians.Jacobian):
    """The derivatives of `func(*xs)`: a row per output element and a column per input element.

    With `is_batched`, there is a matrix for each sample. Rows are computed as they are indexed.
    """

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        super().__init__(*_evaluate("Jacobian", func, xs, int(is_batched)), is_batched)


class Hessian(jacobians.Hessian):
    """The `Jacobian` of the gradient of `func`, which gives one number, or one per sample."""

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        outputs, inputs = _evaluate("Hessian", func, xs, int(is_batched))
        if outputs.shape[-1] != 1:
            raise unmet_precondition("Hessian", "one number per sample", outputs.shape[-1])
        with enable_grad():
            (slopes,) = gradients_or_zeros([outputs], [inputs], [None])
        super().__init__(slopes, inputs, is_batched)

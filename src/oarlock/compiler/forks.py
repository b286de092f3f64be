"""Adding the two gradients of a residual fork in the sweep that first reads their sum.

That sweep writes the masked sum, which the residual needs anyway, and so two of nine passes over
memory go. The op here exists only in compiled graphs. It has no gradient, and is not registered.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from oarlock.compiler.rewriting import Rewriter, result_of, steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.ops.normalization import batch_norm_grad

_GRAD = OPS[batch_norm_grad.__name__]


def batch_norm_grad_of_sum(
    addend: Tensor,
    y: Tensor,
    mask: Tensor,
    x: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    axis: int,
    epsilon: float,
    from_batch: bool,
) -> None:
    """`batch_norm_grad(addend + y, ...)`, with the masked sum."""


_GRAD_OF_SUM = Op(
    batch_norm_grad_of_sum,
    lambda addend, *others: _GRAD.infer(*others, True),
    lambda addend, y, *others: _GRAD.kernel(addend + y, *others, True),
    is_composite=False,
    outputs=_GRAD.outputs,
)


def add_in_norm_gradients(graph: Graph) -> Graph:
    users: dict[Value, list[Instruction]] = defaultdict(list)
    for step in steps_of(graph):
        for value in step.operands:
            users[value].append(step)
    sums = {
        result_of(step): step
        for step in steps_of(graph)
        if step.op.name == "add"
        and result_of(step) not in graph.outputs
        and _is_only_masked(step, users[result_of(step)])
    }
    rewriter = Rewriter(graph)
    masked: dict[Value, Value | None] = {}
    for step in steps_of(graph):
        y = step.arguments[0] if step.op is _GRAD else None
        if y is None or y not in sums:
            if step.results[0] not in sums:
                rewriter.append(rewriter.updated(step))
            continue
        _, mask, *others, _ = rewriter.updated(step).arguments
        results: Any
        if y in masked:  # A shortcut's normalisation.
            results = (
                *rewriter.call(_GRAD, masked[y], None, *others, False).results[:3],
                masked[y],
            )
        else:
            addends = rewriter.updated(sums[y]).arguments
            results = rewriter.call(_GRAD_OF_SUM, *addends, mask, *others).results
            masked[y] = results[3]
        pairs = zip(step.results, results, strict=True)
        rewriter.replacements.update((old, new) for old, new in pairs if old is not None)
    return rewriter.finish()


def _is_only_masked(addition: Instruction, users: list[Instruction]) -> bool:
    """Whether the sum is only the gradient of normalisations that share a mask."""
    total = result_of(addition)
    if any((x.shape, x.dtype) != (total.shape, total.dtype) for x in addition.operands):
        return False
    if any(user.op is not _GRAD or total in user.operands[1:] for user in users):
        return False
    masks = {user.arguments[1] for user in users}
    return len(masks) == 1 and None not in masks

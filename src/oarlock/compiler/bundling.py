"""For the GPU: one launch for the small steps that a network has for each of its weights.

These are the casts of mixed precision, of weights and of their gradients, and the updates of
running statistics. The ops here exist only in compiled graphs.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

from oarlock.backends import devices
from oarlock.compiler.rewriting import result_of, steps_of, viewed_roots
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op, TensorType
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import FLOATING, NumpyDType

# In elements. A larger array fills the GPU by itself.
_LARGEST_BUNDLED = 2**22
# Gradients wait for their bundle, so it ends at this size.
_MOST_WAITING = 2**23


def cast_each(arrays: Sequence[Tensor], dtype: NumpyDType) -> None:
    """`cast` for each."""


def moving_averages(runnings: Sequence[Tensor], batches: Sequence[Tensor], momentum: float) -> None:
    """`moving_average` for each pair."""


def bundle_small_steps(graph: Graph) -> Graph:
    """Steps that read only inputs go first, and those that give only outputs wait for others."""
    steps, roots = steps_of(graph), viewed_roots(graph)
    given = {*graph.inputs, *graph.constants}
    read = {roots.get(x, x) for step in steps if not _is_view(step) for x in step.operands}
    early: list[Instruction] = []
    waiting: list[Instruction] = []
    later: list[Instruction] = []
    waited_for: set[Value] = set()
    elements = 0
    for step in steps:
        result, kind = result_of(step), _kind_of(step)
        if (kind or _is_view(step)) and given.issuperset(roots.get(x, x) for x in step.operands):
            early.append(step)
        elif (kind and result not in read) or roots.get(result) in waited_for:
            waiting.append(step)
            waited_for.add(result)
            elements += math.prod(result.shape) if kind else 0
        else:
            later.append(step)
        if elements >= _MOST_WAITING:
            later += _bundled(waiting)
            waiting, waited_for, elements = [], set(), 0
    views = [step for step in early if _is_view(step)]
    first = views + _bundled([step for step in early if not _is_view(step)])
    ordered = [*first, *later, *_bundled(waiting)]
    return Graph(graph.inputs, graph.constants, [*ordered], graph.outputs)


def _is_view(step: Instruction) -> bool:
    return step.op.view_strides is not None


def _kind_of(step: Instruction) -> Hashable:
    """What the steps of one bundle share, or None for a step that joins none."""
    if step.op.name not in ("cast", "moving_average"):
        return None
    result, dtypes = result_of(step), tuple(x.dtype for x in step.operands)
    is_small = 0 < math.prod(result.shape) <= _LARGEST_BUNDLED
    if not is_small or not FLOATING.issuperset([result.dtype, *dtypes]):
        return None
    return step.op.name, dtypes, step.arguments[-1]


def _bundled(steps: list[Instruction]) -> list[Instruction]:
    """For independent steps, and views of their results."""
    bundles: dict[Hashable, list[Instruction]] = {}
    for step in steps:
        bundles.setdefault(_kind_of(step), []).append(step)
    views = bundles.pop(None, [])
    return [_as_one(each) if each[1:] else each[0] for each in bundles.values()] + views


def _as_one(steps: list[Instruction]) -> Instruction:
    results = tuple(map(result_of, steps))
    types = tuple(TensorType(x.shape, x.dtype) for x in results)
    declaration: Any = cast_each if steps[0].op.name == "cast" else moving_averages
    op = Op(
        declaration,
        lambda *arguments: types,
        getattr(devices.gpu().bundles, declaration.__name__),
        is_composite=False,
        outputs=tuple(f"out_{position}" for position in range(len(results))),
    )
    operands = map(list, zip(*(step.operands for step in steps), strict=True))
    return Instruction(op, [*operands, steps[0].arguments[-1]], results)

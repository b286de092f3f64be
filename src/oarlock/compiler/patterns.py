"""Recognising the parts of a residual network."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, NamedTuple

from oarlock.backends.shared.channel_maps import RELU, RELU6, Rectifier
from oarlock.compiler.rewriting import result_of
from oarlock.core.graph import Graph, Instruction, Value

_RECTIFIERS = {"relu": RELU, "relu6": RELU6}


class SoleUses:
    """Looks up the instructions that a pattern may absorb: those whose result has one use."""

    def __init__(self, graph: Graph, candidates: list[Instruction]) -> None:
        self.uses = uses = Counter(value for step in graph.instructions for value in step.operands)
        uses.update(graph.outputs)
        self._steps = {result_of(step): step for step in candidates if uses[result_of(step)] == 1}

    def producer(self, value: Value) -> Instruction | None:
        return self._steps.get(value)


class Ending(NamedTuple):
    """One way to read an instruction as `rectifier(main + residual)`. Both parts are optional."""

    main: Instruction
    residual: Value | None
    rectifier: Rectifier | None
    # The rectifier and the addition.
    steps: list[Instruction]


def endings(last: Instruction, sole_uses: SoleUses) -> list[Ending]:
    rectifier = _RECTIFIERS.get(last.op.name)
    inner = sole_uses.producer(last.arguments[0]) if rectifier else last
    if inner is None:
        return []
    if inner.op.name != "add":
        return [Ending(inner, None, rectifier, [last] if rectifier else [])]
    x, y = inner.arguments
    return [
        Ending(main, residual, rectifier, [last, inner])
        for value, residual in ((x, y), (y, x))
        if x.shape == y.shape and (main := sole_uses.producer(value)) is not None
    ]


class Branch(NamedTuple):
    """A convolution and the batch norm over its channels."""

    convolution: Instruction
    norm: Instruction

    @property
    def settings(self) -> tuple[Any, ...]:
        """`groups`, `channels_last` and `epsilon`, which a unit's two branches share."""
        return *self.convolution.arguments[4:], self.norm.arguments[6]


def match_branch(norm: Instruction | None, sole_uses: SoleUses) -> Branch | None:
    if norm is None or norm.op.name != "batch_norm":
        return None
    convolution = sole_uses.producer(norm.arguments[0])
    if convolution is None or convolution.op.name != "conv2d":
        return None
    bias, channels_last = convolution.arguments[2], convolution.arguments[5]
    if norm.arguments[5] != (3 if channels_last else 1):
        return None
    # A batch with one value per channel is passed on as it is, so nothing cancels the bias.
    shape = norm.arguments[0].shape
    if bias is not None and math.prod(shape) <= shape[norm.arguments[5]]:
        return None
    # Under mixed precision the vectors are wider than the images, but they agree.
    if bias is not None and len({vector.dtype for vector in norm.operands[1:]}) > 1:
        return None
    return Branch(convolution, norm)

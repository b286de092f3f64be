"""Finding convolution, batch norm, a residual and a rectifier, and making them one unit."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.shared.channel_maps import RELU, RELU6
from oarlock.compiler.patterns import Branch, Ending, SoleUses, endings, match_branch
from oarlock.compiler.rewriting import Rewriter, result_of, steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import FLOAT64
from oarlock.ops.relu6_unit import relu6_unit


class _Unit(NamedTuple):
    main: Branch
    shortcut: Branch | None
    ending: Ending


def form_resnet_units(graph: Graph) -> Graph:
    """Rewrite `relu(BN(conv(x)) + r)` and its parts. Values and gradients stay as they were."""
    body, postponed = _postpone_uses_of_statistics(steps_of(graph))
    sole_uses = SoleUses(graph, body)
    units: dict[Instruction, _Unit] = {}
    absorbed: set[Instruction] = set()
    for step in reversed(body):
        if step not in absorbed and (unit := _match_unit(step, sole_uses)) is not None:
            units[step] = unit
            absorbed.update(unit.main, unit.shortcut or (), unit.ending.steps)
    if not units:
        return graph
    rewriter = Rewriter(graph)
    for step in body + postponed:
        if step in units:
            rewriter.replacements[result_of(step)] = _emit_unit(rewriter, units[step])
        elif step not in absorbed:
            rewriter.append(rewriter.updated(step))
    return rewriter.finish()


def _postpone_uses_of_statistics(
    steps: list[Instruction],
) -> tuple[list[Instruction], list[Instruction]]:
    """A unit runs where its last part did, which is after the update of the running statistics."""
    body, postponed = [], []
    late: set[Value | None] = set()
    effects_wait = False
    for step in steps:
        if not late.isdisjoint(step.operands) or (effects_wait and step.has_effects):
            postponed.append(step)
            late.update(step.results)
            effects_wait |= step.has_effects
        else:
            body.append(step)
            if step.op.name == "batch_norm":
                late.update(step.results[1:])
    return body, postponed


def _match_unit(last: Instruction, sole_uses: SoleUses) -> _Unit | None:
    for ending in endings(last, sole_uses):
        if (main := match_branch(ending.main, sole_uses)) is None:
            continue
        if ending.residual is not None:
            if ending.rectifier is RELU6:
                return None
            shortcut = match_branch(sole_uses.producer(ending.residual), sole_uses)
            if shortcut is not None and shortcut.settings == main.settings:
                return _Unit(main, shortcut, ending)
        return _Unit(main, None, ending)
    return None


def _emit_unit(rewriter: Rewriter, unit: _Unit) -> Value:
    main, shortcut, (_, residual, rectifier, _) = unit
    x, window_x = _branch_arguments(rewriter, main)
    z, window_z = [residual and rewriter.current(residual), *[None] * 5], None
    if shortcut is not None:
        z, window_z = _branch_arguments(rewriter, shortcut)
    if rectifier is RELU6:
        step = rewriter.call(OPS[relu6_unit.__name__], *x, window_x, *main.settings)
    else:
        settings = window_x, window_z, *main.settings, rectifier is RELU
        step = rewriter.call(OPS["resnet_unit"], *x, *z, *settings)
    _report_statistics(rewriter, main, *filter(None, step.results[3:5]))
    if shortcut is not None:
        _report_statistics(rewriter, shortcut, *filter(None, step.results[6:8]))
    return result_of(step)


def _branch_arguments(rewriter: Rewriter, branch: Branch) -> tuple[list[Value | None], Any]:
    """The unit's six tensors for one branch, and its window."""
    emit = rewriter.emit
    images, weight, bias, window, *_ = rewriter.updated(branch.convolution).arguments
    _, scale, shift, mean, variance, _, epsilon = rewriter.updated(branch.norm).arguments
    channels, dtype = weight.shape[:1], (scale or shift or mean or weight).dtype
    if bias is not None and bias.dtype != dtype:
        bias = emit("cast", bias, dtype)
    scale = scale or emit("full", channels, 1, dtype)
    shift = shift or emit("full", channels, 0, dtype)
    # The unit's convolution has no bias.
    if bias is not None and variance is None:
        # The batch's mean cancels it, but it must get gradients of zero. Through the scale it
        # does so at higher orders too.
        scale = emit("add", scale, emit("multiply", bias, rewriter.constant(np.zeros((), dtype))))
    elif bias is not None:
        widened = emit("add", variance, rewriter.constant(np.array(epsilon, dtype)))
        gain = emit("divide", scale, emit("sqrt", emit("stop_gradient", widened)))
        shift = emit("add", shift, emit("multiply", bias, gain))
    return [images, weight, scale, shift, mean, variance], window


def _report_statistics(rewriter: Rewriter, branch: Branch, mean: Value, variance: Value) -> None:
    bias, given_mean = branch.convolution.arguments[2], branch.norm.arguments[3]
    if bias is not None and given_mean is None:
        offset = rewriter.emit("stop_gradient", rewriter.current(bias))
        mean = rewriter.emit("add", mean, rewriter.emit("cast", offset, FLOAT64))
    statistics = filter(None, branch.norm.results[1:])
    rewriter.replacements.update(zip(statistics, (mean, variance), strict=True))

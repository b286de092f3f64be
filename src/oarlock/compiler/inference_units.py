"""Units whose result is all that a graph uses, so that a kernel need write nothing else.

The op here exists only in compiled graphs. It has no gradient, and is not registered.
"""

from __future__ import annotations

from typing import Any

from oarlock.backends.shared.channel_maps import RELU, RELU6, Rectifier
from oarlock.compiler.patterns import SoleUses
from oarlock.compiler.rewriting import result_of, steps_of
from oarlock.core.graph import Graph, Instruction
from oarlock.core.op import Op
from oarlock.core.registry import OPS
from oarlock.core.tensor import Tensor
from oarlock.foundation.windows import Window
from oarlock.ops.relu6_unit import relu6_unit
from oarlock.ops.resnet_unit import resnet_unit

_RESNET_UNIT, _RELU6_UNIT = OPS[resnet_unit.__name__], OPS[relu6_unit.__name__]


def inference_unit(
    x: Tensor,
    filter_x: Tensor,
    scale_x: Tensor,
    bias_x: Tensor,
    mean_x: Tensor,
    variance_x: Tensor,
    z: Tensor | None,
    filter_z: Tensor | None,
    scale_z: Tensor | None,
    bias_z: Tensor | None,
    mean_z: Tensor | None,
    variance_z: Tensor | None,
    window_x: Window,
    window_z: Window | None,
    groups: int,
    channels_last: bool,
    epsilon: float,
    rectifier: Rectifier | None,
) -> None:
    """The first result of `resnet_unit` or of `relu6_unit`, by given statistics."""


def _on_cpu(*arguments: Any) -> Any:
    *others, rectifier = arguments
    if rectifier == RELU6:
        return _RELU6_UNIT.kernel(*others[:6], others[12], *others[14:])[0]
    return _RESNET_UNIT.kernel(*others, rectifier == RELU)[0]


_INFERENCE_UNIT = Op(
    inference_unit,
    lambda *arguments: _RESNET_UNIT.infer(*arguments[:-1], False)[0],
    _on_cpu,
    is_composite=False,
    flops=_RESNET_UNIT.flops,
)


def form_inference_units(graph: Graph) -> Graph:
    uses = SoleUses(graph, []).uses

    def rewritten(step: Instruction) -> Instruction:
        if step.op not in (_RESNET_UNIT, _RELU6_UNIT) or any(x in uses for x in step.results[1:]):
            return step
        if step.op is _RELU6_UNIT:
            *tensors, window = step.arguments[:7]
            arguments = [*tensors, *[None] * 6, window, None, *step.arguments[7:], RELU6]
        else:
            arguments = [*step.arguments[:-1], RELU if step.arguments[-1] else None]
        mean_x, filter_z, mean_z = arguments[4], arguments[7], arguments[10]
        if mean_x is None or (filter_z is not None and mean_z is None):
            return step
        return Instruction(_INFERENCE_UNIT, arguments, (result_of(step),))

    steps = [rewritten(step) for step in steps_of(graph)]
    return Graph(graph.inputs, graph.constants, [*steps], graph.outputs, graph.guards)

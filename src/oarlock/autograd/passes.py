"""Starting a backward pass: into every leaf's `.grad`, or towards chosen tensors."""

from __future__ import annotations

import os
from collections.abc import Sequence

from oarlock import ops as _ops  # noqa: F401 (registers the ops that the engine calls)
from oarlock.autograd.arguments import OptionalTensors, Tensors, gradient_list, tensor_list
from oarlock.autograd.drawing import dump_graph
from oarlock.core.engine import backpropagate, differentiate
from oarlock.core.mode import recording_as
from oarlock.core.node import Node
from oarlock.core.ownership import exclusive
from oarlock.core.tensor import Tensor
from oarlock.core.transfer import beside, beside_inputs
from oarlock.foundation.errors import invalid, unsupported
from oarlock.ops.memory import full

__all__ = ["backward", "grad"]


def backward(
    tensors: Tensors,
    grad_tensors: OptionalTensors = None,
    retain_graph: bool = False,
    *,
    dump_backward_graph_path: str | os.PathLike[str] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of each leaf that they depend on.

    Each tensor is weighted by its entry in `grad_tensors`, or by ones. The pass frees what the
    graph saved, unless `retain_graph` is set.
    """
    outputs = tensor_list("backward", "tensors", tensors)
    weights = gradient_list("backward", "grad_tensors", grad_tensors, outputs)
    if dump_backward_graph_path:
        dump_graph(outputs, dump_backward_graph_path)
    backpropagate(*_starts(outputs, weights), retain_graph=retain_graph, create_graph=False)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensors | set[Tensor] | None = None,
    *,
    dump_backward_graph_path: str | os.PathLike[str] | None = None,
) -> list[Tensor]:
    """The gradient of `outputs` for each of `inputs`. No `.grad` changes.

    With `create_graph` the results can be differentiated in turn, and the graph is retained by
    default. `no_grad_vars` count as constants. An input that the outputs do not depend on is an
    error, or gives None under `allow_unused`.
    """
    if not only_inputs:
        raise unsupported("grad", "only_inputs=False")
    outputs = tensor_list("grad", "outputs", outputs)
    weights = gradient_list("grad", "grad_outputs", grad_outputs, outputs)
    targets = [_target(i, x) for i, x in enumerate(tensor_list("grad", "inputs", inputs))]
    barriers = _barriers(no_grad_vars)
    if dump_backward_graph_path:
        dump_graph(outputs, dump_backward_graph_path)
    found = differentiate(
        *_starts(outputs, weights),
        [target for target in targets if target not in barriers],
        retain_graph=create_graph if retain_graph is None else retain_graph,
        create_graph=bool(create_graph),
        barriers=barriers,
    )
    for position, target in enumerate(targets):
        if target not in found and not allow_unused:
            needs = "inputs that the outputs depend on, or allow_unused=True"
            raise invalid("grad", needs, f"input {position}, which no gradient reaches")

    holders = [[found[target]] if target in found else [] for target in targets]
    del found
    with recording_as(bool(create_graph)):
        # Paddle's annotation leaves None out as well: only `allow_unused` can produce it.
        return [exclusive(holder) if holder else None for holder in holders]  # type: ignore[misc]


def _starts(
    outputs: Sequence[Tensor], weights: Sequence[Tensor | None]
) -> tuple[list[Node], list[Tensor]]:
    """The node and the seed of each output that needs a gradient."""
    roots, seeds = [], []
    for output, weight in zip(outputs, weights, strict=True):
        if (root := output._edge) is not None:
            roots.append(root)
            seeds.append(_seed(output, root, weight))
    return roots, seeds


@beside_inputs
def _seed(output: Tensor, root: Node, weight: Tensor | None) -> Tensor:
    return full(root.shape, 1, root.dtype) if weight is None else beside("backward", weight, output)


def _target(position: int, x: Tensor) -> Node:
    if x._edge is None:
        needs = "floating inputs with stop_gradient=False"
        raise invalid("grad", needs, f"input {position}, which takes no gradient")
    return x._edge


def _barriers(constants: Tensors | set[Tensor] | None) -> set[Node]:
    listed = list(constants) if isinstance(constants, set | list | tuple) else constants
    if listed is None or (isinstance(listed, list) and not listed):
        return set()
    return {x._edge for x in tensor_list("grad", "no_grad_vars", listed) if x._edge is not None}

"""Higher derivatives of fused ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oarlock.core.engine import differentiate
from oarlock.core.junction import Bundle
from oarlock.core.node import Edges, Gradients, Identity
from oarlock.core.tensor import Tensor

if TYPE_CHECKING:
    from oarlock.core.op import Op


def differentiate_body(
    op: Op, arguments: Sequence[Any], grad: Tensor | Bundle, edges: Edges
) -> Gradients:
    """The gradients of a composite, from its plain body, as a graph.

    The fused rules treat saved statistics as constants, which is right for one derivative only.
    `arguments` hold freshly restored tensors, so changing their edges affects nobody else.
    """
    by_name = dict(zip(op.parameters, arguments, strict=True))
    differentiable = [name for rule in op.rules for name in rule.inputs]
    # Each input gets its own node, since inputs may be equal or depend on one another.
    entries: dict[str, Identity] = {}
    for name in op.inputs:
        tensor = by_name[name]
        if tensor is not None and tensor._edge is not None:
            if name in differentiable:
                entries[name] = Identity((tensor._edge,), tensor._data.shape, tensor._data.dtype)
            tensor._edge = entries.get(name)
    targets = [
        None if edge is None else entries[name]
        for name, edge in zip(differentiable, edges, strict=True)
    ]
    outputs = op.as_tuple(op.declaration(*arguments))
    arrived = grad if isinstance(grad, Bundle) else {0: grad}
    # One output need not depend on the inputs that another does.
    positions = [position for position in arrived if outputs[position]._edge is not None]
    found = differentiate(
        [outputs[position]._edge for position in positions],
        [arrived[position] for position in positions],
        [target for target in targets if target is not None],
        retain_graph=True,
        create_graph=True,
        barriers=entries.values(),
    )
    return [None if target is None else found.get(target) for target in targets]

"""Moving a sum and a rectifier that follow a matrix product into the product's own kernel."""

from __future__ import annotations

import math

from oarlock.backends.cpu import matmul as kernels
from oarlock.backends.cpu.channel_maps import Rectifier
from oarlock.compiler.patterns import Ending, SoleUses, endings
from oarlock.compiler.rewriting import result_of, steps_of
from oarlock.core.graph import Graph, Instruction
from oarlock.core.op import Op, TensorType
from oarlock.core.tensor import Tensor
from oarlock.foundation.dtypes import FLOAT32


def finished_product(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    transposed: bool,
    rectifier: Rectifier | None,
) -> None:
    """`rectifier(x @ weight + bias + residual)`, where the matrix `weight` may be `transposed`."""


# It exists only in compiled graphs, so it has no gradient and is not registered.
_FINISHED_PRODUCT = Op(
    finished_product,
    lambda x, weight, bias, residual, transposed, rectifier: TensorType(
        (*x.shape[:-1], weight.shape[0 if transposed else 1]), x.dtype
    ),
    kernels.finished_product,
    is_composite=False,
)


def finish_products(graph: Graph) -> Graph:
    """For a graph that will not be differentiated."""
    steps = steps_of(graph)
    sole_uses, absorbed, backwards = SoleUses(graph, steps), set(), []
    for step in reversed(steps):
        if step in absorbed:
            continue
        if (ending := next(filter(_fits_kernel, endings(step, sole_uses)), None)) is not None:
            absorbed.update([ending.main, *ending.steps])
            x, weight, *others = ending.main.arguments
            bias, transposed = (others[0], False) if len(others) == 1 else (None, others[1])
            arguments = [x, weight, bias, ending.residual, transposed, ending.rectifier]
            step = Instruction(_FINISHED_PRODUCT, arguments, step.results)
        backwards.append(step)
    return Graph(graph.inputs, graph.constants, [*reversed(backwards)], graph.outputs, graph.guards)


def _fits_kernel(ending: Ending) -> bool:
    product = ending.main
    if not ending.steps or product.op.name not in ("linear", "matmul"):
        return False
    (x, weight, third, *_), result = product.arguments, result_of(product)
    transposes_x = product.op.name == "matmul" and third
    return (
        not transposes_x
        and len(weight.shape) == 2
        and all(value.dtype == FLOAT32 for value in (result, ending.residual or result))
        and math.prod(result.shape) * x.shape[-1] >= kernels.LEAST_NATIVE_WORK
        and x.shape[-1] <= kernels.LONGEST_SUM
    )

"""Moving work that surrounds a float32 matrix product into the product's own kernel.

The ops here exist only in compiled graphs. They have no gradients, and are not registered.
"""

from __future__ import annotations

import math

from oarlock.backends.cpu import matmul as kernels
from oarlock.backends.shared.channel_maps import Rectifier
from oarlock.compiler.patterns import Ending, SoleUses, endings
from oarlock.compiler.rewriting import result_of, steps_of
from oarlock.core.graph import Graph, Instruction, Value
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


def weight_and_bias_grads(x: Tensor, upstream: Tensor) -> None:
    """`x.T @ upstream` and `upstream.sum(0)`, for two matrices."""


_WEIGHT_AND_BIAS_GRADS = Op(
    weight_and_bias_grads,
    lambda x, upstream: (
        TensorType((x.shape[1], upstream.shape[1]), x.dtype),
        TensorType(upstream.shape[1:], x.dtype),
    ),
    kernels.weight_and_bias_grads,
    is_composite=False,
    outputs=("weight_grad", "bias_grad"),
    flops=lambda x, upstream: 2 * x.size * upstream.shape[1],
)
_FINISHED_PRODUCT = Op(
    finished_product,
    lambda x, weight, bias, residual, transposed, rectifier: TensorType(
        (*x.shape[:-1], weight.shape[0 if transposed else 1]), x.dtype
    ),
    kernels.finished_product,
    is_composite=False,
    flops=lambda out, x: 2 * out.size * x.shape[-1],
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


def gather_bias_grads(graph: Graph) -> Graph:
    """A linear layer's weight gradient reads all that its bias gradient sums, so it does both."""
    steps = list(steps_of(graph))
    flattened = {result_of(step): step.arguments[0] for step in steps if step.op.name == "reshape"}
    # By the gradient that it reads, the position of a weight's product.
    products: dict[Value, int] = {}
    absorbed = set()
    for position, step in enumerate(steps):
        if _is_weight_grad(step):
            upstream = step.arguments[1]
            products[upstream] = products[flattened.get(upstream, upstream)] = position
        elif step.op.name == "sum" and step.arguments[0] in products:
            summed, axes, keepdim = step.arguments
            product = steps[at := products[summed]]
            sums_rows = tuple(axes) == tuple(range(len(summed.shape) - 1)) and not keepdim
            fits = result_of(step).shape == result_of(product).shape[1:]
            if sums_rows and fits and product.op.name == "matmul":
                results = result_of(product), result_of(step)
                steps[at] = Instruction(_WEIGHT_AND_BIAS_GRADS, product.arguments[:2], results)
                absorbed.add(step)
    kept = (step for step in steps if step not in absorbed)
    return Graph(graph.inputs, graph.constants, [*kept], graph.outputs, graph.guards)


def _is_weight_grad(step: Instruction) -> bool:
    if step.op.name != "matmul":
        return False
    x, upstream, transpose_x, transpose_y = step.arguments
    return bool(
        transpose_x
        and not transpose_y
        and len(x.shape) == len(upstream.shape) == 2
        and x.dtype == FLOAT32
        and math.prod(x.shape) * upstream.shape[1] >= kernels.LEAST_NATIVE_WORK
    )

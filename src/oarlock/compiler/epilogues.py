"""Moving what follows a float32 product into its kernel, while the sums are still in registers.

The ops here exist only in compiled graphs. They have no gradients, and are not registered.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from oarlock.backends.cpu import convolution as kernels
from oarlock.backends.cpu.convolution import Packing
from oarlock.backends.cpu.matmul import LEAST_NATIVE_WORK
from oarlock.backends.shared.channel_maps import Rectifier
from oarlock.compiler.packed_weights import Recipe
from oarlock.compiler.patterns import Ending, SoleUses, endings, match_branch
from oarlock.compiler.rewriting import Rewriter, result_of, steps_of
from oarlock.core.graph import Graph, Instruction, Value
from oarlock.core.op import Op, TensorType, Typed
from oarlock.core.tensor import Tensor
from oarlock.foundation.dims import Shape
from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.windows import Window
from oarlock.ops.convolution import convolution_flops, convolved_shape


def packed_conv2d(
    x: Tensor,
    filters: Tensor,
    bias: Tensor,
    residual: Tensor | None,
    packing: Packing,
    window: Window,
    channels_last: bool,
    rectifier: Rectifier | None,
) -> None:
    """`rectifier(conv2d(x, filters, bias) + residual)`, with the filters packed beforehand."""


def conv2d_input_grad_plus(
    y: Tensor,
    weight: Tensor,
    x_shape: Shape,
    window: Window,
    groups: int,
    channels_last: bool,
    addend: Tensor,
) -> None:
    """`conv2d_input_grad(y, weight) + addend`"""


def _infer_packed(x: Typed, *others: Any) -> TensorType:
    *_, packing, window, channels_last, _ = others
    filters, height, width, depth = packing.filter_shape
    geometry = (filters, depth, height, width), window, packing.groups, channels_last
    return TensorType(convolved_shape("packed_conv2d", x.shape, *geometry), x.dtype)


PACKED_CONV2D = Op(
    packed_conv2d,
    _infer_packed,
    kernels.packed_conv2d,
    is_composite=False,
    flops=lambda out, packing: convolution_flops(out.shape, packing.filter_shape),
)
_INPUT_GRAD_PLUS = Op(
    conv2d_input_grad_plus,
    lambda y, weight, x_shape, *others: TensorType(x_shape, y.dtype),
    kernels.conv2d_input_grad_plus,
    is_composite=False,
    flops=lambda y, weight: convolution_flops(y.shape, weight.shape),
)


def _is_native(step: Instruction) -> bool:
    values = [*step.operands, result_of(step)]
    return all(value.dtype == FLOAT32 and 0 not in value.shape for value in values)


def add_in_epilogues(graph: Graph) -> Graph:
    """Where a residual connection forks, add its gradient as the convolution's is written."""
    sole_uses, rewriter = SoleUses(graph, steps_of(graph)), Rewriter(graph)
    absorbed = set()
    for step in steps_of(graph):
        for main, addend, _, _ in endings(step, sole_uses) if step.op.name == "add" else ():
            if main.op.name == "conv2d_input_grad" and _is_native(main):
                absorbed.add(main)
                step = Instruction(_INPUT_GRAD_PLUS, [*main.arguments, addend], step.results)
                break
        rewriter.append(step)
    rewriter.graph.instructions = [x for x in steps_of(rewriter.graph) if x not in absorbed]
    return rewriter.finish()


class _Layer(NamedTuple):
    """A convolution or a linear layer, perhaps a batch norm by given statistics, and an ending."""

    product: Instruction
    ending: Ending
    sources: tuple[int | None, ...]
    epsilon: float


def use_packed_weights(graph: Graph) -> tuple[Graph, list[Recipe]]:
    """For inference: fold batch norms into weights, and take those packed.

    Each recipe makes two more inputs of the new graph from its old ones.
    """
    steps = steps_of(graph)
    sole_uses = SoleUses(graph, steps)
    positions = {value: position for position, value in enumerate(graph.inputs)}
    layers: dict[Instruction, _Layer] = {}
    absorbed: set[Instruction] = set()
    left_for_units: set[Instruction] = set()
    for step in reversed(steps):
        if step in absorbed or step in left_for_units:
            continue
        found = (_match_layer(ending, sole_uses, positions) for ending in endings(step, sole_uses))
        if (layer := next(filter(None, found), None)) is not None:
            layers[step] = layer
            absorbed.update([layer.product, layer.ending.main, *layer.ending.steps])
        elif (branch := match_branch(step, sole_uses)) is not None:
            left_for_units.add(branch.convolution)

    rewriter = Rewriter(graph)
    recipes: dict[Recipe, list[Value]] = {}
    for step in steps:
        if step in layers:
            rewriter.replacements[result_of(step)] = _emit_layer(rewriter, layers[step], recipes)
        elif step not in absorbed:
            rewriter.append(rewriter.updated(step))
    return rewriter.finish(), list(recipes)


def _match_layer(ending: Ending, sole_uses: SoleUses, positions: dict[Value, int]) -> _Layer | None:
    product, vectors, epsilon = ending.main, [None] * 4, 0.0
    if (branch := match_branch(product, sole_uses)) is not None:
        product, norm = branch
        _, *vectors, _, epsilon = norm.arguments
        if vectors[2] is None or any(sole_uses.uses[x] for x in filter(None, norm.results[1:])):
            return None
    if product.op.name not in ("conv2d", "linear") or not _is_native(product):
        return None
    x, weight, bias, *_ = product.arguments
    if product.op.name == "linear" and math.prod(x.shape) * weight.shape[1] < LEAST_NATIVE_WORK:
        return None
    sources = [weight, bias, *vectors]
    if any(value not in positions for value in filter(None, sources)):
        return None
    return _Layer(product, ending, tuple(value and positions[value] for value in sources), epsilon)


def _emit_layer(rewriter: Rewriter, layer: _Layer, recipes: dict[Recipe, list[Value]]) -> Value:
    x, weight, _, *geometry = rewriter.updated(layer.product).arguments
    residual = layer.ending.residual and rewriter.current(layer.ending.residual)
    weight_shape, shape = weight.shape, result_of(layer.product).shape
    if layer.product.op.name == "linear":  # It is a convolution of images with one pixel.
        pixels = (math.prod(shape[:-1]), 1, 1)
        x = rewriter.emit("reshape", x, (*pixels, x.shape[-1]))
        residual = residual and rewriter.emit("reshape", residual, (*pixels, shape[-1]))
        weight_shape, geometry = (*weight_shape[::-1], 1, 1), [Window(), 1, True]
    window, groups, channels_last = geometry
    packing = kernels.packing_for(x.shape, weight_shape, window, groups, channels_last)
    recipe = Recipe(layer.sources, layer.epsilon, packing)
    if recipe not in recipes:
        shapes = packing.packed_shape, weight_shape[:1]
        recipes[recipe] = [rewriter.new_value(each, FLOAT32) for each in shapes]
        rewriter.graph.inputs += recipes[recipe]
    arguments = residual, packing, window, channels_last, layer.ending.rectifier
    out = result_of(rewriter.call(PACKED_CONV2D, x, *recipes[recipe], *arguments))
    return rewriter.emit("reshape", out, shape)

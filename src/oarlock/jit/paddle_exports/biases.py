"""Giving convolutions and matrix products back their biases, which Paddle exports as additions.

The compiler can then fold a bias, and the batch norm and activation after it, into one kernel.
"""

from __future__ import annotations

import dataclasses
from collections import Counter

from oarlock.jit.paddle_exports.program import Block, Operation, Program


def with_biases(program: Program) -> Block:
    """The program's body, in which such an op has its bias as a third operand."""
    body = program.body
    operations = list(body.walk())
    uses = Counter(number for each in operations for number in each.operands)
    uses.update(number for each in operations for block in each.blocks for number in block.results)
    uses.update(body.results)
    written = {number for each in operations if each.name[-1:] == "_" for number in each.operands}
    finder = _Finder(
        {x.number: x.type.shape for x in program.weights if x.number not in written},
        {
            each.results[0]: each
            for each in body.operations
            if len(each.results) == 1 and each.results[0] not in written and not each.stops_gradient
        },
    )
    replaced: dict[Operation, Operation | None] = {}
    for add in body.operations:
        if add.name != "add" or len(add.operands) != 2 or add.attributes or add.stops_gradient:
            continue
        product = finder.producers.get(add.operands[0])
        if product is None or uses[add.operands[0]] != 1:
            continue
        if (bias := finder.bias(product, add.operands[1])) is not None:
            operands = (*product.operands, bias)
            replaced[product] = dataclasses.replace(product, operands=operands, results=add.results)
            replaced[add] = None
    kept = (replaced.get(each, each) for each in body.operations)
    return dataclasses.replace(body, operations=tuple(filter(None, kept)))


@dataclasses.dataclass
class _Finder:
    """Knows only values that nothing writes to."""

    weight_shapes: dict[int, tuple[int, ...]]
    producers: dict[int, Operation]

    def bias(self, product: Operation, addend: int) -> int | None:
        """The weight that `addend` is, if it has one element for each of the product's channels."""
        if len(product.operands) != 2:
            return None
        shape = self.weight_shapes.get(product.operands[1], ())
        if product.name == "matmul" and len(shape) == 2 and not any(product.attributes.values()):
            return addend if self.weight_shapes.get(addend) == shape[1:] else None
        if product.name not in ("conv2d", "depthwise_conv2d") or len(shape) != 4:
            return None
        reshape = self.producers.get(addend)
        if reshape is None or reshape.name != "reshape" or len(reshape.operands) != 2:
            return None
        bias, target = reshape.operands[0], self.producers.get(reshape.operands[1])
        if self.weight_shapes.get(bias) != shape[:1] or not target:
            return None
        is_last = product.attributes.get("data_format") == "NHWC"
        forms = [[1, 1, 1, size] if is_last else [1, size, 1, 1] for size in (-1, shape[0])]
        is_aligned = target.name == "full_int_array" and target.attributes.get("value") in forms
        return bias if is_aligned else None

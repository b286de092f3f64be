"""What an instruction may contribute to a fused loop, and the op that runs a group of them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oarlock.backends.shared.expressions import Reduced, converted
from oarlock.compiler.loops import Loops, Traits
from oarlock.core.graph import Instruction, Region, Value
from oarlock.core.op import Fusion, Kind, Op, TensorType, Typed
from oarlock.foundation.dims import Shape
from oarlock.foundation.errors import invalid
from oarlock.foundation.scalar import Expr, applied

_REDUCTION_PARAMETERS = [("axes", Kind.ATTRIBUTE), ("keepdim", Kind.ATTRIBUTE)]


class Member(NamedTuple):
    """An instruction that can run in a loop over `shape`."""

    instruction: Instruction
    shape: Shape
    traits: Traits
    # For a reduction.
    axes: tuple[int, ...] = ()

    @property
    def results(self) -> list[Value]:
        return list(filter(None, self.instruction.results))


def as_member(instruction: Instruction | Region, loops: Loops) -> Member | None:
    """None unless the op's declaration tells all that its kernel does, and the device gains."""
    if isinstance(instruction, Region) or instruction.has_effects or instruction.op.overwrites:
        return None
    op = instruction.op
    if op.fusion is Fusion.ELEMENTWISE and op.scalar is not None:
        return _as_elementwise(instruction, loops)
    if op.fusion is Fusion.REDUCTION:
        return _as_reduction(instruction, loops)
    return None


def _fits(shape: Shape, loops: Loops) -> bool:
    return all(isinstance(size, int) for size in shape) and loops.takes(math.prod(shape))


def _as_elementwise(instruction: Instruction, loops: Loops) -> Member | None:
    shape, *others = (result.shape if result else () for result in instruction.results)
    if not _fits(shape, loops) or any(other != shape for other in others):
        return None
    operands = instruction.operands
    inputs = {value: Expr("input", value=position) for position, value in enumerate(operands)}
    try:
        traits = loops.map_traits(instruction, _expressions(instruction, inputs))
    except Exception:  # Rules are users' code, and may use any part of NumPy.
        return None
    return Member(instruction, tuple(shape), traits)


def _as_reduction(instruction: Instruction, loops: Loops) -> Member | None:
    if list(instruction.op.parameters.items())[1:] != _REDUCTION_PARAMETERS:
        return None
    (x, axes, _), dtypes = instruction.arguments, [r and r.dtype for r in instruction.results]
    if not (isinstance(x, Value) and [x.dtype] == dtypes and _fits(x.shape, loops)):
        return None
    axes = tuple(sorted(axis for axis in axes if x.shape[axis] > 1))
    traits = loops.reduction_traits(instruction.op.scalar, x.dtype)
    return Member(instruction, tuple(x.shape), traits, axes) if axes and traits else None


def _expressions(instruction: Instruction, known: Mapping[Value, Expr]) -> list[Expr]:
    """A rule takes the tensors and numbers. Other attributes may only give the result's type."""
    op, results = instruction.op, list(filter(None, instruction.results))
    arguments: list[Any] = []
    for argument in instruction.arguments:
        if isinstance(argument, Value):
            arguments.append(known[argument])
        elif type(argument) in (int, float):
            arguments.append(argument)
        elif not _describes(argument, results[0]):
            raise invalid(op.name, "attributes that its scalar rule accounts for", argument)
    assert op.scalar is not None
    exprs = applied(op.scalar, *arguments)
    return [converted(expr, result.dtype) for expr, result in zip(exprs, results, strict=True)]


def _describes(attribute: Any, result: Value) -> bool:
    if isinstance(attribute, np.dtype):
        return bool(attribute == result.dtype)
    return isinstance(attribute, tuple) and attribute == result.shape


@dataclass(eq=False, repr=False, kw_only=True)
class FusedOp(Op):
    """Has a kernel and a shape rule, but no forward and no gradient: it is made after both."""

    members: list[Instruction]
    arity: int

    def __post_init__(self) -> None:
        self.name = f"fused[{', '.join(member.op.name for member in self.members)}]"
        self.parameters = {f"x{position}": Kind.TENSOR for position in range(self.arity)}


def fused_instruction(
    members: Sequence[Member],
    needed: Collection[Value],
    sources: Mapping[Value, Value],
    loops: Loops,
) -> Instruction:
    """One loop for the `needed` results. It reads `sources[value]` in place of a broadcast."""
    known: dict[Value, Expr] = {}
    operands: list[Value] = []
    stored: dict[Value, Expr] = {}
    reduced: dict[Value, Reduced] = {}
    axes: tuple[int, ...] = ()
    for member in members:
        instruction = member.instruction
        for value in instruction.operands:
            if (source := sources.get(value, value)) not in known:
                known[source] = Expr("input", value=len(operands))
                operands.append(source)
            known[value] = known[source]
        if not member.axes:
            known.update(zip(member.results, _expressions(instruction, known), strict=True))
            stored |= {value: known[value] for value in member.results if value in needed}
        elif (result := member.results[0]) in needed:
            assert instruction.op.scalar is not None
            x, axes = known[instruction.arguments[0]], member.axes
            reduced[result] = Reduced(x, instruction.op.scalar, tuple(result.shape), result.dtype)

    results = (*stored, *reduced)
    operand_types = [TensorType(x.shape, x.dtype) for x in operands]
    types = tuple(TensorType(x.shape, x.dtype) for x in results)
    dtypes = [x.dtype for x in operands]

    def infer(*arrays: Typed) -> Any:
        if (got := [(x.shape, x.dtype) for x in arrays]) != operand_types:
            raise invalid("fused loop", f"operands of types {operand_types}", got)
        return types[0] if len(types) == 1 else types

    kernel = loops.kernel(members[0].shape, dtypes, [*stored.values()], [*reduced.values()], axes)
    op = FusedOp(
        declaration=kernel,
        infer=infer,
        kernel=kernel,
        is_composite=False,
        outputs=tuple(f"out{position}" for position in range(len(results))),
        members=[member.instruction for member in members],
        arity=len(operands),
    )
    return Instruction(op, [*operands], results)

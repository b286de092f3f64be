"""What each device's fused loops can do, and which are worth making."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from oarlock.backends import devices
from oarlock.backends.cpu import fused
from oarlock.backends.cpu.copies import LARGE
from oarlock.backends.cpu.native.formula import formula_of
from oarlock.core.graph import Instruction
from oarlock.foundation.dtypes import FLOAT32, FLOATING, NumpyDType
from oarlock.foundation.scalar import Expr, ScalarRule


class Traits(NamedTuple):
    """Of one instruction that a loop can hold."""

    is_copy: bool
    # Whether a loop of it alone would gain nothing over the op's own kernel.
    is_fast_alone: bool


class Loops(Protocol):
    def takes(self, elements: int) -> bool: ...

    def map_traits(self, step: Instruction, results: Sequence[Expr]) -> Traits:
        """Raises if no loop can compute `results` from the step's operands."""

    def reduction_traits(self, rule: ScalarRule | None, dtype: NumpyDType) -> Traits | None: ...

    def kernel(self, *arguments: Any) -> Callable[..., Any]:
        """The back end's `FusedKernel`."""


class CpuLoops:
    def takes(self, elements: int) -> bool:
        return elements >= LARGE

    def map_traits(self, step: Instruction, results: Sequence[Expr]) -> Traits:
        formula = formula_of(results, [x.dtype for x in step.operands])
        functions = [each.function for each in formula.steps]
        inputs = [each.dtype for each in formula.steps if each.function == "input"]
        # The op's own kernel is then one pass: a generated loop, or a single call of NumPy.
        is_float = {*formula.result_dtypes, *inputs} == {FLOAT32}
        is_single = len(functions) == len(inputs) + 1 and functions[-1] != "where"
        is_one_pass = formula.is_exact and (is_float or is_single or len(functions) == 1)
        return Traits(is_copy=functions == ["input"], is_fast_alone=is_one_pass)

    def reduction_traits(self, rule: ScalarRule | None, dtype: NumpyDType) -> Traits | None:
        is_possible = dtype == FLOAT32 and fused.can_reduce(rule)
        return Traits(is_copy=False, is_fast_alone=False) if is_possible else None

    def kernel(self, *arguments: Any) -> Callable[..., Any]:
        return fused.FusedKernel(*arguments)


class GpuLoops:
    def takes(self, elements: int) -> bool:
        """However small the tensors, a loop saves launches."""
        return elements > 0

    def map_traits(self, step: Instruction, results: Sequence[Expr]) -> Traits:
        formula = devices.gpu().fused.formula_of(results, [x.dtype for x in step.operands])
        # An op with numbers for attributes may have only its array code.
        has_numbers = any(type(argument) in (int, float) for argument in step.arguments)
        return Traits(is_copy=formula.results == ("x0",), is_fast_alone=not has_numbers)

    def reduction_traits(self, rule: ScalarRule | None, dtype: NumpyDType) -> Traits | None:
        is_possible = dtype in FLOATING and devices.gpu().fused.can_reduce(rule)
        return Traits(is_copy=False, is_fast_alone=True) if is_possible else None

    def kernel(self, *arguments: Any) -> Callable[..., Any]:
        kernel: Callable[..., Any] = devices.gpu().fused.FusedKernel(*arguments)
        return kernel

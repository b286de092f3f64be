"""Turning a program's operations into steps that are ready to run, or saying which cannot be."""

from __future__ import annotations

import functools
import inspect
import keyword
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from oarlock.jit.paddle_exports.biases import with_biases
from oarlock.jit.paddle_exports.mappings import MAPPINGS
from oarlock.jit.paddle_exports.program import ABSENT, Block, Operation, Program
from oarlock.jit.saving.fields import FormatError, malformed

_MOST_LISTED = 50


@dataclass(frozen=True, eq=False)
class Step:
    """Operands and results are variables. An op in place assigns to one that exists."""

    name: str
    # None for `if` and `while`.
    function: Callable[..., Any] | None
    operands: tuple[int, ...]
    results: tuple[int, ...]
    stops_gradient: bool
    plans: tuple[Plan, ...]
    # The variables from outside that the plans assign to.
    assigned: tuple[int, ...]

    def uses(self) -> set[int]:
        return {*self.operands, *self.assigned}.union(*(plan.captured for plan in self.plans))


@dataclass(frozen=True, eq=False)
class Plan:
    arguments: tuple[int, ...]
    # Each step, and the variables that nothing needs after it.
    steps: tuple[tuple[Step, tuple[int, ...]], ...]
    results: tuple[int, ...]
    # The variables from outside that it uses, and those that it assigns to.
    captured: frozenset[int]
    assigned: tuple[int, ...]


def plan_program(program: Program) -> Plan:
    """Raises NotImplementedError, with all that the program has and no mapping handles."""
    planner = _Planner()
    plan = planner.plan(with_biases(program))
    if planner.unhandled:
        entries = [f"{name} ({count}x)" for name, count in sorted(planner.unhandled.items())]
        more = f" and {len(entries) - _MOST_LISTED} more" if entries[_MOST_LISTED:] else ""
        raise NotImplementedError(
            f"it has ops that Oarlock cannot run: {', '.join(entries[:_MOST_LISTED])}{more}"
        )
    return plan


class _Planner:
    def __init__(self) -> None:
        self.unhandled = Counter[str]()
        # The result of an op in place is another name for its operand's variable.
        self._variables: dict[int, int] = {}

    def plan(self, block: Block) -> Plan:
        steps = list(map(self._step, block.operations))
        results = self._variables_of(block.results)
        defined = {ABSENT, *block.arguments}
        defined.update(number for each in block.operations for number in each.results)
        assigned = {
            number for step in steps for number in (*step.results, *step.assigned)
        } - defined
        needed, schedule = {ABSENT, *results, *assigned}, []
        for step in reversed(steps):
            dead = step.uses().union(step.results) - needed
            schedule.append((step, tuple(dead)))
            needed |= dead
        return Plan(
            block.arguments,
            tuple(reversed(schedule)),
            results,
            frozenset(needed - defined),
            tuple(sorted(assigned)),
        )

    def _variables_of(self, numbers: Iterable[int]) -> tuple[int, ...]:
        return tuple(self._variables.get(number, number) for number in numbers)

    def _step(self, operation: Operation) -> Step:
        name, operands = operation.name, self._variables_of(operation.operands)
        plans, function = tuple(map(self.plan, operation.blocks)), None
        if name in ("if", "while"):
            _check_control_flow(operation)
        elif name not in MAPPINGS or plans:
            self.unhandled[f"{name!r:.60}"] += 1
        else:
            function = self._bound(operation)
            if (position := MAPPINGS[name].writes) is not None:
                if not operation.results or operands[position : position + 1] in ((), (ABSENT,)):
                    raise malformed(f"a tensor for {name} to write to", operands)
                self._variables[operation.results[0]] = operands[position]
        return Step(
            name,
            function,
            operands,
            self._variables_of(operation.results),
            operation.stops_gradient,
            plans,
            tuple(sorted({number for plan in plans for number in plan.assigned})),
        )

    def _bound(self, operation: Operation) -> Callable[..., Any]:
        """The op's function, as one of the operands alone."""
        function = MAPPINGS[operation.name].function
        attributes = {
            f"{name}_" if keyword.iskeyword(name) else name: value
            for name, value in operation.attributes.items()
        }
        try:
            _signature(function).bind(*operation.operands, **attributes)
        except TypeError as error:
            self.unhandled[f"{operation.name!r} in a form with {error!s:.100}"] += 1
        return functools.partial(function, **attributes)


_signature = functools.cache(inspect.signature)


def _check_control_flow(operation: Operation) -> None:
    """`if` takes a condition. `while` takes one and its variables, and its body gives them anew."""
    count = len(operation.results)
    forms = [(len(block.arguments), len(block.results)) for block in operation.blocks]
    wanted = (1, [(0, count)] * 2) if operation.name == "if" else (count + 1, [(count, count + 1)])
    if (len(operation.operands), forms) != wanted or operation.attributes:
        raise FormatError(f"the operands, blocks and results of an {operation.name!r} disagree")

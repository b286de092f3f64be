"""Running a plan on tensors: op by op, or into a trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.core.tensor import Tensor
from oarlock.foundation import dtypes
from oarlock.foundation.errors import unsupported
from oarlock.jit import flow
from oarlock.jit.paddle_exports.planning import Plan, Step
from oarlock.jit.paddle_exports.program import ABSENT


def run_plan(plan: Plan, outer: dict[int, Any], arguments: Sequence[Any] = ()) -> list[Any]:
    """The plan's results, and then the new values of the variables that it assigns to."""
    values = {number: outer[number] for number in plan.captured if number in outer}
    values.update(zip((ABSENT, *plan.arguments), (None, *arguments), strict=True))
    for step, dead in plan.steps:
        operands = _read(values, step.operands, step.name)
        if step.name == "if":
            results = _branch(step, values, operands[0])
        elif step.name == "while":
            results = _loop(step, values, operands)
        else:
            results = _apply(step, operands)
        # A mapping leaves out the results that only Paddle's gradient ops would read.
        named = zip((*step.results, *step.assigned), results, strict=False)
        values.update(pair for pair in named if pair[1] is not None)
        for number in dead:
            values.pop(number, None)
    return _read(values, (*plan.results, *plan.assigned), "an output")


def _read(values: dict[int, Any], numbers: Sequence[int], user: str) -> list[Any]:
    try:
        return [values[number] for number in numbers]
    except KeyError:
        raise unsupported(user, "reading what another op keeps for its gradient") from None


def _apply(step: Step, operands: list[Any]) -> Sequence[Any]:
    assert step.function is not None
    try:
        results = step.function(*operands)
    except Exception as error:
        error.add_note(f"While running the op {step.name!r} of the exported program.")
        raise
    results = results if isinstance(results, tuple) else (results,)
    return [_detached(each) for each in results] if step.stops_gradient else results


def _detached(value: Any) -> Any:
    is_floating = isinstance(value, Tensor) and value._data.dtype not in dtypes.EXACT
    return value.detach() if is_floating and not value.stop_gradient else value


def _branch(step: Step, values: dict[int, Any], condition: Tensor) -> Any:
    def take(plan: Plan) -> tuple[Any, ...]:
        results, count = run_plan(plan, values), len(plan.results)
        after = values | dict(zip(plan.assigned, results[count:], strict=True))
        return (*results[:count], *_read(after, step.assigned, "if"))

    then, otherwise = step.plans
    return flow.choose(flow.truth(condition), lambda: take(then), lambda: take(otherwise))


def _loop(step: Step, values: dict[int, Any], operands: list[Any]) -> Any:
    (body,), count = step.plans, len(operands)
    # The condition, the loop's own variables, and those from outside.
    state = (*operands, *_read(values, step.assigned, "while"))

    def advance() -> None:
        nonlocal state
        outer = values | dict(zip(step.assigned, state[count:], strict=True))
        state = tuple(run_plan(body, outer, state[1:count]))

    flow.while_loop(lambda: flow.truth(state[0]), advance, None)
    return state[1:]

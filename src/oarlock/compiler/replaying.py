"""Hands a compiled function to the GPU's recorder of CUDA graphs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any

from oarlock.backends import devices
from oarlock.compiler.executor import Executable
from oarlock.core import linking
from oarlock.core.op import Function, Fusion, Op
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import Array

_SIMPLE = (Fusion.ELEMENTWISE, Fusion.REDUCTION, Fusion.VIEW)


def replaying_function(title: str, run: Executable, lends: Collection[int]) -> Executable:
    """For what `build_executable` makes. The outputs at `lends` are read-only."""

    def code(inputs: list[Array], call: Function | None = None) -> Iterator[tuple[int, Array]]:
        return enumerate(_through(call, run)(*inputs))

    replayer = devices.gpu().Replayer(title, code, lends, borrows=False)

    def function(*inputs: Array) -> Any:
        if linking.is_wrapping():  # A profiler wants to see each kernel.
            return run(*inputs)
        outputs = dict(replayer(list(inputs)))
        return [outputs[position] for position in range(len(outputs))]

    return function


def replaying_steps(title: str, run: Executable, borrows: bool) -> Executable:
    """For what `build_steps` makes. It `borrows` if it reads a function's read-only outputs."""

    def code(inputs: list[Array], call: Function | None = None) -> Any:
        return _through(call, run)(inputs)

    replayer = devices.gpu().Replayer(title, code, (), borrows)
    return lambda inputs: (run if linking.is_wrapping() else replayer)(inputs)


def _through(call: Function | None, run: Executable) -> Executable:
    if call is None:
        return run

    def stand_in(op: Op) -> Callable[..., Any]:
        is_view = op.fusion is Fusion.VIEW
        step = devices.gpu().Step(op.name, linking.plain_kernel(op), is_view, _may_be_recorded(op))
        return functools.partial(call, step)

    return linking.relinked(run, stand_in)


def _may_be_recorded(op: Op) -> bool:
    """Other array code may sort or transform, for which CuPy has plans and waits of its own."""
    is_compilers_own = op.name not in OPS
    is_known = is_compilers_own or op.fusion in _SIMPLE or op.only_moves
    return not op.effects and (is_known or devices.gpu().entry_for(op.name) is not None)

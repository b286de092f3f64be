"""Mixed precision: casting each op's inputs as its declared class asks."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from oarlock.backends.devices import Device
from oarlock.core.mode import Interceptor, Mode, current_mode, set_mode
from oarlock.core.op import Autocast, Fusion, Op
from oarlock.core.registry import OPS
from oarlock.core.transfer import device_among
from oarlock.foundation.dtypes import FLOAT32, HALF, NumpyDType

if TYPE_CHECKING:
    from oarlock.core.junction import Junction
    from oarlock.core.tensor import Tensor

# Float64 is asked for on purpose, so it is never cast.
_CASTABLE = HALF | {FLOAT32}


class Policy(NamedTuple):
    """Which ops run in the half-precision dtype `low`, and which in float32."""

    low: NumpyDType
    # The class for ops that declare no preference.
    others: Autocast
    # Names of ops, which override their declarations.
    always_low: frozenset[str]
    always_full: frozenset[str]
    # Whether ops on the CPU are cast too, though they gain nothing.
    emulates: bool = True

    def dtype_for(self, op: Op, present: list[NumpyDType]) -> NumpyDType:
        """The dtype for the op's inputs, which now have the dtypes `present`."""
        if op.overwrites or op.fusion is Fusion.VIEW:
            return present[0]  # The result is that very memory.
        if op.name in self.always_low or op.name in self.always_full:
            return self.low if op.name in self.always_low else FLOAT32
        wish = op.autocast
        if wish is Autocast.FOLLOW_INPUTS and not op.only_moves:
            wish = self.others
        if wish is Autocast.FOLLOW_INPUTS:
            return present[0] if len(set(present)) == 1 else FLOAT32
        return self.low if wish is Autocast.LOW else FLOAT32


# Apart from the interceptor, so that the innermost block decides, whatever lies between.
_policy: ContextVar[Policy | None] = ContextVar("oarlock_autocast", default=None)
current_policy = _policy.get


@contextmanager
def autocasting(policy: Policy | None) -> Iterator[None]:
    """Cast the inputs of the block's ops by `policy`, or with None leave them alone."""
    before = current_mode().interceptor
    outer = before.outer if isinstance(before, _Caster) else before
    token = _policy.set(policy)
    _install(outer if policy is None else _Caster(outer))
    try:
        yield
    finally:
        _install(before)
        _policy.reset(token)


def _install(interceptor: Interceptor | None) -> None:
    mode = current_mode()
    set_mode(Mode(mode.recording, interceptor, mode.saver))


class _Caster(Interceptor):
    def __init__(self, outer: Interceptor | None) -> None:
        self.outer = outer

    def __call__(self, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        policy = current_policy()
        token = _policy.set(None)
        try:
            if policy is not None:
                arguments = self._cast(policy, op, mode, arguments)
            return self.proceed(op, mode, arguments)
        finally:
            _policy.reset(token)

    def _cast(self, policy: Policy, op: Op, mode: Mode, arguments: tuple[Any, ...]) -> Any:
        deciding = list(arguments)
        kept = [list(op.parameters).index(name) for name in op.float32_inputs]
        for position in kept:
            deciding[position] = None
        present = [x._data.dtype for x in op.tensors_among(deciding) if x._data.dtype in _CASTABLE]
        tensors = op.tensors_among(arguments)
        if not present or not (policy.emulates or device_among(tensors) is Device.GPU):
            return arguments

        def cast(wanted: NumpyDType, x: Tensor) -> Any:
            if x._data.dtype == wanted or x._data.dtype not in _CASTABLE:
                return x
            return self.proceed(OPS["cast"], mode, (x, wanted))

        results = op.map_inputs(functools.partial(cast, policy.dtype_for(op, present)), deciding)
        for position in kept:
            if arguments[position] is not None:
                results[position] = cast(FLOAT32, arguments[position])
        return tuple(results)

    def record_junction(self, node: Junction, outputs: dict[int, Tensor]) -> None:
        with autocasting(None):  # A trace runs the node's backward now.
            super().record_junction(node, outputs)

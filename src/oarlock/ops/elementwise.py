"""The short form of declaration for elementwise ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

from oarlock.backends.cpu.elementwise import map_kernel
from oarlock.core.declare import F, Grads, primitive
from oarlock.core.op import Fusion, Options, TensorType, Typed
from oarlock.foundation.dtypes import Array, NumpyDType
from oarlock.foundation.scalar import ScalarRule
from oarlock.ops.shape_rules import broadcast_shapes


def elementwise(
    rule: ScalarRule,
    /,
    *,
    grads: Grads | None,
    result_dtype: NumpyDType | Callable[[NumpyDType], NumpyDType] | None = None,
    check: Callable[..., None] | None = None,
    kernel: Callable[..., Array] | None = None,
    **options: Unpack[Options],
) -> Callable[[F], F]:
    """Declare an op whose parameters are all `Operand`s.

    `rule` is NumPy code that returns a new array, and is both the kernel and the scalar expression.
    `check` sees the arrays first, and raises for values that have no result. `kernel` replaces
    the one made from `rule`.
    """

    def declare(declaration: F) -> F:
        def infer(*operands: Typed) -> TensorType:
            shape = broadcast_shapes(declaration.__name__, *(x.shape for x in operands))
            if callable(result_dtype):
                return TensorType(shape, result_dtype(operands[0].dtype))
            return TensorType(shape, operands[0].dtype if result_dtype is None else result_dtype)

        options["fusion"], options["fuses_rules"] = Fusion.ELEMENTWISE, True
        run = kernel or map_kernel(rule, declaration.__code__.co_argcount)
        if check is None:
            options["scalar"] = rule
        else:  # A loop made from the rule alone would skip the check.
            options["checked_scalar"] = check, rule
            run = _checked(check, run)
        return primitive(infer=infer, kernel=run, grads=grads, **options)(declaration)

    return declare


def _checked(check: Callable[..., None], kernel: Callable[..., Array]) -> Callable[..., Array]:
    def checked_kernel(*arrays: Array) -> Array:
        check(*arrays)
        return kernel(*arrays)

    return checked_kernel

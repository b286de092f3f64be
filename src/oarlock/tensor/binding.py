"""How functions become Tensor methods and get in-place twins."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock.core.mutation import apply_in_place, become_view
from oarlock.core.operands import ForeignOperand
from oarlock.core.tensor import Operand, Tensor
from oarlock.foundation.errors import invalid
from oarlock.ops.size_checks import differ
from oarlock.tensor.arguments import shape_of

F = TypeVar("F", bound=Callable[..., Any])

# Everything given to Tensor, by name. The type stub is written from this.
MEMBERS: dict[str, Any] = {}


def attach(name: str, member: Any) -> None:
    """Give Tensor a method or a property."""
    if name in MEMBERS:
        raise ValueError(f"Tensor.{name} is defined twice")
    MEMBERS[name] = member
    setattr(Tensor, name, member)


def method(function: F) -> F:
    """Make `function` a Tensor method too."""
    attach(function.__name__, function)
    return function


def synonym(name: str, function: F) -> F:
    """Make `function` a Tensor method under one more name."""
    attach(name, function)
    return function


def operator(stem: str, function: Callable[[Operand, Operand], Tensor]) -> None:
    """Make `function` a binary operator: "pow" gives `__pow__` and `__rpow__`."""

    def direct(x: Operand, y: Operand) -> Tensor:
        try:
            return function(x, y)
        except ForeignOperand:
            return cast(Tensor, NotImplemented)

    def reflected(y: Tensor, x: Operand) -> Tensor:
        return direct(x, y)

    attach(f"__{stem}__", direct)
    attach(f"__r{stem}__", reflected)


def in_place_twin(function: F, *, of_view: bool = False) -> F:
    """The function and method `name_`, which makes its first argument the result of `function`."""
    return _twin(function, become_view if of_view else apply_in_place)


def retyping_twin(function: F) -> F:
    """`in_place_twin`, for a function whose result may have another dtype than its argument."""
    return _twin(function, _apply_retyping)


def _apply_retyping(
    name: str, function: Callable[..., Tensor], x: Tensor, /, *args: Any, **kwargs: Any
) -> Tensor:
    shape = shape_of(name, x)
    # From a copy, because the result's node may save its input.
    result = function(x.clone(), *args, **kwargs)
    if differ(name, result._data.shape, shape):
        raise invalid(name, f"a result of the target's shape, {list(shape)}", list(result.shape))
    apply = apply_in_place if result._data.dtype == x._data.dtype else become_view
    return apply(name, lambda _: result, x)


def _twin(function: F, apply: Callable[..., Tensor]) -> F:
    name = f"{function.__name__}_"
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def twin(*args: Any, **kwargs: Any) -> Tensor:
        if not args and first in kwargs:
            args = (kwargs.pop(first),)
        return apply(name, function, *args, **kwargs)

    signature = inspect.signature(function)
    if "out" in signature.parameters:  # Paddle's twins do not list it.
        shown = [parameter for key, parameter in signature.parameters.items() if key != "out"]
        twin.__signature__ = signature.replace(parameters=shown)  # type: ignore[attr-defined]
    twin.__name__ = twin.__qualname__ = name
    twin.__doc__ = f"`{function.__name__}`, written into its first argument."
    return cast(F, method(twin))

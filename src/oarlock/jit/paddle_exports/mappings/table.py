"""The table of ops, and reading their arguments.

A mapping takes the op's operands by position and its attributes by keyword, so its signature is
the list of attributes that it handles. It writes to no operand. It returns the first result, or a
tuple of the first few; a result that is several tensors is a list.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from oarlock.core.known_values import fixed_contents, is_tracing
from oarlock.core.tensor import Tensor
from oarlock.foundation.errors import unsupported
from oarlock.tensor.arguments import integer, integers, number

F = TypeVar("F", bound=Callable[..., Any])

# Paddle's name for a dtype that is left to the op.
NO_DTYPE = "Undefined(ALL_DTYPE)"


class Mapping(NamedTuple):
    function: Callable[..., Any]
    # The position of the operand whose variable takes the first result, if the op is in place.
    writes: int | None = None


MAPPINGS: dict[str, Mapping] = {}


def maps(*names: str, writes: int | None = None) -> Callable[[F], F]:
    """Enter a function under these names. `relu` also serves its twin in place, `relu_`."""

    def enter(function: F) -> F:
        for name in names:
            MAPPINGS[name] = Mapping(function, writes)
            if not name.endswith("_"):
                MAPPINGS.setdefault(name + "_", Mapping(function, 0))
        return function

    return enter


def map_plainly(module: object, count: int, names: str) -> None:
    """Enter ops without attributes that mean the function of `count` tensors with their name."""
    for name in names.split():
        maps(name)(_of_operands(getattr(module, name), count))


def _of_operands(function: Callable[..., Any], count: int) -> Callable[..., Any]:
    forms: list[Callable[..., Any]] = [
        lambda x: function(x),
        lambda x, y: function(x, y),
        lambda x, y, z: function(x, y, z),
    ]
    return forms[count - 1]


def require(op: str, attribute: str, value: object, *handled: object) -> None:
    if value not in handled:
        raise unsupported(op, f"{attribute}={value!r:.100}")


def as_int(operand: Tensor) -> int:
    """Paddle passes an axis or a count as a tensor."""
    return integer("an operand", "an axis or a count", operand)


def as_ints(operand: Tensor | list[Tensor]) -> list[int]:
    return list(integers("an operand", "sizes or axes", operand))


def as_number(operand: Tensor) -> Any:
    """A Python number where that ties a trace to nothing, and otherwise the tensor."""
    if is_tracing() and fixed_contents(operand) is None:
        return operand
    return number("an operand", "a scalar", operand)


def is_channels_last(op: str, data_format: str) -> bool:
    """Paddle writes the formats of images for lines and volumes too."""
    require(op, "data_format", data_format, "NCHW", "NCDHW", "AnyLayout", "NHWC", "NDHWC")
    return data_format.endswith("C")


def layout(op: str, data_format: str, x: Tensor) -> str:
    """The name that our functions give to that format, at the rank of `x`."""
    axes = "DHW"[5 - x.ndim :]
    return f"N{axes}C" if is_channels_last(op, data_format) else f"NC{axes}"

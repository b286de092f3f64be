"""The second argument order, PyTorch's, that a few of Paddle's functions take."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock.foundation.errors import wrong_type

F = TypeVar("F", bound=Callable[..., Any])


def accepts_other_order(position: int, sign: Any, *names: str) -> Callable[[F], F]:
    """If the argument at `position` is of the type `sign`, it and those after it are `names`."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def reordering(*args: Any, **kwargs: Any) -> Any:
            if position < len(args) <= position + len(names) and isinstance(args[position], sign):
                moved = dict(zip(names, args[position:], strict=False))
                if repeated := sorted(moved.keys() & kwargs):
                    raise wrong_type(function.__qualname__, f"one value for {repeated[0]!r}", "two")
                return function(*args[:position], **moved, **kwargs)
            return function(*args, **kwargs)

        return cast(F, reordering)

    return decorate

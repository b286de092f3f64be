"""Marking a program's own functions as deprecated."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from oarlock.foundation import release
from oarlock.foundation.errors import failed_assertion

__all__ = ["deprecated"]

F = TypeVar("F", bound=Callable[..., Any])


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[F], F]:
    """A decorator that adds a notice to the docstring. At level 1 calls warn, and at 2 they raise.

    There is no warning while `since` is a later release than `paddle.__version__`.
    """
    if not all(isinstance(text, str) for text in (update_to, since, reason)):
        raise failed_assertion("deprecated", "three strings", (update_to, since, reason))
    if level not in (0, 1, 2):
        raise failed_assertion("deprecated", "a level of 0, 1 or 2", repr(level))

    def decorate(function: F) -> F:
        notice = f"{function.__module__}.{function.__name__} is deprecated"
        notice += f" since {since}." if since else "."
        notice += f" Use {update_to} instead." if update_to else ""
        notice += f" Reason: {reason}" if reason else ""
        if function.__doc__:
            function.__doc__ = f"{notice}\n\n{inspect.cleandoc(function.__doc__)}"
        if level == 0:
            return function

        @functools.wraps(function)
        def noticed(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(notice)
            if _numbers(since) <= _numbers(release.FOLLOWED_PADDLE):
                # Python hides a DeprecationWarning from most of the people whom it concerns.
                warnings.warn(notice, FutureWarning, stacklevel=2)
            return function(*args, **kwargs)

        return cast(F, noticed)

    return decorate


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.strip().split(".") if part.isdigit()]

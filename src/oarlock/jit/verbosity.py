"""Paddle's switches for what `to_static` prints. They turn topics of `OARLOCK_DEBUG` on and off."""

from __future__ import annotations

from oarlock.foundation import settings
from oarlock.foundation.errors import wrong_type

__all__ = ["set_code_level", "set_verbosity"]


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """From level 1, print why a function is traced again. From level 2, print its graphs too."""
    level = _level("set_verbosity", level)
    settings.set_debugging("guards", level >= 1, echoes=also_to_stdout)
    settings.set_debugging("graph", level >= 2, echoes=also_to_stdout)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """At any level above 0, print the rewritten source of each function that is converted."""
    settings.set_debugging("code", _level("set_code_level", level) > 0, echoes=also_to_stdout)


def _level(op: str, level: int | None) -> int:
    if not isinstance(level, int | None):
        raise wrong_type(op, "an integer level", repr(level))
    return level or 0

"""Argument checks that datasets, samplers and the loader share."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from oarlock.foundation.errors import failed_assertion, wrong_type


def count(op: str, name: str, value: Any, minimum: int = 1) -> int:
    """`value` as an int of at least `minimum`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(op, f"an integer {name}", repr(value)) from None
    if number < minimum:
        raise failed_assertion(op, f"{name} of at least {minimum}", number)
    return number


def flag(op: str, name: str, value: Any) -> bool:
    """`value` as a bool. The string "False" from a config file would otherwise count as true."""
    if not isinstance(value, int | np.bool_):
        raise wrong_type(op, f"True or False for {name}", repr(value))
    return bool(value)

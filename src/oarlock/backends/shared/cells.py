"""The kinds of recurrent cell."""

from __future__ import annotations

from typing import Literal, TypeAlias

CellKind: TypeAlias = Literal["tanh", "relu", "gru", "lstm"]

GATE_COUNTS: dict[CellKind, int] = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4}

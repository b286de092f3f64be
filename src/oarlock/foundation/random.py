"""The one random generator that ops, initializers and samplers draw from."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

_generator: np.random.Generator | None = None


def generator() -> np.random.Generator:
    """The process's generator. Until `seed` is called it starts from fresh entropy."""
    global _generator
    if _generator is None:
        _generator = np.random.default_rng(fresh_seed())
    return _generator


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


def initial_seed() -> int:
    sequence: Any = generator().bit_generator.seed_seq
    return int(sequence.entropy)


def seed(value: int) -> None:
    global _generator
    _generator = np.random.default_rng(value)


def get_state() -> Mapping[str, Any]:
    return generator().bit_generator.state


def set_state(state: Mapping[str, Any]) -> None:
    generator().bit_generator.state = state

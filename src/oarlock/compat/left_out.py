"""Modules that can be imported, with any name in them, but not used."""

from __future__ import annotations

import importlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from oarlock.compat.paths import LEFT_OUT, WORKING_PARTS
from oarlock.foundation.left_out import Omission


class LeftOutModule(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name, "A part of Paddle that Oarlock leaves out.")
        self.__spec__ = spec_of(name)
        self.__path__ = []

    def __getattr__(self, name: str) -> Any:
        omission = _omission_of(self.__name__)
        if omission is None or name.startswith("__"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        member = self._working(name) or omission.stand_in(f"{self.__name__}.{name}")
        setattr(self, name, member)
        return member

    def _working(self, name: str) -> Any:
        if self.__name__ not in WORKING_PARTS:
            return None
        part = importlib.import_module(WORKING_PARTS[self.__name__])
        return getattr(part, name) if name in part.__all__ else None


def spec_of(name: str) -> ModuleSpec | None:
    """How to import `name`, if it is left out or lies under a module that is."""
    loader: Any = _Loader()
    return ModuleSpec(name, loader, is_package=True) if _omission_of(name) else None


def _omission_of(name: str) -> Omission | None:
    while name and name not in LEFT_OUT:
        name = name.rpartition(".")[0]
    return LEFT_OUT.get(name)


class _Loader:
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return LeftOutModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run."""

"""What decides the weights of a run. The parser imports this, so it imports little."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from oarlock.cli.errors import CommandError

SMALL_MODEL = "small_resnet"
MODELS = (
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *(f"resnext{depth}_{groups}x4d" for depth in (50, 101, 152) for groups in (32, 64)),
    "wide_resnet50_2",
    "wide_resnet101_2",
    SMALL_MODEL,
)
AUGMENTATIONS = ("standard", "no-flip", "none")

# These may move between sittings. What they hold is compared instead.
_PLACES = ("data", "val")


@dataclasses.dataclass(frozen=True)
class Settings:
    """A field for each flag of `oarlock train DATA`, with its default."""

    data: str
    val: str | None = None
    val_fraction: float = 0.2
    model: str = "resnet18"
    pretrained: str | None = None
    size: int = 224
    augment: str = "standard"
    epochs: int = 10
    batch_size: int = 32
    lr: float = 0.001
    seed: int = 0
    ranks: int = 1
    eager: bool = False

    @classmethod
    def chosen(cls, given: Mapping[str, Any]) -> Settings:
        """The settings of a new run."""
        if "val" in given and "val_fraction" in given:
            raise CommandError("needs one of --val and --val-fraction, got both")
        size = {"size": 32} if given.get("model") == SMALL_MODEL else {}
        return cls(**{**size, **given, **_places(given)})

    def continued(self, given: Mapping[str, Any]) -> Settings:
        """The settings of a run that goes on. A flag may be left out, but not changed."""
        changes = [
            f"{_flag(name)} {getattr(self, name)}, not {value}"
            for name, value in given.items()
            if name not in _PLACES and value != getattr(self, name)
        ]
        if changes:
            raise CommandError(f"--resume needs the run's own settings: {'; '.join(changes)}")
        return dataclasses.replace(self, **_places(given))


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The command line that gives these options."""
    flags = [
        _flag(name) if value is True else f"{_flag(name)}{'=' * (name != 'ranks')}{value}"
        for name, value in options.items()
        if name != "data" and value is not None and value is not False
    ]
    return [*flags, "--", str(options["data"])] if "data" in options else flags


def _flag(name: str) -> str:
    return "-n" if name == "ranks" else f"--{name.replace('_', '-')}"


def _places(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: os.path.abspath(given[name]) for name in _PLACES if name in given}

"""The `--device` flag."""

from __future__ import annotations

from oarlock.cli.errors import CommandError
from oarlock.tensor import set_device


def use_device(name: str) -> None:
    try:
        set_device(name)
    except ValueError as error:
        raise CommandError(str(error).replace("set_device: ", f"--device {name} ", 1)) from None

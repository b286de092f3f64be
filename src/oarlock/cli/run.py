"""`oarlock run`."""

from __future__ import annotations

import os
import sys

from oarlock.cli.errors import CommandError
from oarlock.compat.environment import aliased_environment


def main(program: list[str], profile: bool = False) -> None:
    """Become `python PROGRAM...`, with the alias.

    Replacing this process leaves argv, the path, tracebacks, signals and the exit status to Python.
    """
    command = [sys.executable, *_interpreter_options(), *program]
    environment = aliased_environment()
    if profile:
        environment["OARLOCK_PROFILE"] = os.path.abspath("profiler_log")
    os.execve(sys.executable, command, environment)


def _interpreter_options() -> list[str]:
    """The OPTIONS of `python OPTIONS -m oarlock`. Those in a launcher's `#!` line are not ours."""
    main_spec = getattr(sys.modules["__main__"], "__spec__", None)
    if main_spec is None or main_spec.name != "oarlock.__main__":
        return []
    if sys.flags.ignore_environment or sys.flags.no_site:
        raise CommandError("Python's -E, -I and -S would switch the alias off")
    *options, module = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    # The -m may be joined to the module, to other options, or to both: -umoarlock.
    switch = module.partition("moarlock")[0] if module.startswith("-") else options.pop()[:-1]
    return options if switch == "-" else [*options, switch]

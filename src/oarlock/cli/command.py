"""Parses the command line and hands over to a subcommand's module."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from oarlock.cli import arguments
from oarlock.cli.errors import CommandError
from oarlock.foundation.release import VERSION


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `oarlock` command and return its exit status."""
    options = _parse(list(sys.argv[1:] if argv is None else argv))
    command = options.pop("command")
    try:
        importlib.import_module(f"oarlock.cli.{command}").main(**options)
        sys.stdout.flush()
    except CommandError as error:
        from oarlock.cli.terminal import note  # It brings in rich, which `run` does without.

        # The message may quote names and labels.
        for line in f"oarlock {command}: {error}".split("\n"):
            note(line)
        return error.status
    except KeyboardInterrupt:
        print(f"oarlock {command}: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would fail again on flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0


def _parse(words: list[str]) -> dict[str, object]:
    parser = argparse.ArgumentParser(
        prog="oarlock",
        description="Runs PaddlePaddle 3 dynamic-graph programs, fast.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"oarlock {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, usage: str | None = None) -> argparse.ArgumentParser:
        # An abbreviated flag would stop working when a similar one is added.
        return commands.add_parser(
            name, help=summary, description=summary, usage=usage, allow_abbrev=False
        )

    run = command(
        "run",
        "run a Python program with `import paddle` meaning Oarlock",
        usage="oarlock run [--profile] SCRIPT [ARGS ...]\n"
        "       oarlock run [--profile] -m MODULE [ARGS ...]",
    )
    run.add_argument(
        "--profile",
        action="store_true",
        help="at exit, print the time by op and kernel, and write a trace into profiler_log/",
    )

    launch = command(
        "launch",
        "run a program on several ranks, with `import paddle` meaning Oarlock",
        usage="oarlock launch [OPTIONS] SCRIPT [ARGS ...]\n"
        "       oarlock launch [OPTIONS] -m MODULE [ARGS ...]",
    )
    launch.add_argument(
        "-n", dest="ranks", type=arguments.integer(1), metavar="N", help="ranks in all"
    )
    places = launch.add_mutually_exclusive_group()
    places.add_argument("--hosts", metavar="A,B", help="hosts to run on; A:4 gives A four ranks")
    places.add_argument("--hostfile", type=Path, metavar="FILE", help="the same, a host a line")
    launch.add_argument(
        "--gpus", "--devices", metavar="0,1", help="the GPUs that a host's ranks take in turn"
    )
    launch.add_argument("--rsh", metavar="PROGRAM", help="reaches the hosts (default: ssh)")
    launch.add_argument(
        "--timeout", metavar="SECONDS", help="how long a rank waits for others (default: 1800)"
    )
    launch.add_argument(
        "--log-dir",
        type=arguments.directory,
        metavar="DIR",
        help="also keep each rank's output there",
    )

    arguments.add_training(
        command("train", "train a classifier on your pictures, or on handwritten digits")
    )
    arguments.add_predicting(command("predict", "label pictures with the model of a run"))

    explain = command("explain", "print an op's declaration and the source generated from it")
    explain.add_argument("name", nargs="?", metavar="OP", help="leave it out to list the ops")

    inspect = command("inspect", "list what a checkpoint, a model or a run directory holds")
    inspect.add_argument("path", type=Path, metavar="FILE")

    command("info", "show versions, the CPU, GPUs, threads and the kernel cache")

    # What follows `run` belongs to the program, and argparse would interpret some of it.
    if words[:1] == ["run"] and words[1:2] not in (["-h"], ["--help"]):
        profile = words[1:2] == ["--profile"]
        program = words[1 + profile :]
        if program in ([], ["-m"]):
            run.error("needs a script, or -m and a module")
        if program[0].startswith("-") and not program[0].startswith("-m"):
            run.error(f"{program[0]} is unknown; Python's options go in `python -u -m oarlock run`")
        return {"command": "run", "program": program, "profile": profile}
    if words[:1] == ["launch"]:
        start = _start_of_program(words)
        options = vars(parser.parse_args(words[:start]))
        if words[start:] in ([], ["-m"]):
            launch.error("needs a script, or -m and a module")
        return {**options, "program": words[start:]}
    return vars(parser.parse_args(words))


def _start_of_program(words: list[str]) -> int:
    """Each option of `launch` takes one value, which may be joined to it."""
    position = 1
    while position < len(words) and words[position][:1] == "-" and words[position][:2] != "-m":
        word = words[position]
        position += 1 if "=" in word or (word[:2] == "-n" and word[2:]) else 2
    return position

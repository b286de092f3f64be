"""`oarlock launch`."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path

from oarlock.cli.errors import CommandError
from oarlock.compat.environment import aliased_environment
from oarlock.distributed.launching.hosts import parse_list, read_file, spread
from oarlock.distributed.launching.output import Output
from oarlock.distributed.launching.plan import Plan, parse_gpus
from oarlock.distributed.launching.supervisor import Supervisor
from oarlock.foundation import job


def main(
    program: list[str],
    ranks: int | None,
    hosts: str | None = None,
    hostfile: Path | None = None,
    rsh: str | None = None,
    timeout: str | None = None,
    log_dir: Path | None = None,
    gpus: str | None = None,
    labels_first_rank: bool = True,
) -> None:
    """Run `python PROGRAM...` on each rank, with the alias, until all have ended or one fails."""
    try:
        places, chosen = {}, parse_gpus("--gpus", gpus)
        if chosen and hosts is None and hostfile is None:
            ranks = ranks or len(chosen)
        if hosts is not None or hostfile is not None:
            places = spread(
                parse_list(hosts or "") if hostfile is None else read_file(hostfile), ranks
            )
        elif ranks is None or rsh is not None:
            raise CommandError("--rsh needs hosts" if rsh else "needs -n, --hosts or --hostfile")
        if rsh is not None and shutil.which(rsh) is None:
            raise CommandError(f"--rsh needs a program, got {rsh!r}")
        if not program[0].startswith("-") and not Path(program[0]).exists():
            raise CommandError(f"needs a script, and there is no {program[0]}")
        plan = Plan(
            [sys.executable, *program],
            ranks or sum(places.values()),
            places,
            rsh and shutil.which(rsh),
            job.timeout() if timeout is None else job.seconds_from("--timeout", timeout),
            aliased_environment(),
            chosen,
        )
        failure = Supervisor(plan, Output(log_dir, labels_first_rank)).run()
    except BrokenPipeError:
        raise
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        raise CommandError(str(error).removeprefix("launch: ")) from None
    if failure is not None:
        raise CommandError(failure.message, failure.status)

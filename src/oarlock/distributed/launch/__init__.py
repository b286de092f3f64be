"""Paddle's launcher: `python -m paddle.distributed.launch --nproc_per_node 2 train.py`."""

from __future__ import annotations

import signal
import sys
from pathlib import Path

__all__ = ["launch"]


def launch() -> None:
    """Run the job that the command line describes, and exit with its status."""
    import argparse  # Every `import oarlock` loads this module.

    from oarlock.distributed.launching.output import Output
    from oarlock.distributed.launching.plan import Plan, parse_gpus
    from oarlock.distributed.launching.supervisor import Supervisor

    parser = argparse.ArgumentParser(
        prog="python -m paddle.distributed.launch",
        description="Runs a program on several ranks. For several hosts, use `oarlock launch`.",
        allow_abbrev=False,
    )
    parser.add_argument("--nproc_per_node", type=int, metavar="N", help="ranks to start")
    parser.add_argument("--gpus", "--devices", metavar="0,1", help="a GPU for each rank")
    parser.add_argument("--log_dir", type=Path, help="also keep each rank's output there")
    parser.add_argument("--nnodes", choices=["1"], help="this launcher serves one host")
    parser.add_argument("--run_mode", choices=["collective"])
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options, unknown = parser.parse_known_args()
    if unknown:
        parser.error(
            f"{unknown[0]} is not supported. Give the ranks' number as --nproc_per_node or "
            "their GPUs as --gpus, or use `oarlock launch --hosts`"
        )
    if options.nproc_per_node is not None and options.nproc_per_node < 1:
        parser.error(f"--nproc_per_node needs 1 or more, got {options.nproc_per_node}")
    # Taken from the command line itself, since argparse drops a `--`.
    program = sys.argv[sys.argv.index(options.script, -len(options.arguments) - 2) :]
    command = [sys.executable, *program] if options.script.endswith(".py") else program
    try:
        output = Output(options.log_dir, labels_first_rank=True)
        gpus = parse_gpus("--gpus", options.gpus)
        plan = Plan(command, options.nproc_per_node or len(gpus) or 1, gpus=gpus)
        failure = Supervisor(plan, output).run()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"launch: {str(error).removeprefix('launch: ')}")
    if failure is not None:
        print(f"launch: {failure.message}", file=sys.stderr)
    sys.exit(0 if failure is None else failure.status)

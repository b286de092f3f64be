"""This process's place in a job of several, as its launcher describes it in the environment."""

from __future__ import annotations

import math
import os

from oarlock.foundation.errors import invalid

# Paddle's and Oarlock's launchers, Open MPI, MPICH and Slurm. Only `srun` sets Slurm's size here:
# a batch script has SLURM_NTASKS too, and is one process.
_RANK_AND_SIZE = (
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_LOCAL_RANK = (
    "PADDLE_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
)
_LOCAL_SIZE = ("PADDLE_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")

TIMEOUT_VARIABLE = "OARLOCK_TIMEOUT"
DEFAULT_TIMEOUT = 1800.0
# The process id of the keeper that Oarlock's launcher puts beside each rank.
KEEPER_VARIABLE = "OARLOCK_KEEPER"
# The number of the rank's GPU, under Paddle's name.
GPU_VARIABLE = "FLAGS_selected_gpus"


class JobError(RuntimeError):
    """The ranks cannot go on together."""


def rank() -> int:
    launchers = [names[0] for names in _RANK_AND_SIZE if names[1] in os.environ]
    return _first_count((*launchers, "PADDLE_TRAINER_ID"), 0)


def size() -> int:
    return _first_count(tuple(names[1] for names in _RANK_AND_SIZE), 1)


def local_rank() -> int:
    """The rank among those on this machine."""
    return _first_count(_LOCAL_RANK, rank()) if size() > 1 else 0


def local_size() -> int:
    """The number of ranks on this machine."""
    machines = _first_count(("SLURM_STEP_NUM_NODES",), 1)
    return _first_count(_LOCAL_SIZE, math.ceil(size() / machines))


def timeout() -> float:
    """How many seconds a rank waits for the others."""
    text = os.environ.get(TIMEOUT_VARIABLE)
    return seconds_from(TIMEOUT_VARIABLE, text) if text else DEFAULT_TIMEOUT


def seconds_from(setting: str, text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise invalid(setting, "a positive number of seconds", repr(text))
    return seconds


def name_ranks(ranks: list[int]) -> str:
    """Such as "rank 1", or "ranks 1, 2 and 5"."""
    *others, last = map(str, sorted(ranks))
    if len(others) > 8:
        others, last = others[:8], f"{len(others) - 7} more"
    return f"ranks {', '.join(others)} and {last}" if others else f"rank {last}"


def _first_count(variables: tuple[str, ...], default: int) -> int:
    for variable in variables:
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal():
                raise invalid(variable, "a whole number", repr(text))
            return int(text)
    return default

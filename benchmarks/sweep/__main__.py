"""Times the most used ops in Oarlock and PyTorch, in turns, and prints the ratios, worst first."""

import argparse
import sys
import time
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.arguments import interpreter, positive
from benchmarks.entries import KEEP_MEMORY
from benchmarks.runners import Child
from benchmarks.sweep.cases import CASES
from oarlock.backends.cpu.runtime.threads import thread_count

_TURN_SECONDS = 0.02
# For the other side's threads to stop spinning.
_PAUSE_SECONDS = 0.015
_CLIFF = 0.5
_TOLERANCE = 1e-3


class Row(NamedTuple):
    # PyTorch's time over Oarlock's.
    ratio: float
    op: str
    layout: str
    direction: str
    oarlock: float
    torch: float
    agrees: bool


def agree(ours, theirs, is_random):
    """Whether two lists of fingerprints are of the same results."""
    return len(ours) == len(theirs) and all(
        shape == other_shape
        and np.allclose(numbers[:1], others[:1], rtol=0.1 if is_random else _TOLERANCE, atol=0)
        and (is_random or abs(numbers[1] - others[1]) <= _TOLERANCE * others[0])
        for (shape, *numbers), (other_shape, *others) in zip(ours, theirs, strict=True)
    )


def _rows(name, layout, sides, options):
    ours, theirs = (side.ask(["prepare", name, layout]) for side in sides)
    for direction in ours:
        times = np.zeros((options.rounds, len(sides)))
        for turn, side in np.ndindex(times.shape):
            time.sleep(0 if options.cpu_time else _PAUSE_SECONDS)
            times[turn, side] = sides[side].ask(["turn", direction, _TURN_SECONDS])
        ratio = np.median(times[:, 1] / times[:, 0])
        agrees = agree(ours[direction], theirs[direction], CASES[name].is_random)
        yield Row(ratio, name, layout, direction, *np.median(times, axis=0), agrees)


def _table(rows):
    cliffs = sum(row.ratio < _CLIFF for row in rows)
    caption = f"Above 1, Oarlock is faster. {cliffs} of {len(rows)} take over twice as long."
    table = Table("Op", "Layout", "Direction", caption=caption)
    for title in ("Oarlock, ms", "PyTorch, ms", "Ratio", ""):
        table.add_column(title, justify="right")
    for row in sorted(rows):
        note = "RESULTS DIFFER" if not row.agrees else "cliff" if row.ratio < _CLIFF else ""
        numbers = f"{row.oarlock * 1e3:.3f}", f"{row.torch * 1e3:.3f}", f"{row.ratio:.2f}"
        table.add_row(row.op, row.layout, row.direction, *numbers, note)
    return table


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("--torch", metavar="PYTHON", type=interpreter, required=True, help="one that has PyTorch")
    add("--only", nargs="+", choices=CASES, default=list(CASES), metavar="OP", help="%(choices)s")
    add("--rounds", type=positive, default=5, metavar="N")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--threads", type=positive, default=thread_count(), metavar="N")
    mode("--cpu-time", action="store_true", help="one thread's CPU time, for a busy machine")
    options = parser.parse_args()
    threads, clock = (1, "process_time") if options.cpu_time else (options.threads, "perf_counter")

    def start(label, python, framework, settings):
        command = [python, "-m", "benchmarks.sweep.worker", framework, clock]
        return Child(label, command, settings | {"OMP_NUM_THREADS": str(threads)})

    console, rows = Console(markup=False, highlight=False, width=132), []
    with (
        start("Oarlock", sys.executable, "paddle", {}) as ours,
        start("PyTorch", options.torch, "torch", KEEP_MEMORY) as theirs,
    ):
        try:
            for name in options.only:
                with console.status(name):
                    for layout in CASES[name].layouts:
                        rows += _rows(name, layout, (ours, theirs), options)
        finally:
            console.print(_table(rows))
    if not all(row.agrees for row in rows):
        sys.exit("Some results differ from PyTorch's")


if __name__ == "__main__":
    main()

"""Shows how far training has come, on standard error."""

from __future__ import annotations

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

from rich import progress as columns

from oarlock.cli.terminal import console

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def training_progress(
    epochs: int, steps_per_epoch: int, quiet: bool = False
) -> Iterator[Callable[[float], None]]:
    """A function to call with each step's loss. A terminal gets a bar; a log, a line per epoch."""
    terminal = console(stderr=True)
    terminal.quiet = quiet
    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TimeRemainingColumn(elapsed_when_finished=True),
        console=terminal,
        redirect_stdout=False,
    )
    task = bar.add_task("starting", total=epochs * steps_per_epoch)
    epoch = 1
    losses: list[float] = []

    def report(loss: float) -> None:
        nonlocal epoch
        losses.append(loss)
        status = f"epoch {epoch}/{epochs}  loss {sum(losses) / len(losses):.4f}"
        bar.update(task, advance=1, description=status)
        if len(losses) == steps_per_epoch:
            epoch += 1
            losses.clear()
            if not terminal.is_interactive:
                terminal.print(status)

    with bar if terminal.is_interactive else contextlib.nullcontext():
        yield report


@contextlib.contextmanager
def timed_progress(done: int, steps: int, quiet: bool) -> Iterator[Callable[[str, bool], None]]:
    """A function to call after each step, with a status and whether that deserves a lasting line.

    Both a terminal's bar and a log's lines tell the time left.
    """
    terminal = console(stderr=True)
    terminal.quiet = quiet
    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TextColumn("{task.fields[left]}"),
        console=terminal,
        redirect_stdout=False,
        transient=True,
    )
    task = bar.add_task("starting", total=steps, completed=done, left="")
    taken = 0
    began = printed = time.monotonic()

    def show(status: str, is_lasting: bool) -> None:
        nonlocal taken, began, printed
        now, taken = time.monotonic(), taken + 1
        seconds = (now - began) / max(taken - 1, 1) * (steps - done - taken)
        left = f"{datetime.timedelta(seconds=round(seconds))} left"
        if taken == 1:  # It compiled the kernels, so it says little about the others.
            began, left = now, ""
        bar.update(task, advance=1, left=left, description="" if is_lasting else status)
        if is_lasting or (not terminal.is_interactive and now - printed > _SECONDS_BETWEEN_LINES):
            terminal.print(f"{status}  {left}".rstrip())
            printed = now

    with bar if terminal.is_interactive else contextlib.nullcontext():
        yield show


@contextlib.contextmanager
def counting(what: str, total: int, quiet: bool) -> Iterator[Callable[[], None]]:
    """A function to call after each item of work, for a bar that only a terminal gets."""
    terminal = console(stderr=True)
    bar = columns.Progress(console=terminal, redirect_stdout=False, transient=True)
    task = bar.add_task(what, total=total)
    with bar if terminal.is_interactive and not quiet else contextlib.nullcontext():
        yield lambda: bar.advance(task)

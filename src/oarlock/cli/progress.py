"""Shows how far training has come, on standard error."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from rich import progress as columns

from oarlock.cli.terminal import console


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

"""Learning curves and the confusion matrix, as PNG files."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from oarlock.cli import run_directory
from oarlock.cli.terminal import visible
from oarlock.serialization.atomic import atomic_write

CURVES = "curves.png"
CONFUSION = "confusion.png"

_FONT = "DejaVu Sans"
_MOST_NAMED, _MOST_COUNTED = 60, 25
_LONGEST_NAME = 32


def draw(
    directory: Path,
    classes: Sequence[str],
    epochs: Sequence[Mapping[str, float]],
    confusion: Sequence[Sequence[int]] | None,
) -> None:
    # It reports each font that lacks a weight, and the building of its cache.
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)
    names, fonts = drawable(tuple(classes))
    # Names are text whatever the user's matplotlibrc says: "$5 or $10" is no formula.
    with style.context(["default", {"text.parse_math": False, "font.family": fonts}]):
        figures = {CURVES: _curves(epochs)}
        if confusion is not None:
            figures[CONFUSION] = _matrix(names, np.array(confusion))
        for name, figure in figures.items():
            with run_directory.saving(directory), atomic_write(directory / name) as file:
                figure.savefig(file, format="png", dpi=120)


def _curves(epochs: Sequence[Mapping[str, float]]) -> Figure:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    numbers = range(1, len(epochs) + 1)
    for axes, measure in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for key, part in ((measure, "training"), (f"val_{measure}", "validation")):
            if key in epochs[0]:
                axes.plot(numbers, [results[key] for results in epochs], ".-", label=part)
        axes.set(title=measure.capitalize(), xlabel="epoch")
        axes.set_ylim(0, 1.02 if measure == "accuracy" else None)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _matrix(names: list[str], counts: np.ndarray) -> Figure:
    side = min(3.5 + 0.4 * len(names), 14) + 0.05 * max(map(len, names))
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    figure.colorbar(image, shrink=0.6, format=PercentFormatter(1), label="share of the true class")
    title = f"Validation: {counts.trace():,} of {counts.sum():,} correct"
    axes.set(title=title, xlabel="predicted", ylabel="true")
    if len(names) <= _MOST_NAMED:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), names)
    if len(names) <= _MOST_COUNTED:
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", c=colour)
    return figure


@functools.cache
def drawable(classes: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Labels, and the installed fonts that they need. A name that none can draw gets its number."""
    names = [visible(name) for name in classes]
    lacking = set(map(ord, "".join(names)))
    fonts = []
    installed = {font.name for font in font_manager.fontManager.ttflist}
    # The Last Resort font has a placeholder for every character.
    for family in [_FONT, *sorted(name for name in installed if "Last Resort" not in name)]:
        if not lacking:
            break
        with contextlib.suppress(OSError, RuntimeError, ValueError):
            path = font_manager.findfont(font_manager.FontProperties(family=[family]))
            if covered := lacking & font_manager.get_font(path).get_charmap().keys():
                fonts.append(family)
                lacking -= covered
    labels = [
        f"class {number}" if lacking & set(map(ord, name)) else _shortened(name)
        for number, name in enumerate(names)
    ]
    return labels, list(dict.fromkeys([_FONT, *fonts]))


def _shortened(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"

"""One run's results as a table for the terminal, and as the tables and the chart of the manual."""

import re
from xml.etree import ElementTree

from rich.table import Table

from benchmarks.entries import EAGER, PEERS, STATIC, TORCH

_GENERATED = re.compile(r"(<!-- models -->\n).*?(<!-- /models -->)", re.DOTALL)
_TIMES = "\N{MULTIPLICATION SIGN}"
_DETAILS = (
    "Workload",
    "Framework",
    "ms",
    "Ratio (quartiles)",
    "First step, s",
    "Peak MB",
    "Of peak",
)


def terminal_table(results):
    table = Table(*_DETAILS, "Over fewest threads")
    for result in results:
        fewest = min((r for r in results if r.title == result.title), key=lambda r: r.threads)
        for row, (label, timing) in zip(_details(result), result.timings.items(), strict=True):
            gain = "" if result is fewest else f"{fewest.timings[label].over(timing)[1]:.2f}"
            table.add_row(*row, gain)
        table.add_section()
    return table


def publish(results, page):
    """Rewrite the marked part of the page, and the chart beside it."""
    chart = page.with_suffix(".svg")
    header = ("Workload", "Eager, against PyTorch eager", "`to_static`, against the fastest peer")
    section = [
        f"![The ratios of the table below]({chart.name})",
        _markdown(header, map(_headline, results)),
        _markdown(_DETAILS, (row for result in results for row in _details(result))),
    ]
    text, count = _GENERATED.subn(
        lambda marks: marks[1] + "\n\n".join(section) + f"\n{marks[2]}", page.read_text("utf-8")
    )
    if count != 1:
        raise ValueError(f"{page} needs one <!-- models --> ... <!-- /models --> part, got {count}")
    chart.write_text(_chart(results), "utf-8")
    page.write_text(text, "utf-8")


def _name(result):
    return f"{result.title}, {result.threads} thread{'s' * (result.threads > 1)}"


def _details(result):
    own = next(iter(result.timings.values()))
    for label, timing in result.timings.items():
        low, middle, high = timing.over(own)
        share = f"{result.share_of_peak(label):.0%}" if result.peak_rate else ""
        if share and timing is own:
            share += f" of {result.peak_rate / 1e9:.0f} GFLOP/s"
        yield (
            _name(result) if timing is own else "",
            label,
            f"{timing.seconds * 1e3:.2f}",
            "" if timing is own else f"{middle:.2f} ({low:.2f} to {high:.2f})",
            "" if timing.first_step is None else f"{timing.first_step:.2f}",
            "" if timing.memory is None else f"{timing.memory / 1e6:.0f}",
            share,
        )


def _ratios(result):
    """The eager ratio, the converted one, and the peer that the second is against."""
    timings = result.timings
    peers = [label for label in timings if label in PEERS.values()]
    converted, fastest = min((timings[label].over(timings[STATIC])[1], label) for label in peers)
    return timings[TORCH].over(timings[EAGER])[1], converted, fastest


def _headline(result):
    *ratios, fastest = _ratios(result)
    eager, converted = (
        f"{ratio:.2f}{_TIMES}" if ratio >= 1 else f"**{ratio:.2f}{_TIMES}**" for ratio in ratios
    )
    return _name(result), eager, f"{converted} ({fastest})"


def _markdown(header, rows):
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def _chart(results):
    """Two bars for each workload, across a line at parity."""
    margin, span, top, pitch, bar = 16, 520, 64, 66, 16
    width, height = 760, top + pitch * len(results) + 20
    scale = span / max(1, *(ratio for result in results for ratio in _ratios(result)[:2]))
    svg = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        style="font: 13px sans-serif",
    )

    def add(tag, text=None, **attributes):
        ElementTree.SubElement(svg, tag, {k: str(v) for k, v in attributes.items()}).text = text

    colours = "#56b4e9", "#0072b2"
    add("title", "Oarlock's speed over its peers'")
    add("rect", width=width, height=height, fill="white")
    legend = "Eager, against PyTorch eager", "to_static, against the fastest peer"
    for position, (colour, text) in enumerate(zip(colours, legend, strict=True)):
        add("rect", x=margin + 260 * position, y=18, width=12, height=12, fill=colour)
        add("text", text, x=margin + 260 * position + 18, y=29)
    parity = round(margin + scale)
    for row, result in enumerate(results):
        *ratios, fastest = _ratios(result)
        y = top + pitch * row
        add("text", _name(result), x=margin, y=y)
        for position, (ratio, peer) in enumerate(zip(ratios, (TORCH, fastest), strict=True)):
            edge, length = y + 7 + (bar + 2) * position, round(ratio * scale)
            add("rect", x=margin, y=edge, width=length, height=bar, fill=colours[position])
            label = f"{ratio:.2f}{_TIMES} {peer}"
            add("text", label, x=max(margin + length, parity) + 6, y=edge + 13)
        add("line", x1=parity, x2=parity, y1=y + 4, y2=y + 2 * bar + 12, stroke="black")
    add("text", "as fast as the peer", x=parity, y=height - 20, style="text-anchor: middle")
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"

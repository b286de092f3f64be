"""A recording as tables of text."""

from __future__ import annotations

import enum
import io
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from rich import box
from rich.console import Console
from rich.table import Table

from oarlock.foundation.probes import Activity
from oarlock.profiler.instruments import PHASES
from oarlock.profiler.recording import Key, Recording, Total


class SortedKeys(enum.Enum):
    """What orders a summary's rows. An op has one time, so a GPU key means its CPU twin."""

    CPUTotal = 0
    CPUAvg = 1
    CPUMax = 2
    CPUMin = 3
    GPUTotal = 4
    GPUAvg = 5
    GPUMax = 6
    GPUMin = 7


class SummaryView(enum.Enum):
    """The tables of a summary."""

    DeviceView = 0
    OverView = 1
    ModelView = 2
    DistributedView = 3
    KernelView = 4
    OperatorView = 5
    MemoryView = 6
    MemoryManipulationView = 7
    UDFView = 8


NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}
VIEWS_LEFT_OUT = (SummaryView.DistributedView, SummaryView.MemoryManipulationView)

_ORDERS: dict[str, Callable[[Total], float]] = {
    "Total": lambda total: -total.duration,
    "Avg": lambda total: -total.duration / total.calls,
    "Max": lambda total: -total.longest,
    "Min": lambda total: total.shortest,
}
_LONGEST_NAME = 64

_Labels: TypeAlias = tuple[str, ...]


@dataclass
class Summary:
    recording: Recording
    sorted_by: SortedKeys
    op_detail: bool
    thread_sep: bool
    time_unit: str
    with_flops: bool

    def text(self, views: Collection[SummaryView]) -> str:
        tables = []
        if {SummaryView.DeviceView, SummaryView.OverView, SummaryView.ModelView} & {*views}:
            tables.append(self._phases())
        if SummaryView.OperatorView in views:
            tables.append(self._ops())
        if SummaryView.KernelView in views:
            tables.append(self._timings("Kernel", Activity.KERNEL))
        if SummaryView.UDFView in views:
            tables.append(self._timings("Event", Activity.USER))
        text = io.StringIO()
        # Names are users' text, and may look like rich's markup.
        console = Console(file=text, width=400, markup=False, emoji=False, color_system=None)
        for table in tables:
            if table.row_count:
                console.print(table)
        lines = [self._headline(), *map(str.rstrip, text.getvalue().splitlines())]
        if SummaryView.MemoryView in views and self.recording.with_memory:
            lines.append(f"Peak memory of op results: {self.recording.peak_bytes / 1e6:.1f} MB")
        return "\n".join(lines)

    def _headline(self) -> str:
        recording = self.recording
        line = f"Profile of {self._time(recording.duration)} {self.time_unit}"
        if recording.dropped_spans:
            line += f". The trace lacks the last {recording.dropped_spans} spans; the tables do not"
        return line

    def _phases(self) -> Table:
        """The thread that started the profiler. Its time in no other phase counts as forward."""
        elapsed: dict[Activity, int] = dict.fromkeys(PHASES, 0)
        in_ops = elapsed.copy()
        for key, total in self.recording.totals.items():
            if key.thread == self.recording.thread:
                elapsed[key.phase] += total.own
                if key.activity is Activity.OP or key.op:
                    in_ops[key.phase] += total.own
        elapsed[Activity.FORWARD] += self.recording.duration - sum(elapsed.values())
        unit = self.time_unit
        table = _table(["Phase"], [f"Total {unit}", "%", f"In ops {unit}", f"Outside ops {unit}"])
        for phase, time in elapsed.items():
            if time:
                title = "forward and the rest" if phase is Activity.FORWARD else phase.value
                parts = self._time(in_ops[phase]), self._time(time - in_ops[phase])
                table.add_row(title, self._time(time), self._share(time), *parts)
        return table

    def _ops(self) -> Table:
        with_shapes = self.recording.with_shapes
        labels = ["Op", "Phase", *["Thread"] * self.thread_sep, *["Input shapes"] * with_shapes]
        rates = [*["GFLOP"] * self.with_flops, "GFLOP/s", "GB/s", "MB made"]
        table = _table(labels, [*self._time_columns(), *rates])

        def place(key: Key) -> _Labels:
            return key.phase.value, *[key.thread] * self.thread_sep

        ops = self._grouped(
            ((key.name, *place(key), *[key.shapes] * with_shapes), total)
            for key, total in self._totals(Activity.OP)
        )
        # A kernel's span does not tell its op's shapes.
        kernels = self._grouped(
            ((key.name, key.op, *place(key)), total)
            for key, total in self._totals(Activity.KERNEL)
            if self.op_detail and not with_shapes
        )
        for (name, *others), total in ops:
            table.add_row(_shortened(name), *others, *self._times(total), *self._rates(total))
            for (kernel, *owner), part in kernels:
                if owner == [name, *others]:
                    table.add_row(f"  {kernel}", *[""] * len(others), *self._times(part))
        return table

    def _timings(self, title: str, activity: Activity) -> Table:
        table = _table([title, *["Thread"] * self.thread_sep], self._time_columns())
        for labels, total in self._grouped(
            ((key.name, *[key.thread] * self.thread_sep), total)
            for key, total in self._totals(activity)
        ):
            table.add_row(*map(_printable, labels), *self._times(total))
        return table

    def _totals(self, activity: Activity) -> Iterator[tuple[Key, Total]]:
        return (item for item in self.recording.totals.items() if item[0].activity is activity)

    def _grouped(self, parts: Iterable[tuple[_Labels, Total]]) -> list[tuple[_Labels, Total]]:
        sums: defaultdict[_Labels, Total] = defaultdict(Total)
        for labels, total in parts:
            sums[labels].add(total)
        order = _ORDERS[self.sorted_by.name[3:]]
        return sorted(sums.items(), key=lambda row: order(row[1]))

    def _time_columns(self) -> list[str]:
        return ["Calls", f"Total {self.time_unit}", "%", "Avg", "Max", "Min"]

    def _times(self, total: Total) -> list[str]:
        each = map(self._time, (total.duration / total.calls, total.longest, total.shortest))
        return [str(total.calls), self._time(total.duration), self._share(total.duration), *each]

    def _rates(self, total: Total) -> list[str]:
        duration = max(total.duration, 1)
        rates = total.flops / duration, total.bytes_moved / duration, total.bytes_made / 1e6
        count = f"{total.flops / 1e9:.4g}" if total.flops else ""
        return [*[count] * self.with_flops, *(f"{rate:.1f}" if rate else "" for rate in rates)]

    def _time(self, nanoseconds: float) -> str:
        return f"{nanoseconds / NANOSECONDS[self.time_unit]:.3f}"

    def _share(self, nanoseconds: int) -> str:
        return f"{100 * nanoseconds / max(self.recording.duration, 1):.1f}"


def _table(labels: list[str], numbers: list[str]) -> Table:
    table = Table(*labels, box=box.MARKDOWN)
    for title in numbers:
        table.add_column(title, justify="right")
    return table


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)

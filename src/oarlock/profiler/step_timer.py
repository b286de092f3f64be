"""The averages behind `Profiler.step_info`."""

from __future__ import annotations

from oarlock.profiler import instruments


class StepTimer:
    def __init__(self) -> None:
        self.restart()
        self._reset()

    def restart(self) -> None:
        """A step begins now."""
        self._began = instruments.settled_clock(), instruments.reading_time()

    def step(self, samples: int | None) -> None:
        clock, reading = self._began
        self.restart()
        self._elapsed += self._began[0] - clock
        self._reading += self._began[1] - reading
        self._steps += 1
        self._samples += samples or 0

    def report(self, unit: str) -> str:
        """Averages since the last report, in the form that scripts for Paddle's logs parse."""
        if not self._steps:
            return ""
        seconds = self._elapsed / 1e9
        text = f" reader_cost: {self._reading / 1e9 / self._steps:.5f} s" if self._reading else ""
        count, unit = (self._samples, unit) if self._samples else (self._steps, "steps")
        text += f" batch_cost: {seconds / self._steps:.5f} s ips: {count / seconds:.3f} {unit}/s"
        self._reset()
        return text

    def _reset(self) -> None:
        self._steps = self._samples = self._elapsed = self._reading = 0

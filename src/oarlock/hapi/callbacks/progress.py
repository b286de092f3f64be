"""Printing how far a pass has come."""

from __future__ import annotations

import sys
import time
from numbers import Real
from typing import Any

from oarlock.foundation.errors import invalid
from oarlock.hapi import ranks
from oarlock.hapi.callbacks.base import Callback, Logs

_BAR_WIDTH = 30


class ProgBarLogger(Callback):
    """Prints the loss and the metrics every `log_freq` steps, on the first rank.

    `verbose` is 0 for nothing, 1 for a bar on a terminal, 2 for lines, and 3 for timings too.
    """

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1:
            raise invalid("ProgBarLogger", "a positive log_freq", log_freq)
        self.log_freq = log_freq
        self.verbose = verbose

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params)

    def on_eval_begin(self, logs: Logs | None = None) -> None:
        self._begin("Evaluating", logs or {})

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        self._begin("Predicting", logs or {})

    def on_train_batch_begin(self, step: int, logs: Logs | None = None) -> None:
        self._seconds_waited += time.perf_counter() - self._last_batch_end

    def on_train_batch_end(self, step: int, logs: Logs | None = None) -> None:
        logs = logs or {}
        self._done += 1
        self._samples += logs.get("batch_size", 1)
        if self._done % self.log_freq == 0:
            self._show(logs)
        self._last_batch_end = time.perf_counter()

    on_eval_batch_begin = on_predict_batch_begin = on_train_batch_begin
    on_eval_batch_end = on_predict_batch_end = on_train_batch_end

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._end(logs or {})

    def on_eval_end(self, logs: Logs | None = None) -> None:
        self._end(logs or {})
        self._print(f"{self._samples} samples")

    on_predict_end = on_eval_end

    def _begin(self, title: str, plan: Logs) -> None:
        self._total: int | None = plan.get("steps")
        self._names: list[str] = plan.get("metrics", [])
        self._done = self._shown = self._samples = self._line_length = 0
        self._seconds_waited = 0.0
        self._start = self._last_batch_end = time.perf_counter()
        self._print(title)

    def _end(self, logs: Logs) -> None:
        if self._shown < self._done:
            self._show(logs)
        if self._line_length:
            self._print("")

    def _show(self, logs: Logs) -> None:
        self._shown, seconds = self._done, time.perf_counter() - self._start
        parts = [f"step {self._done}" + (f"/{self._total}" if self._total else "")]
        parts += [f"{name}: {_text(logs[name])}" for name in self._names if name in logs]
        parts.append(f"{1000 * seconds / self._done:.1f}ms/step")
        if self.verbose == 3:
            parts.append(f"{self._seconds_waited / seconds:.0%} waiting for data")
            parts.append(f"{self._samples / seconds:.1f} samples/s")
        line = " - ".join(parts)
        if self.verbose == 1 and sys.stdout.isatty():
            if self._total:
                line = f"[{'=' * (_BAR_WIDTH * self._done // self._total):.<{_BAR_WIDTH}}] {line}"
            self._print(f"\r{line:{max(self._line_length, 1)}}", end="")
            self._line_length = len(line)
        else:
            self._print(line)

    def _print(self, text: str, end: str = "\n") -> None:
        if self.verbose and ranks.is_first():
            print(text, end=end, flush=True)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_text, value))
    if isinstance(value, Real):
        return format(float(value), ".4e" if 0 < abs(float(value)) < 1e-3 else ".4f")
    return str(value)

"""Showing the ranks' output in whole lines, each under its rank's name."""

from __future__ import annotations

import re
import sys
from collections import defaultdict, deque
from pathlib import Path

# A progress bar ends its lines with a lone carriage return.
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\n|\r(?=.))", re.DOTALL)
_LONGEST_LINE = 2**16


class Output:
    def __init__(self, log_directory: Path | None, labels_first_rank: bool) -> None:
        self._log_directory, self._labels_first_rank = log_directory, labels_first_rank
        self._unfinished: defaultdict[tuple[int, str], bytes] = defaultdict(bytes)
        self._errors: defaultdict[int, deque[bytes]] = defaultdict(lambda: deque(maxlen=60))
        if log_directory is not None:
            log_directory.mkdir(parents=True, exist_ok=True)

    def add(self, rank: int, stream: str, data: bytes) -> None:
        if self._log_directory is not None:
            with (self._log_directory / f"workerlog.{rank}").open("ab") as log:
                log.write(data)
        text, start = self._unfinished[rank, stream] + data, 0
        while line := _LINE.match(text, start):
            self._show(rank, stream, line[0])
            start = line.end()
        self._unfinished[rank, stream] = text[start:]
        if len(text) - start > _LONGEST_LINE:
            self.flush(rank)

    def flush(self, rank: int) -> None:
        for stream in ("stdout", "stderr"):
            if rest := self._unfinished.pop((rank, stream), b""):
                self._show(rank, stream, rest + b"\n")

    def last_errors(self, rank: int) -> str:
        """The end of what the rank wrote to standard error."""
        return b"".join(self._errors[rank]).decode(errors="replace")

    def _show(self, rank: int, stream: str, line: bytes) -> None:
        if stream == "stderr":
            self._errors[rank].append(line)
        show(stream, b"[rank %d] %s" % (rank, line) if rank or self._labels_first_rank else line)


def show(stream: str, line: bytes) -> None:
    file = sys.stdout if stream == "stdout" else sys.stderr
    if hasattr(file, "buffer"):
        file.flush()
        file.buffer.write(line)
    else:
        file.write(line.decode(errors="replace"))
    file.flush()

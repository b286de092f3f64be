"""Messages in flight. The ranks compare descriptions of a transfer before any of its data moves.

MPI itself would crash, hang or mix up the data if they disagreed.
"""

from __future__ import annotations

import threading
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.backends.mpi.watch import Need, Watch
from oarlock.foundation.dtypes import Array

_TEXT_BYTES = 120
# A description, and a number for sizes that differ by rank: all the ranks' must add up to zero.
HEADER = np.dtype([("text", f"S{_TEXT_BYTES}"), ("balance", np.int64)])

# Those that are not done, oldest first. Holding them keeps their buffers alive for MPI.
_in_flight: dict[Exchange, None] = {}
# Transfers start in one order on all ranks, whichever thread polls.
lock = threading.RLock()


def header_of(description: str, balance: int = 0) -> Array:
    text = description.encode()
    if len(text) > _TEXT_BYTES:
        text = text[: _TEXT_BYTES - 12] + b"... %08x" % zlib.crc32(text)
    return np.array([(text, balance)], HEADER)


def text_of(header: Any) -> str:
    return bytes(header["text"]).decode(errors="replace")


def progress() -> None:
    """Let MPI work. It moves data only while it is being called."""
    with lock:
        for transfer in list(_in_flight):
            transfer.advance()


class Transfer:
    """A transfer that is done from the start, as one is when a rank is alone."""

    def __init__(self, result: Callable[[], Array]) -> None:
        self._result = result
        self.is_done = True

    def then(self, convert: Callable[[Array], Array]) -> Transfer:
        """Pass the result through `convert`."""
        result = self._result
        self._result = lambda: convert(result())
        return self

    def wait(self) -> Array:
        return self._result()


class Exchange(Transfer):
    """Headers first, and then the data."""

    def __init__(
        self,
        watch: Watch,
        need: Need,
        timeout: float,
        *,
        headers: Any,
        disagreement: Callable[[], str | None],
        start: Callable[[], Any],
        result: Callable[[], Array],
        after: Exchange | None,
    ) -> None:
        """`headers` and `start()` are MPI requests. The data waits for that of `after` to start."""
        super().__init__(result)
        self.need, self.is_done = need, False
        self._watch, self._timeout = watch, timeout
        self._request, self._disagreement = headers, disagreement
        self._start: Callable[[], Any] | None = start
        self._after = after
        _in_flight[self] = None

    def advance(self) -> None:
        if self._start is not None:
            if self._after is not None and self._after._start is not None:
                return
            if not self._request.Test():
                return
            if (message := self._disagreement()) is not None:
                self._watch.fail(message)
            self._request = self._start()
            self._start = self._after = None
        if self._request.Test():
            self.is_done = True
            del _in_flight[self]

    def wait(self) -> Array:
        if not self.is_done:
            self._watch.wait(lambda: self.is_done, self.need, self._timeout)
        return self._result()

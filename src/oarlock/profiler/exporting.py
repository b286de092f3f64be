"""Handlers for `on_trace_ready`."""

from __future__ import annotations

import datetime
import os
import socket
from collections.abc import Callable
from typing import NoReturn, Protocol

from oarlock.foundation.errors import unmet_precondition, unsupported

DEFAULT_FOLDER = "profiler_log"
PROTOBUF = "Paddle's protobuf traces (export JSON, which Perfetto opens)"


class Exporter(Protocol):
    def export(self, path: str, format: str) -> None: ...


def export_chrome_tracing(
    dir_name: str, worker_name: str | None = None
) -> Callable[[Exporter], None]:
    """A handler that writes each recording to a new JSON file in `dir_name`, which it creates."""
    _make_folder(dir_name)
    return lambda profiler: profiler.export(new_trace_path(dir_name, worker_name), "json")


def export_protobuf(dir_name: str, worker_name: str | None = None) -> NoReturn:
    """Not supported: use `export_chrome_tracing`."""
    raise unsupported("export_protobuf", PROTOBUF)


def load_profiler_result(filename: str) -> NoReturn:
    """Not supported: it reads protobuf traces. A JSON trace loads with `json.load`."""
    raise unsupported("load_profiler_result", PROTOBUF)


def new_trace_path(folder: str, worker_name: str | None = None) -> str:
    _make_folder(folder)
    worker = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}"
    now = datetime.datetime.now()
    return os.path.join(folder, f"{worker}_time_{now:%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.json")


def _make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        got = f"{folder!r} ({error.strerror})"
        raise unmet_precondition("export_chrome_tracing", "a folder to write to", got) from error

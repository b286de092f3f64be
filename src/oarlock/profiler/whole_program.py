"""`oarlock run --profile`: one recording, from the import of Oarlock to the program's exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys

from oarlock.profiler.exporting import new_trace_path
from oarlock.profiler.session import Profiler


def profile_until_exit(folder: str) -> None:
    owner = os.getpid()

    def report(profiler: Profiler) -> None:
        if os.getpid() != owner:
            return
        # Standard output is the program's own.
        with contextlib.redirect_stdout(sys.stderr):
            profiler.summary()
            try:
                profiler.export(path := new_trace_path(folder))
            except (OSError, ValueError) as error:
                print(f"The trace could not be written: {error}")
            else:
                print(f"Trace: {path}")

    profiler = Profiler(on_trace_ready=report, profile_memory=True)
    profiler.start()
    atexit.register(profiler.stop)

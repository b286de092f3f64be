"""The processes that take turns at a workload."""

import contextlib
import hashlib
import json
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.entries import COMPILED_TORCH

_ROOT = Path(__file__).parents[1]


class Child(contextlib.AbstractContextManager):
    """A process that answers lines of JSON. If it dies, the run ends with its output."""

    def __init__(self, label, command, environment):
        self.label = label
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        # Not resolved: a virtual environment's interpreter is a link.
        python = os.path.abspath(command[0]) if os.sep in command[0] else command[0]
        self._process = subprocess.Popen(
            [python, *command[1:]], **pipes, text=True, env=os.environ | environment, cwd=_ROOT
        )

    def pin_to_one_core(self):
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(self._process.pid, [min(os.sched_getaffinity(0))])

    def replies_within(self, seconds):
        return bool(select.select([self._process.stdout], [], [], seconds)[0])

    def reply(self):
        if line := self._process.stdout.readline():
            return json.loads(line)
        self._log.seek(0)
        sys.exit(f"{self.label} failed (status {self._process.wait()}):\n{self._log.read()}")

    def ask(self, request):
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), f"{json.dumps(request)}\n".encode())
        return self.reply()

    def close(self):
        self._process.kill()
        self._process.wait()

    def __exit__(self, *error):
        with self._log, self._process:
            self.close()


class Runner:
    """An entry at one thread count, and what it has measured."""

    def __init__(self, label, threads):
        self.label, self.threads = label, threads
        self.times = []
        # Seconds with no compiled code cached, and bytes. None if not measured.
        self.first_step = self.memory = None

    def close(self):
        pass


class Worker(Runner):
    def __init__(self, entry, threads, compile_cache, is_serial=False):
        super().__init__(entry.label, threads)
        with contextlib.ExitStack() as stack:
            cache, is_cold = stack.enter_context(tempfile.TemporaryDirectory()), True
            if entry.label == COMPILED_TORCH:
                # A folder for each case, so that a new one is wholly cold.
                case = hashlib.sha256(repr((entry.command[1:], threads)).encode()).hexdigest()
                cache = os.path.abspath(os.path.join(compile_cache, case[:16]))
                is_cold = not os.path.exists(cache)
            settings = dict.fromkeys(("OARLOCK_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"), cache)
            settings |= {"OMP_NUM_THREADS": str(threads)} | entry.environment
            self._child = stack.enter_context(Child(entry.label, entry.command, settings))
            if is_serial:
                self._child.pin_to_one_core()
            self.results, first_step = self._child.reply()
            self.first_step = first_step if is_cold else None
            self._resources = stack.pop_all()

    def turn(self, seconds):
        """Runs for about that long, and returns the seconds that a step took."""
        step, self.memory = self._child.ask(seconds)
        return step

    def close(self):
        self._resources.close()


class Importer(Runner):
    """Timed inside a fresh interpreter, whose own start-up is left out."""

    def __init__(self, label, threads, python, module):
        super().__init__(label, threads)
        code = f"import time; t = time.perf_counter(); import {module}; "
        self._command = [python, "-c", f"{code}print(time.perf_counter() - t)"]
        self.turn(0)

    def turn(self, seconds):
        settings = {"OMP_NUM_THREADS": str(self.threads), "PYTHONDONTWRITEBYTECODE": ""}
        output = subprocess.check_output(
            self._command, stderr=subprocess.DEVNULL, env=os.environ | settings
        )
        return float(output.split()[-1])

"""Builds shared libraries with g++, and keeps them in a cache that all checkouts share."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("OARLOCK_SIMULATOR_CACHE") or Path.home() / ".cache/oarlock-simulator")


class SimulatorError(AssertionError):
    """A fault that a GPU would not report cleanly, or something that is not simulated."""


def entry(suffix, *key):
    return CACHE / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}{suffix}"


def store(path, content):
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=CACHE, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def cached(suffix, key, make):
    """The path of a file that holds the bytes `make()`, which is called once for each key."""
    if not (path := entry(suffix, *key)).exists():
        store(path, make())
    return path


def library(source, *options, linking=()):
    def build():
        with tempfile.TemporaryDirectory() as folder:
            # Two steps, since linking with a sanitizer's option would add its own runtime.
            for command in (
                ["-c", "-std=c++17", "-fPIC", "-pipe", "-w", *options, "-xc++", "-", "-o", "a.o"],
                # Python has loaded the C library already, and linking to it is slow.
                ["-shared", "-nostdlib", "a.o", "-lgcc", *linking, "-o", "a.so"],
            ):
                done = subprocess.run(
                    ["g++", *command], input=source, cwd=folder, capture_output=True, text=True
                )
                if done.returncode:
                    raise SimulatorError(f"g++ failed:\n{done.stderr[:4000]}")
            return Path(folder, "a.so").read_bytes()

    return str(cached(".so", (source, options, linking), build))

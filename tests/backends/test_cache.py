import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oarlock.backends.shared import cache

FIXTURES = Path(__file__).parent / "fixtures"
PROGRAM = """
import numpy as np
from oarlock.backends.cpu.native.matmul import matmul
from oarlock.backends.cpu.runtime import machine_code

compiled, optimize = [], machine_code._optimized
machine_code._optimized = lambda *arguments: compiled.append(1) or optimize(*arguments)
x = np.ones((64, 64), np.float32)
assert (matmul(x, x) == 64).all()
print(len(compiled))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OARLOCK_CACHE_DIR", str(tmp_path))
    return tmp_path / "kernels"


def start():
    return subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, text=True)


def compilations(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return int(output)


def test_processes_share_the_cache_and_repair_it(folder):
    assert max([compilations(process) for process in [start() for _ in range(3)]]) > 0
    assert compilations(start()) == 0
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-20] + bytes(20 * [0xCC]))
    assert compilations(start()) == len(list(folder.iterdir()))
    assert compilations(start()) == 0


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("a file where the folder should be")
    assert compilations(start()) > 0


def test_a_read_only_cache_is_still_read(folder, monkeypatch):
    cache.write("key", b"code")

    def refuse(*arguments, **options):
        raise PermissionError

    # Permission bits would not stop a test run as root.
    monkeypatch.setattr(os, "replace", refuse)
    cache.write("other", b"code")
    assert [entry.name for entry in folder.iterdir()] == ["key"]
    assert cache.read("key") == b"code"


def test_every_damaged_or_misplaced_entry_is_a_miss(folder):
    cache.write("key", b"machine code")
    entry = (folder / "key").read_bytes()
    (folder / "key").rename(folder / "other")
    assert cache.read("other") is None
    for position in range(len(entry)):
        flipped = entry[:position] + bytes([entry[position] ^ 1]) + entry[position + 1 :]
        for damaged in (entry[:position], flipped):
            (folder / "key").write_bytes(damaged)
            (folder / "key").chmod(0o600)
            assert cache.read("key") is None
    os.mkfifo(folder / "pipe")
    (folder / "folder").mkdir()
    assert cache.read("pipe") is cache.read("folder") is None


def test_code_that_someone_else_could_have_written_is_not_run(folder, monkeypatch):
    cache.write("key", b"code")
    (folder / "key").chmod(0o666)
    assert cache.read("key") is None
    (folder / "key").chmod(0o644)
    assert cache.read("key") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda: (folder / "key").stat().st_uid + 1)
    assert cache.read("key") is None


def test_an_entry_of_format_1_is_read(folder):
    folder.mkdir()
    shutil.copyfile(FIXTURES / "cache-entry-1", folder / "key")
    (folder / "key").chmod(0o600)
    assert cache.read("key") == b"machine code"

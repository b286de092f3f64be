"""Keeps tests off the user's kernel cache, and points their subprocesses at this checkout."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
GPU_TESTS = Path(__file__).resolve().parent / "gpu"


def pytest_addoption(parser):
    parser.addoption(
        "--gpu",
        choices=["real", "simulated"],
        help="run the tests on this GPU, and collect tests/gpu (see tests/gpu/README.md)",
    )


def pytest_ignore_collect(collection_path, config):
    return (collection_path == GPU_TESTS and not config.option.gpu) or None


def pytest_configure(config):
    # Not a fixture: collection already imports oarlock.
    if config.option.gpu:
        config.pluginmanager.import_plugin("tests.gpu.plugin")
    elif any(Path(path).resolve().is_relative_to(GPU_TESTS) for path in config.args):
        raise pytest.UsageError("tests/gpu needs --gpu=real or --gpu=simulated")
    if hasattr(config, "workerinput"):
        return  # Parallel workers inherit all this, and so share their kernels.
    # A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Or each of the tests' many processes would compile the whole package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    cache = tempfile.mkdtemp(prefix="oarlock-test-cache-")
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
    os.environ["OARLOCK_CACHE_DIR"] = cache
    inherited = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SOURCE), inherited]))


@pytest.fixture
def write(tmp_path):
    """Writes dedented text to a path under the test's directory."""

    def write(name, text=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def python(tmp_path):
    """Runs `python ARGUMENTS` in the test's directory. Unless `check=False`, it must succeed."""

    def python(*arguments, check=True, stdin="", **variables):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **variables},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    return python

"""What `--gpu` adds to pytest. Oarlock is imported late, once `conftest.py` has set its scene."""

import collections
import contextlib
from pathlib import Path

import pytest

from tests.gpu import simulator


def pytest_configure(config):
    if config.option.gpu == "simulated":
        simulator.enable()


def pytest_sessionstart(session):
    from oarlock.backends import devices
    from oarlock.compat.flags import set_flags

    # So that float32 convolutions can be compared closely with the CPU's.
    set_flags({"FLAGS_cudnn_allow_tf32": False})
    try:
        devices.gpu("--gpu")
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_collection_modifyitems(config, items):
    markers = ["cpu", "simulated"] if config.option.gpu == "real" else ["cpu"]
    left_out = {item for item in items if any(map(item.get_closest_marker, markers))}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@contextlib.contextmanager
def _default_device(is_gpu):
    from oarlock.backends import devices

    before = devices.current()
    devices.set_default(devices.Device.GPU if is_gpu else devices.Device.CPU)
    try:
        yield
    finally:
        devices.set_default(before)


def _is_written_for_any_device(node):
    return not node.path.resolve().is_relative_to(Path(__file__).resolve().parent)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    # A module may make the tensors of its parameters as it is imported.
    is_module = isinstance(collector, pytest.Module)
    with _default_device(is_module and _is_written_for_any_device(collector)):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    from oarlock.compat.flags import set_flags

    is_for_any_device = _is_written_for_any_device(item)
    # Such a test may count on equal calls giving equal results, as they do on the CPU.
    set_flags({"FLAGS_cudnn_deterministic": is_for_any_device})
    with _default_device(is_for_any_device):
        return (yield)


@pytest.fixture(autouse=True)
def _no_late_error():
    """The GPU reports bad data at the next wait, which would otherwise fail a later test."""
    yield
    from oarlock.backends import devices

    devices.gpu().synchronize()


@pytest.fixture
def on_gpu():
    """Makes the GPU the default device for the test."""
    with _default_device(is_gpu=True):
        yield


@pytest.fixture
def counting():
    """`with counting() as counts:` gives what the block asked of the simulator; zeros on a GPU."""

    @contextlib.contextmanager
    def counting():
        from tests.gpu.simulator.streams import counts

        before, during = counts.copy(), collections.Counter()
        yield during
        during.update(counts - before)

    return counting

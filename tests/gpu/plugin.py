"""What `--gpu` adds to pytest."""

import collections
import contextlib

import pytest

from tests.gpu import simulator


def pytest_configure(config):
    config.addinivalue_line("markers", "simulated: looks inside the simulator, so needs it")
    if config.option.gpu == "simulated":
        simulator.enable()


def pytest_sessionstart(session):
    from oarlock.backends import devices

    try:
        devices.gpu("--gpu")
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_collection_modifyitems(config, items):
    if config.option.gpu == "real":
        left_out = [item for item in items if item.get_closest_marker("simulated")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if not item.get_closest_marker("simulated")]


@pytest.fixture
def on_gpu():
    """Makes the GPU the default device for the test."""
    from oarlock.backends import devices

    before = devices.current()
    devices.set_default(devices.Device.GPU)
    yield
    devices.set_default(before)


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

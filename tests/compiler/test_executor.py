"""The generated function's use of memory."""

import tracemalloc

import numpy as np
import pytest

from oarlock.backends import devices
from oarlock.compiler.executor import build_executable
from oarlock.core.interpreter import interpret
from oarlock.core.tracing import trace
from oarlock.core.views import Step
from oarlock.ops.views import write_view
from tests.compiler.helpers import tensor

FIRST_ROW = (Step("select", ((0, None),)),)


def peak_in_arrays(function):
    """The most memory that the function holds at once, in arrays the size of its input."""
    x = tensor(64, 64)
    run = build_executable(trace(function, [x]))
    tracemalloc.start()
    try:
        run(x._data)
        return round(tracemalloc.get_traced_memory()[1] / x._data.nbytes)
    finally:
        tracemalloc.stop()


@pytest.mark.cpu
def test_arrays_are_dropped_after_their_last_use():
    assert peak_in_arrays(lambda x: [x.exp().tanh().exp().tanh().exp().tanh()]) == 2


@pytest.mark.cpu
def test_a_dead_array_is_overwritten_in_place():
    assert peak_in_arrays(lambda x: [write_view(write_view(-x, x[1], FIRST_ROW), x[2], ())]) == 1


def viewed_later(x):
    y = -x
    row = y[0]
    return [write_view(y, x[1], FIRST_ROW), row * 2]


@pytest.mark.parametrize(
    "function",
    [
        viewed_later,
        lambda x: [write_view(x.T, x[1], FIRST_ROW)],
        lambda x: [write_view(y := -x, x[1], FIRST_ROW), y],
        lambda x: [write_view(y := -x, y[::-1], ())],
        lambda x: [write_view(x[1].expand([3, 3]), x[2], FIRST_ROW)],
        lambda x: [write_view(-x.T, x[0, 0], (Step("reshape", ((9,),)), Step("select", ((1,),))))],
        lambda x: [write_view(x.sum(), x[0, 0], ())],
        lambda x: [(-x.T).reshape([9]), x.sum().reshape([1])],
    ],
)
def test_writes_and_views_in_awkward_memory(function):
    x = tensor(3, 3)
    before, graph = x.numpy(), trace(function, [x])
    for ours, theirs in zip(build_executable(graph)(x._data), interpret(graph, [x]), strict=True):
        assert type(ours) is type(x._data)
        np.testing.assert_array_equal(devices.on_host(ours), theirs.numpy())
    np.testing.assert_array_equal(x.numpy(), before)

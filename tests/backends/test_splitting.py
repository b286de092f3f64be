"""How the planners cut ResNets' and MobileNets' layers for 64 threads, read from rehearsals."""

import math

import pytest

from oarlock.backends.cpu import convolution, normalization
from oarlock.backends.cpu.runtime import kernel, threads
from oarlock.backends.cpu.runtime.rehearsal import Rehearsal, stage
from oarlock.foundation.dtypes import FLOAT32
from oarlock.foundation.windows import Window

THREADS = 64
# The image's side, its channels, and the filters' number, side, stride and groups.
LAYERS = [
    (224, 3, 64, 7, 2, 1),
    (56, 64, 64, 1, 1, 1),
    (56, 64, 64, 3, 1, 1),
    (56, 256, 512, 1, 2, 1),
    (28, 128, 128, 3, 1, 1),
    (14, 256, 256, 3, 1, 1),
    (14, 1024, 256, 1, 1, 1),
    (14, 512, 512, 3, 2, 1),
    (7, 512, 512, 3, 1, 1),
    (7, 2048, 512, 1, 1, 1),
    (112, 96, 96, 3, 2, 96),
    (57, 144, 144, 3, 1, 144),
]


@pytest.fixture
def planned(monkeypatch):
    """The name and the tasks of each launch. Nothing is compiled, and nothing runs."""
    launches = []
    monkeypatch.setattr(
        kernel.Kernel, "__call__", lambda self, tasks, *_, **__: launches.append((self.name, tasks))
    )
    monkeypatch.setenv("OMP_NUM_THREADS", str(THREADS))
    threads.thread_count.cache_clear()
    stage.rehearsal = Rehearsal()
    yield launches
    stage.rehearsal = None
    threads.thread_count.cache_clear()


def blank(*shape):
    return stage.rehearsal.empty(shape, FLOAT32)


def operands(batch, side, channels, filters, size, stride, groups):
    window = Window((stride, stride), (size // 2,) * 2, (size // 2,) * 2)
    weight = blank(filters, size, size, channels // groups).transpose(0, 3, 1, 2)
    return blank(batch, side, side, channels), weight, (window, groups, True)


def assert_busy(launches, names, least_share):
    found = [(name, tasks) for name, tasks in launches if name in names]
    assert found
    for name, tasks in found:
        assert tasks / (math.ceil(tasks / THREADS) * THREADS) >= least_share, (name, tasks)


@pytest.mark.parametrize("layer", LAYERS)
def test_one_image_keeps_the_threads_busy(planned, layer):
    x, weight, geometry = operands(1, *layer)
    packing = convolution.packing_for(x.shape, weight.shape, *geometry)
    convolution.packed_conv2d(
        x, blank(*packing.packed_shape), None, None, packing, geometry[0], True, None
    )
    assert_busy(planned, {"gemm", "depthwise"}, 0.7)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_small_batch_keeps_them_busy_in_training(planned, layer):
    x, weight, geometry = operands(8, *layer)
    vector = blank(len(weight))
    out, mask, y, *moments = normalization.relu6_unit(
        x, weight, vector, vector, None, None, *geometry, 1e-5
    )
    normalization.batch_norm_grad(out, mask, y, vector, *moments, 3, 1e-5, True, False)
    convolution.conv2d_input_grad(y, weight, x.shape, *geometry)
    convolution.conv2d_weight_grad(x, y, weight.shape, *geometry)
    assert_busy(planned, {"gemm", "outer_gemm", "depthwise", "depthwise_weight_grad"}, 0.7)
    # A sweep's task is some microseconds long, or there is one for each thread.
    sweeps = [
        tasks for name, tasks in planned if name in ("normalize", "gradient_sums", "normalize_grad")
    ]
    assert len(sweeps) == 3 and min(sweeps) >= min(THREADS, y.size // 2**15)


def test_the_partial_sums_of_many_threads_are_added_by_many(planned):
    x, weight, geometry = operands(8, 28, 576, 576, 3, 1, 576)
    vector = blank(576)
    normalization.batch_norm_grad(x, None, x, vector, vector, vector, 3, 1e-5, True, False)
    convolution.conv2d_weight_grad(x, x, weight.shape, *geometry)
    tasks = dict(planned)
    assert min(tasks["add_up_taps"], tasks["add_up_gradient_sums"]) >= 16

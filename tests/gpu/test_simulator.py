"""The simulator computes what a GPU does, and catches what a GPU would get wrong."""

import cupy
import cupyx
import ml_dtypes
import numpy as np
import pytest

from oarlock.backends.cuda.runtime import session
from oarlock.backends.cuda.runtime.kernel import Kernel
from tests.gpu.simulator.building import SimulatorError

X = np.random.default_rng(0).normal(size=(4, 6)).astype("float32")


def assigned(x, index, value):
    x[index] = value
    return x


def added_at(x, index):
    np.add.at(x, index, 1)
    return x


CALLS = {
    "operators": lambda xp, x: -((2 * x.T + 1) ** 2) / abs(x.T),
    "ufuncs": lambda xp, x: np.maximum(np.exp(x[::-1]), 1, out=x),
    "reductions": lambda xp, x: np.sum(x, 0) + x.max() + np.mean(x) + np.add.reduce(x),
    "copies": lambda xp, x: x.T.reshape(-1).astype("float16").copy(),
    "joining": lambda xp, x: np.pad(np.concatenate([x, np.stack([x[0], x[1]])]), 1),
    "creation": lambda xp, x: xp.arange(6) + xp.ones(6) + xp.zeros(6) + xp.full(6, 2) + xp.eye(6),
    "masks": lambda xp, x: assigned(x, x > 0, 2 * x[x > 0]),
    "mask of rows": lambda xp, x: x[x[:, 0] > 0],
    "nonzero": lambda xp, x: np.stack(np.nonzero(x > 0)),
    "where": lambda xp, x: np.where(x > 0, x, 0),
    "gathers": lambda xp, x: np.take_along_axis(x, np.argsort(x, 0), 0)[xp.asarray([1, 0])],
    "scatters": lambda xp, x: added_at(x, xp.asarray([0, 0, 3])),
    "sorts": lambda xp, x: np.unique(np.sort(x, 0).round()),
    "counts": lambda xp, x: np.bincount((x * x).astype(int).ravel()),
    "repeats": lambda xp, x: np.repeat(x, xp.asarray([1, 0, 2, 1]), 0),
    "scans": lambda xp, x: np.cumsum(x, 1),
    "products": lambda xp, x: np.einsum("ij,kj->ik", x, x) + x @ x.T + np.dot(x, x.T),
    "linalg": lambda xp, x: np.linalg.solve(x[:, :4], x) + np.linalg.svd(x)[1].sum(),
    "fourier": lambda xp, x: np.fft.rfft(x).real,
}


@pytest.mark.parametrize("name", CALLS)
def test_cupy_computes_as_numpy_does(name):
    actual, expected = CALLS[name](cupy, cupy.asarray(X)), CALLS[name](np, X.copy())
    np.testing.assert_allclose(actual.get(), expected, 1e-4, 1e-5)


def test_nothing_reaches_the_host_silently():
    x = cupy.asarray(X)
    for transfer in (np.asarray, memoryview, lambda x: x + X):
        with pytest.raises(TypeError):
            transfer(x)


def test_indices_wrap():
    assert cupy.arange(3)[cupy.asarray([4, -4])].tolist() == [1, 2]


SUM = """
extern "C" __global__ void sum(const bfloat16* x, float* total, int count) {
    __shared__ float parts[32];
    float part = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        part += x[i];
    for (int by = 16; by; by /= 2) part += __shfl_down_sync(~0u, part, by);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = part;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32) atomicAdd(total, parts[threadIdx.x]);
}
"""
COPY = """
extern "C" __global__ void copy(const float* x, float* y) {
    ((Vector<float, 4>*)y)[threadIdx.x] = ((const Vector<float, 4>*)x)[threadIdx.x];
}
"""


def test_threads_work_together():
    x, total = cupy.asarray(np.arange(250).astype(ml_dtypes.bfloat16)), cupy.zeros((), "float32")
    Kernel(SUM)(2, 96, x, total, x.size)
    assert total.item() == sum(range(250))


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("grid", "block", "source", "fault"),
    [
        (1, 3, lambda x: x, "reads 16 bytes .* which no array holds"),
        (1, 1, lambda x: x[1:], "misaligned"),
        (1, 1, lambda x: None, "not GPU memory"),
        ((1, 65536), 1, lambda x: x, "grid Y: at most 65535"),
        (1, 1025, lambda x: x, "threads in a block: at most 1024"),
    ],
)
def test_faults_are_reported(grid, block, source, fault):
    with pytest.raises(SimulatorError, match=fault):
        Kernel(COPY)(grid, block, source(cupy.zeros(8, "float32")), cupy.empty(64, "float32"))


ROTATE = """
extern "C" __global__ void rotate(float* x, bool waits) {
    __shared__ float held[64];
    held[threadIdx.x] = x[threadIdx.x];
    if (waits) __syncthreads();
    x[threadIdx.x] = held[(threadIdx.x + 1) % 64];
}
"""


@pytest.mark.simulated
@pytest.mark.parametrize(("blocks", "waits", "memory"), [(1, False, "shared"), (2, True, "global")])
def test_races_are_reported(blocks, waits, memory):
    x, rotate = cupy.arange(64, dtype="float32"), Kernel(ROTATE)
    rotate(1, 64, x, True)
    assert x.tolist() == [*range(1, 64), 0]
    with pytest.raises(SimulatorError, match=f"races with another thread .* in {memory} memory"):
        rotate(blocks, 64, x, waits)


@pytest.mark.simulated
def test_new_memory_is_poisoned_and_waits_are_counted(counting):
    with counting() as counts:
        assert np.isnan(cupy.empty(3).get()).all()
    assert (counts["downloads"], counts["synchronizations"], counts["uploads"]) == (1, 1, 0)


@pytest.mark.simulated
def test_pinned_memory_needs_a_wait():
    x, pinned = cupy.ones(2), cupyx.zeros_pinned(2)
    x.get(out=pinned, blocking=False)
    assert np.isnan(pinned).all()
    session.synchronize()
    assert pinned.tolist() == [1, 1]
    x.set(pinned)
    pinned[0] = 2
    with pytest.raises(SimulatorError, match="pinned memory was changed"):
        session.synchronize()


def test_a_graph_replays_on_the_same_addresses():
    x, y, copy = cupy.ones(4, "float32"), cupy.zeros(4, "float32"), Kernel(COPY)
    copy(1, 1, x, y)
    x += y
    session.stream().begin_capture()
    copy(1, 1, x, y)
    x += y
    graph = session.stream().end_capture()
    assert x.tolist() == [2] * 4
    graph.launch()
    graph.launch()
    assert x.tolist() == [8] * 4


@pytest.mark.simulated
def test_a_capture_cannot_wait():
    session.stream().begin_capture()
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="StreamCaptureUnsupported"):
        session.stream().synchronize()
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="StreamCaptureInvalidated"):
        session.stream().end_capture()


def test_a_subprocess_has_the_gpu_too(python):
    assert python("-c", "import cupy; print(cupy.arange(4).sum())").stdout == "6\n"


def test_a_strided_download_leaves_the_stream_current():
    cupy.ones((2, 4))[:, ::2].get()
    assert cupy.cuda.get_current_stream() is session.stream()

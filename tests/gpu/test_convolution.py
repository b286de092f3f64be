import numpy as np
import pytest

import oarlock
from oarlock.backends import devices
from oarlock.backends.cuda.cudnn import convolution as graphs
from oarlock.backends.cuda.cudnn import engines, plans
from oarlock.backends.cuda.cudnn.operands import images
from oarlock.backends.cuda.runtime import replay
from oarlock.foundation.dtypes import FLOAT16, FLOAT32
from oarlock.foundation.windows import Window
from oarlock.nn import functional as F
from tests.gpu.kernel_pairs import (
    FLOATING,
    assert_replays,
    compare,
    flags,
    gpu_kernel,
    misaligned,
    normal,
    reversed_along_all,
    uploaded,
)

pytestmark = pytest.mark.filterwarnings("error:conv2d. cuDNN has no engine")

SAME = Window((1, 1), (1, 1), (1, 1))
# Images, filters, window and groups.
CASES = {
    "plain": ((2, 8, 6, 5), (16, 8, 3, 3), SAME, 1),
    "pointwise": ((2, 8, 5, 5), (8, 8, 1, 1), Window((2, 2)), 1),
    "stem": ((2, 3, 12, 12), (8, 3, 7, 7), Window((2, 2), (3, 3), (3, 3)), 1),
    "depthwise": ((2, 8, 6, 6), (8, 1, 3, 3), SAME, 8),
    "grouped": ((1, 6, 7, 8), (9, 2, 2, 3), Window((2, 1), (0, 2), (1, 0), (1, 2)), 3),
    "mostly padding": ((1, 2, 1, 2), (3, 2, 1, 1), Window((1, 3), (2, 2), (2, 2)), 1),
    "one of each": ((1, 1, 1, 1), (1, 1, 1, 1), Window(), 1),
    "no images": ((0, 4, 5, 5), (2, 4, 3, 3), SAME, 1),
    "no channels": ((2, 0, 5, 5), (2, 0, 3, 3), SAME, 1),
    "no filters": ((2, 4, 5, 5), (0, 4, 3, 3), SAME, 1),
}


def compare_all(case, dtype, channels_last=False, laid_out=lambda x: x):
    x_shape, weight_shape, window, groups = CASES[case]
    y_shape = (x_shape[0], weight_shape[0], *window.positions(x_shape[2:], weight_shape[2:]))
    if channels_last:
        x_shape, y_shape = ((n, h, w, c) for n, c, h, w in (x_shape, y_shape))
    shapes = x_shape, weight_shape, weight_shape[:1], y_shape
    x, weight, bias, dy = (laid_out(normal(each, dtype, at)) for at, each in enumerate(shapes))
    options = window, groups, channels_last
    return (
        *compare("conv2d", x, weight, bias, *options),
        *compare("conv2d_input_grad", dy, weight, x_shape, *options),
        *compare("conv2d_weight_grad", x, dy, weight_shape, *options),
    )


@pytest.fixture
def simulated_cudnn():
    from tests.gpu.simulator import cudnn_graphs

    plans.clear()
    cudnn_graphs.executed.clear()
    yield cudnn_graphs
    cudnn_graphs.without_engine.clear()
    plans.clear()


@pytest.mark.parametrize("dtype", FLOATING, ids=str)
@pytest.mark.parametrize("case", CASES)
def test_convolution_and_its_adjoints_match_the_cpu(case, dtype):
    for result in compare_all(case, dtype):
        assert result.transpose(0, 2, 3, 1).flags.c_contiguous


@pytest.mark.parametrize("laid_out", [np.asfortranarray, misaligned, reversed_along_all])
@pytest.mark.parametrize("channels_last", [False, True])
def test_any_layout_serves(laid_out, channels_last):
    compare_all("plain", FLOAT16, channels_last, laid_out)


@pytest.mark.parametrize("case", list(CASES)[:6])
def test_a_shape_with_no_engine_warns_and_is_right(case, monkeypatch):
    monkeypatch.setattr(plans, "run", lambda *_: False)
    with pytest.warns(RuntimeWarning, match="no engine"):
        compare_all(case, FLOAT32)


@pytest.mark.simulated
def test_no_engine_is_remembered(simulated_cudnn):
    simulated_cudnn.without_engine.add("CONV_FPROP")
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="no engine"):
            compare_all("plain", FLOAT16)
        simulated_cudnn.without_engine.clear()
    assert {kinds for kinds, _ in simulated_cudnn.executed} == {("CONV_DGRAD",), ("CONV_WGRAD",)}


def large():
    return normal((8, 32, 16, 16)), normal((32, 32, 1, 1)), None, Window(), 1, False


@pytest.mark.simulated
def test_the_fastest_engine_is_found_once(simulated_cudnn, monkeypatch):
    timed, milliseconds = [], engines._milliseconds

    def second_is_fastest(graph, candidate, pack):
        assert milliseconds(graph, candidate, pack) >= 0
        timed.append(simulated_cudnn.executed[-1])
        return 1 if len(timed) == 2 else 2

    monkeypatch.setattr(engines, "_milliseconds", second_is_fastest)
    compare("conv2d", *large())
    assert 2 < len(set(timed)) == len(timed) <= engines.TIMED_ENGINES
    simulated_cudnn.executed.clear()
    compare("conv2d", *large())
    assert simulated_cudnn.executed == [timed[1]]


@pytest.mark.simulated
def test_nothing_is_timed_when_results_must_repeat(simulated_cudnn):
    with flags(cudnn_deterministic=True, cudnn_exhaustive_search=True):
        compare("conv2d", *large())
    assert len(simulated_cudnn.executed) == 1


@pytest.mark.parametrize(
    "chosen", [{}, {"cudnn_exhaustive_search": True}, {"conv_workspace_size_limit": 0}], ids=str
)
def test_timed_engines_are_right(chosen):
    with flags(**chosen):
        compare("conv2d", *large())


def test_tf32_keeps_three_digits():
    (exact,) = compare("conv2d", *large())
    with flags(cudnn_allow_tf32=True):
        rounded = gpu_kernel("conv2d")(*uploaded(*large()))
    np.testing.assert_allclose(devices.on_host(rounded), devices.on_host(exact), atol=0.05)


def test_the_cache_is_bounded_and_a_recording_keeps_its_plans(monkeypatch):
    def run(size):
        x, weight, y = uploaded(*map(normal, [(1, size, 2, 4), (4, 1, 1, 4), (1, size, 2, 4)]))
        assert plans.run(graphs.forward, [images(x), images(weight)], [images(y)], Window())

    plans.clear()
    monkeypatch.setattr(plans, "MOST_PLANS", 2)
    for size in (1, 2, 1, 3):
        run(size)
    x, weight = uploaded(normal((1, 1, 2, 4)), normal((4, 1, 1, 4)))
    (y,), (longer,) = uploaded(normal((1, 1, 2, 4))), uploaded(normal((1, 2, 2, 4)))
    with monkeypatch.context() as recording:
        recording.setattr(replay.thread, "kept", [])
        assert plans.run(graphs.forward, [images(x), images(weight)], [images(y)], Window())
        assert len(replay.thread.kept) == 1
        with pytest.raises(replay.NeedsHost):
            plans.run(graphs.forward, [images(longer), images(weight)], [images(longer)], Window())


def test_a_convolution_can_be_recorded():
    x, weight, bias = normal((2, 8, 6, 5)), normal((16, 8, 3, 3)), normal((16,))
    assert_replays("conv2d", (x, weight, bias, SAME, 1, False), normal(x.shape, seed=1))


@pytest.mark.parametrize(
    ("function", "x_shape", "weight_shape"),
    [
        (F.conv1d, (2, 4, 9), (4, 4, 3)),
        (F.conv3d, (1, 4, 4, 5, 5), (4, 4, 2, 3, 3)),
        (F.conv2d_transpose, (2, 4, 4, 5), (4, 4, 3, 3)),
    ],
)
def test_other_convolutions_train(function, x_shape, weight_shape):
    def results():
        shapes = x_shape, weight_shape, (4,)
        inputs = [oarlock.to_tensor(normal(shape), stop_gradient=False) for shape in shapes]
        out = function(*inputs, stride=2, padding=1)
        return [each.numpy() for each in (out, *oarlock.grad(out * out, inputs))]

    with devices.using(devices.Device.GPU):
        on_gpu = results()
    for got, wanted in zip(on_gpu, results(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4 * abs(wanted).max())

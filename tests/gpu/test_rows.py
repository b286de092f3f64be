"""Softmax, layer norm and the ops on labels."""

import numpy as np
import pytest

from oarlock.backends import devices
from oarlock.core.registry import OPS
from oarlock.foundation.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from tests.gpu.kernel_pairs import (
    assert_replays,
    compare,
    gpu_kernel,
    misaligned,
    normal,
    reversed_along_all,
    uploaded,
)

# Between them: one thread, part of a warp, a warp, several warps, and several loads a row.
SHAPES = [(3, 1), (37, 5), (2, 3, 128), (3, 200), (2, 1031), (1, 4200), (0, 4), (3, 0)]
CASES = [
    *((shape, FLOAT32) for shape in SHAPES),
    ((20, 24), FLOAT16),
    ((3, 7), BFLOAT16),
    ((3, 150), FLOAT64),
]


def labels_for(shape, axis, dtype=np.int64):
    others = shape[:axis] + shape[axis + 1 :]
    return np.random.default_rng(0).integers(min(shape[axis], 100), size=others).astype(dtype)


def compare_softmaxes(shape, dtype, axis, laid_out=lambda x: x):
    for op in ("softmax", "log_softmax"):
        (result,) = compare(op, laid_out(normal(shape, dtype) * dtype.type(3)), axis)
        upstream, result = normal(shape, dtype, 1), devices.on_host(result)
        compare(f"{op}_grad", laid_out(upstream), laid_out(result), axis)


@pytest.mark.parametrize(("shape", "dtype"), CASES, ids=str)
def test_softmax(shape, dtype):
    compare_softmaxes(shape, dtype, len(shape) - 1)


@pytest.mark.parametrize("laid_out", [np.asfortranarray, misaligned, reversed_along_all])
def test_softmax_takes_any_layout_and_axis(laid_out):
    for axis in range(3):
        compare_softmaxes((3, 4, 8), FLOAT32, axis, laid_out)


@pytest.mark.parametrize("op", ["softmax", "log_softmax"])
def test_softmax_of_extremes(op):
    x = normal((6, 200))
    x[0, :150], x[1], x[2, 7], x[3, 199], x[4] = -np.inf, -np.inf, np.nan, np.inf, x[4] - 1e4
    x[5, :4] = -np.inf, np.nan, -np.inf, -np.inf
    compare(op, x, 1)


def compare_layer_norm(x, weight, bias, axis):
    _, *statistics = compare("layer_norm", x, weight, bias, axis, 1e-5)
    upstream = normal(x.shape, x.dtype, 1)
    compare("layer_norm_grad", upstream, x, weight, *map(devices.on_host, statistics), axis)


@pytest.mark.parametrize(("shape", "dtype"), [*CASES, ((600, 8), FLOAT32)], ids=str)
def test_layer_norm(shape, dtype):
    weight, bias = (normal(shape[-1:], dtype, seed) for seed in (2, 3))
    compare_layer_norm(normal(shape, dtype), weight, bias, len(shape) - 1)


def test_layer_norm_over_several_axes_far_from_zero():
    compare_layer_norm(np.asfortranarray(normal((3, 4, 50)) + 1e5), None, None, 1)


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize(("shape", "dtype"), [each for each in CASES if each[0][-1]], ids=str)
def test_cross_entropy(shape, dtype, averaged):
    axis = len(shape) - 1
    compare("cross_entropy", normal(shape, dtype), labels_for(shape, axis), axis, None, averaged)


@pytest.mark.parametrize("ignored", [-100, 2])
@pytest.mark.parametrize("keeps_axis", [False, True])
def test_labels_on_an_inner_axis_may_be_ignored(ignored, keeps_axis):
    x, label = normal((3, 5, 4)), labels_for((3, 5, 4), 1, np.int32)
    label[0, 1], x[0, :, 1] = ignored, -np.inf
    label = np.asfortranarray(label[:, None] if keeps_axis else label)
    compare("cross_entropy", x, label, 1, ignored, True)
    compare("take_labelled", x, label, 1, ignored, "nll_loss")
    compare("put_labelled", normal(label.shape, FLOAT16), label, x.shape, 1, ignored, "nll_loss")


def test_one_row_has_a_0d_label():
    compare("cross_entropy", normal((5,)), np.array(3), 0, None, False)
    compare("take_labelled", normal((5,)), np.array(3), 0, None, "nll_loss")


@pytest.mark.parametrize("stray", [5, -1, 2**40])
def test_a_stray_label_raises_at_the_next_wait(stray, counting):
    x, label = normal((3, 5)), np.array([1, stray, 4])
    for op, arguments in [
        ("cross_entropy", (x, label, 1, -100, True)),
        ("take_labelled", (x, label, 1, None, "nll_loss")),
        ("put_labelled", (x[:, 0], label, x.shape, 1, None, "one_hot")),
    ]:
        with pytest.raises(IndexError) as on_cpu:
            OPS[op].kernel(*arguments)
        on_gpu = uploaded(*arguments)
        with counting() as counts:
            gpu_kernel(op)(*on_gpu)
        assert not counts["synchronizations"]
        with pytest.raises(IndexError) as late:
            devices.gpu().synchronize()
        assert str(late.value) == str(on_cpu.value)


def test_row_kernels_can_be_recorded():
    x, new = normal((4, 8)), normal((4, 8), seed=1)
    assert_replays("cross_entropy", (x, labels_for(x.shape, 1), 1, None, True), new)
    assert_replays("layer_norm", (x, normal((8,)), None, 1, 1e-5), new)

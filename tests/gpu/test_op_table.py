"""Every op's results and gradients on the GPU against the CPU, for the samples in `tests/ops`."""

import cupy
import numpy as np
import pytest

from oarlock.backends import devices
from oarlock.backends.devices import Device
from oarlock.core.op import Effect, Fusion
from oarlock.core.registry import OPS
from oarlock.core.tensor import wrap
from oarlock.foundation.dtypes import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, HALF
from tests.gpu.arrays import uploaded
from tests.ops import harness
from tests.ops.harness import TOLERANCE, assert_close, inputs_of
from tests.ops.samples import all_rows

ROWS = all_rows()
LAYOUTS = [harness.strided, harness.channels_last, harness.repeating]
UNIQUE_BUT_FOR_SIGNS = ("eigh", "qr", "svd")


def for_rows(applies=lambda op, row: True):
    chosen = [pytest.param(OPS[r.op], r, id=r.op) for r in ROWS if applies(OPS[r.op], r)]
    return pytest.mark.parametrize(("op", "row"), chosen)


def samples_of(op, row):
    return [*row.samples, *harness.reshaped_samples(op, row.samples[0])]


def is_floating(op, sample):
    return any(x.dtype == FLOAT64 for x in inputs_of(op, sample))


def on_gpu(op, sample, lay_out, function=None):
    """`results_and_gradients` on the GPU, checked for what every kernel promises."""
    moved = op.map_inputs(uploaded, sample)
    # With inputs, the op must follow them, whatever the current device is.
    with devices.using(Device.CPU if inputs_of(op, sample) else Device.GPU):
        results, gradients = harness.results_and_gradients(
            op, moved, lay_out=lambda x: uploaded(lay_out(x)), function=function
        )
    others = inputs_of(op, moved)
    for before, after in zip(inputs_of(op, sample), others, strict=True):
        assert after.get().tobytes() == before.tobytes(), "an input has changed"
    for result in results:
        if result is not None and result.size:
            assert type(result) is cupy.ndarray
            shares = any(cupy.may_share_memory(result, x) for x in others)
            # Other layouts may have to be laid out again before a view exists.
            may_move = not all(x.flags.c_contiguous for x in inputs_of(op, moved))
            assert (shares or may_move) if op.fusion is Fusion.VIEW else not shares
            others.append(result)
    assert all(x is None or type(x) is cupy.ndarray for x in gradients)
    return [[x if x is None else devices.on_host(x) for x in part] for part in (results, gradients)]


def free_outputs(op, row):
    """The outputs that have no one right value: notes for the backward pass, or eigenvectors."""
    sample = op.map_inputs(np.copy, row.samples[0])
    expected = op.as_tuple(row.reference(*sample)) if row.reference else ()
    return {position for position, x in enumerate(expected) if x is ...}


def assert_all_agree(what, actual, expected, tolerance, slack, unchecked=()):
    for position, (x, y) in enumerate(zip(actual, expected, strict=True)):
        assert (x is None) == (y is None), f"{what} {position}"
        if x is not None:
            assert (x.dtype, x.shape) == (y.dtype, y.shape), f"{what} {position}"
            if position not in unchecked:
                own = TOLERANCE.get({COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(x.dtype, x.dtype))
                assert_close(x, y, max(tolerance, own or 0) * slack, f"{what} {position}")


def assert_devices_agree(op, row, sample, dtype=FLOAT64, lay_out=lambda x: x):
    sample = op.map_inputs(lay_out, harness.narrowed(op, sample, dtype, row.single))
    label = " ".join(f"{x.dtype}{list(x.shape)}" for x in inputs_of(op, sample))

    def compare(function=None, unchecked_outputs=(), unchecked_gradients=()):
        expected = harness.results_and_gradients(op, sample, lay_out=lay_out, function=function)
        actual = on_gpu(op, sample, lay_out, function)
        for part, what, unchecked in (
            (0, f"for {label}, output", unchecked_outputs),
            (1, f"for {label}, gradient", unchecked_gradients),
        ):
            assert_all_agree(
                what, actual[part], expected[part], TOLERANCE[dtype], row.slack, unchecked
            )

    outputs, gradients = range(len(op.outputs)), range(len(inputs_of(op, sample)))
    free, notes = free_outputs(op, row), set(outputs[op.differentiable_outputs :])
    if Effect.RANDOM in op.effects:
        compare(None, outputs, gradients)
    elif op.name in UNIQUE_BUT_FOR_SIGNS:
        compare(None, outputs if op.name == "qr" else free, gradients)
        if all(x.size for x in inputs_of(op, sample)):
            compare(lambda *arguments: row.invariant(*op.forward(*arguments)))
    else:
        compare(None, notes if dtype in HALF else notes & free)


@for_rows()
def test_samples(op, row):
    for sample in samples_of(op, row):
        assert_devices_agree(op, row, sample)


@pytest.mark.parametrize(
    ("op", "row", "dtype"),
    [
        pytest.param(OPS[row.op], row, dtype, id=f"{row.op}-{dtype}")
        for row in ROWS
        if any(is_floating(OPS[row.op], sample) for sample in row.samples)
        for dtype in row.dtypes
    ],
)
def test_narrow_dtypes(op, row, dtype):
    for sample in samples_of(op, row):
        if is_floating(op, sample):
            assert_devices_agree(op, row, sample, dtype)


@pytest.mark.parametrize("lay_out", LAYOUTS)
@for_rows(lambda op, row: op.inputs)
def test_layouts(op, row, lay_out):
    # One dtype, since each is another kernel to compile, and they all walk memory alike.
    dtype = FLOAT32 if FLOAT32 in row.dtypes else FLOAT64
    for sample in samples_of(op, row):
        assert_devices_agree(op, row, sample, dtype, lay_out)


@for_rows(lambda op, row: any(harness.emptied(op, sample) for sample in row.samples))
def test_an_empty_batch(op, row):
    for sample in filter(None, (harness.emptied(op, sample) for sample in row.samples)):
        try:
            harness.results_and_gradients(op, sample)
        except IndexError:  # Indices that have nothing left to point at.
            with pytest.raises(IndexError, match="needs"):
                on_gpu(op, sample, lambda x: x)
        else:
            assert_devices_agree(op, row, sample)


@for_rows(lambda op, row: Effect.RANDOM in op.effects)
def test_random_ops_follow_the_seed(op, row):
    sample = max(row.samples, key=lambda sample: harness.call(op, sample)[0].size)
    sample = op.map_inputs(uploaded, sample)
    with devices.using(Device.GPU):
        first, again = harness.call(op, sample)[0], harness.call(op, sample)[0]
        later = op.as_tuple(op.forward(*op.map_inputs(wrap, sample)))[0]
    assert first._data.tolist() == again._data.tolist() != later._data.tolist()
